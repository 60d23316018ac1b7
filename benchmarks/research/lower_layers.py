"""The states below a BERT's trained layers, computed once, so that several runs pay only for the upper layers."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn
from tqdm.auto import tqdm
from transformers import AutoModel, AutoTokenizer

_TEXTS_IN_A_FILE = 1024
_TOKENS_IN_A_BATCH = 1024


class LowerLayers(nn.Module):
    """Stands in for BERT's embeddings and lower layers. A token's id is the position of its state in the cache.

    The cache is written to ``folder`` in parts, so a run that is stopped keeps what it had computed.
    """

    def __init__(self, name: str, trained_layers: int, texts: Sequence[str], folder: Path, *, bf16: bool) -> None:
        super().__init__()
        self._trained_layers = trained_layers
        distinct = sorted(set(texts))
        tokens = dict(zip(distinct, AutoTokenizer.from_pretrained(name)(distinct)["input_ids"], strict=True))
        distinct.sort(key=lambda text: len(tokens[text]))
        ends = itertools.accumulate(len(tokens[text]) for text in distinct)
        self._span = {text: (end - len(tokens[text]), end) for text, end in zip(distinct, ends, strict=True)}

        key = hashlib.sha256(json.dumps([name, trained_layers, bf16, distinct]).encode()).hexdigest()[:12]
        files = {start: folder / f"{key}-{start}.safetensors" for start in range(0, len(distinct), _TEXTS_IN_A_FILE)}
        if missing := [start for start, file in files.items() if not file.exists()]:
            folder.mkdir(parents=True, exist_ok=True)
            bert = _lower_part(name, trained_layers, bf16)
            for start in tqdm(missing, desc="Lower layers"):
                states = _encode(bert, [tokens[text] for text in distinct[start : start + _TEXTS_IN_A_FILE]], bf16)
                save_file({"states": states}, folder / "unfinished")
                (folder / "unfinished").replace(files[start])
        self._states = torch.cat([load_file(file)["states"] for file in files.values()])

    def forward(self, input_ids: Tensor, **_: object) -> Tensor:
        return self._states[input_ids.cpu()].to(input_ids.device, torch.float32)

    def preprocess(self, texts: Sequence[str], *_: object, **__: object) -> dict[str, Tensor]:
        starts, ends = torch.tensor([self._span[text] for text in texts]).T[..., None]
        positions = starts + torch.arange(int((ends - starts).max()))
        return {"input_ids": positions * (positions < ends), "attention_mask": (positions < ends).long()}

    def attach(self, model: SentenceTransformer) -> None:
        """Freeze the lower layers, and skip them in each forward pass. The model is still saved and loaded whole."""
        bert = model.transformers_model
        whole, upper = (bert.embeddings, bert.encoder.layer), (self, bert.encoder.layer[-self._trained_layers :])
        bert.requires_grad_(False)
        upper[1].requires_grad_(True)

        def use(parts: tuple[nn.Module, nn.Module]) -> None:
            bert.embeddings, bert.encoder.layer = parts

        model[0].register_forward_pre_hook(lambda *_: use(upper))
        model[0].register_forward_hook(lambda *_: use(whole), always_call=True)
        model.preprocess = self.preprocess


def _lower_part(name: str, trained_layers: int, bf16: bool) -> nn.Module:
    bert = AutoModel.from_pretrained(name, add_pooling_layer=False).eval()
    bert.encoder.layer = bert.encoder.layer[:-trained_layers]
    for module in bert.modules():
        if bf16 and isinstance(module, nn.Linear):  # Otherwise the weights would be rounded again for every batch.
            module.bfloat16()
    return bert.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")


@torch.inference_mode()
def _encode(bert: nn.Module, sentences: list[list[int]], bf16: bool) -> Tensor:
    """The states of all tokens, one after another. Only sentences of one length share a batch, so none is padded."""
    states = []
    for length, alike in itertools.groupby(sentences, key=len):
        for batch in torch.tensor(list(alike), device=bert.device).split(max(1, _TOKENS_IN_A_BATCH // length)):
            with torch.autocast(bert.device.type, torch.bfloat16, enabled=bf16):
                states.append(bert(batch).last_hidden_state.flatten(0, 1).to("cpu", torch.float16))
    return torch.cat(states)
