"""What makes a ``SentenceTransformer`` an ``Encoder``, and what its tokenizer leaves unread."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase

from sbert_entail.core.errors import ModelError
from sbert_entail.core.head import FoldedHead
from sbert_entail.core.matrix import Block
from sbert_entail.core.predictor import Predictor
from sbert_entail.core.protocols import FLOAT32_TOLERANCE, HALF_TOLERANCE
from sbert_entail.core.scoring import spans
from sbert_entail.core.tokens import TextChecker, Unread
from sbert_entail.model import head_format
from sbert_entail.model.head import EntailmentHead
from sbert_entail.model.threads import evaluation_mode
from sbert_entail.runtime.backends import digest
from sbert_entail.scores import all_scores

_NO_LIMIT = 1 << 30
_GPU_HYPOTHESES = 1024
# The broadcast formula holds a few arrays of this many values.
_GPU_VALUES = 1 << 25


class TorchPredictor(SentenceTransformer, Predictor):
    """Texts are encoded on the model's device. Matrices are scored there too, and lists of pairs on the CPU."""

    def embedding_width(self) -> int:
        refuse_truncation(self)
        return embedding_width(self)

    def embed_texts(self, texts: list[str], **encode_options: Any) -> np.ndarray:
        with evaluation_mode(self):
            return self.encode(texts, convert_to_tensor=True, **encode_options).float().cpu().numpy()

    def folded_head(self) -> FoldedHead | None:
        head = next((module for module in self.children() if isinstance(module, EntailmentHead)), None)
        return None if head is None else head_format.fold(head)

    def text_checker(self) -> TextChecker | None:
        return text_checker(self)

    def fingerprint(self) -> str:
        """A short name for these weights, as a key for caches. It changes with training, and with the release."""
        prompt, topics = self.prompts.get(self.default_prompt_name), self.topic_map and self.topic_map.to_bytes()
        return digest(head_format.sample_of_all_weights(self), self.max_seq_length, prompt, topics)

    def weight_sample(self) -> np.ndarray:
        return head_format.fingerprint(self).numpy()

    def embedding_tolerance(self) -> float:
        return HALF_TOLERANCE if self.dtype in (torch.float16, torch.bfloat16) else FLOAT32_TOLERANCE

    def kernel_threads(self) -> int:
        return torch.get_num_threads()

    def _score_blocks(self, premises: np.ndarray, hypotheses: np.ndarray) -> Iterator[Block]:
        if self.device.type == "cpu":
            return super()._score_blocks(premises, hypotheses)
        return device_score_blocks(premises, hypotheses, self._scale(), self.device)


def device_score_blocks(
    premises: np.ndarray, hypotheses: np.ndarray, scale: float, device: torch.device
) -> Iterator[Block]:
    """``score_blocks`` in torch, for a GPU."""

    def on_device(embeddings: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.array(embeddings, dtype=np.float32, order="C")).to(device)

    for columns in spans(len(hypotheses), _GPU_HYPOTHESES):
        some = on_device(hypotheses[columns])
        for rows in spans(len(premises), _GPU_VALUES // _GPU_HYPOTHESES // premises.shape[1]):
            yield rows, columns, all_scores(on_device(premises[rows]), some, scale).cpu().numpy()


def refuse_truncation(model: SentenceTransformer) -> None:
    if model.truncate_dim is not None:
        raise ModelError("truncate_dim cuts the embedding, which breaks the pairing of its halves. Set it to None.")


def preprocess_options(model: SentenceTransformer, prompt: str | None, others: Mapping[str, Any]) -> dict[str, Any]:
    """With the default prompt, and without the trainer's ``task=None``, which stock ``WordEmbeddings`` refuses."""
    if prompt is None and model.default_prompt_name is not None:
        prompt = model.prompts.get(model.default_prompt_name)
    return {"prompt": prompt} | {key: value for key, value in others.items() if (key, value) != ("task", None)}


def embedding_width(model: SentenceTransformer) -> int:
    return model.get_embedding_dimension() or len(model.encode("width"))


def warn_of_cut_texts(model: SentenceTransformer, texts: Sequence[str]) -> None:
    """Warn of texts that the model cuts or cannot read."""
    if checker := text_checker(model):
        checker.warn(texts)


def text_checker(model: SentenceTransformer) -> TextChecker | None:
    tokenizer = getattr(model, "tokenizer", None)
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # Stock WordEmbeddings wraps it.
    limit = model.max_seq_length if model.max_seq_length and model.max_seq_length < _NO_LIMIT else None
    prompt = model.prompts.get(model.default_prompt_name or "") or ""
    if isinstance(backend := getattr(tokenizer, "backend_tokenizer", tokenizer), Tokenizer):
        return TextChecker(_truncating_copy(backend, limit, len(backend.get_added_tokens_decoder())), prompt)
    return _PythonChecker(tokenizer, limit, prompt) if isinstance(tokenizer, PreTrainedTokenizerBase) else None


@functools.lru_cache(maxsize=8)
def _truncating_copy(tokenizer: Tokenizer, limit: int | None, added_tokens: int) -> Tokenizer:
    """A copy, because transformers changes the original's settings on each call. Adding tokens makes a new one."""
    copy = Tokenizer.from_str(tokenizer.to_str())
    copy.no_padding()
    copy.enable_truncation(limit or _NO_LIMIT)
    return copy


class _PythonChecker(TextChecker):
    """For the few tokenizers that are written in Python. They give no offsets, so a whole text stands for its part."""

    _tokenizer: Any
    limit: int
    is_multilingual = reads_only_english = False

    def __init__(self, tokenizer: PreTrainedTokenizerBase, limit: int | None, prompt: str) -> None:
        self._tokenizer, self.limit, self._prompt = tokenizer, limit or _NO_LIMIT, prompt

    def unread(self, texts: Sequence[str]) -> Iterator[Unread]:
        for text in texts:
            ids = self._tokenizer.encode(self._prompt + text, truncation=True, max_length=self.limit + 1)
            yield Unread((text,) if self._tokenizer.unk_token_id in ids else (), text if len(ids) > self.limit else "")
