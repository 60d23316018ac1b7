"""A model that ``EntailmentModel`` cannot express: one with another head, or with attention between the sentences."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling
from sentence_transformers.util import batch_to_device
from torch import Tensor, nn
from tqdm.auto import tqdm

from sbert_entail.core.errors import ModelError, first_line
from sbert_entail.core.model_folder import MODEL_FOLDER, RIVAL_FILE
from sbert_entail.core.versions import Format
from sbert_entail.model.card import EntailmentCardData
from sbert_entail.model.encoding import embedding_width, preprocess_options, warn_of_cut_texts
from sbert_entail.model.entailment_model import HEAD_NAME
from sbert_entail.model.packing import Features, embed_together
from sbert_entail.paper.heads import build_head
from sbert_entail.paper.lstm import Attention
from sbert_entail.training.targets import cross_entropy

_FORMAT = Format("model", "Train it again.", error=ModelError)
_WEIGHTS_FILE = "rival_model.safetensors"
_CHILD = "interaction"


@dataclass(frozen=True)
class Architecture:
    head: str
    attention: bool = False
    hidden_layers: int = 2
    init: str = "standardised"


class _Interaction(nn.Module):
    """What reads both sentences. As a child of the model it is trained and clipped with it, and passes features on."""

    def __init__(self, architecture: Architecture, width: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.attention = Attention(width) if architecture.attention else None
        head = build_head(architecture.head, width, hidden_layers=architecture.hidden_layers, init=architecture.init)
        self.add_module(HEAD_NAME, head)  # The trainer gives the head's rate to what has this name.

    def forward(self, features: Features) -> Features:
        return features


class RivalModel(SentenceTransformer):
    """It loads from a folder that it saved. ``on`` makes a new one."""

    model_card_data_class = EntailmentCardData  # It writes no card, and the stock class would study the data for one.

    def __init__(self, model_name_or_path: str | os.PathLike[str] | None = None, **kwargs: Any) -> None:
        if model_name_or_path is None:
            super().__init__(**kwargs)
            return
        folder, load_encoder = Path(model_name_or_path).expanduser(), super().__init__

        def load() -> None:
            with _FORMAT.reading((folder / RIVAL_FILE).read_bytes(), folder) as saved:
                load_encoder(str(folder), **kwargs)
                self._add(Architecture(**saved["architecture"]))
                self.get_submodule(_CHILD).load_state_dict(load_file(folder / _WEIGHTS_FILE))

        try:
            MODEL_FOLDER.read(folder, load)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise _FORMAT.damaged(folder, first_line(error)) from error

    @classmethod
    def on(cls, encoder: SentenceTransformer, architecture: Architecture) -> RivalModel:
        """Attention takes the place of the encoder's pooling."""
        model = cls(
            modules=[module for module in encoder if not (architecture.attention and isinstance(module, Pooling))],
            device="cpu",
            prompts=encoder.prompts,
            default_prompt_name=encoder.default_prompt_name,
        )
        model._add(architecture)
        return model

    @property
    def head(self) -> nn.Module:
        return self.get_submodule(f"{_CHILD}.{HEAD_NAME}")

    @property
    def attention(self) -> Attention | None:
        return self.get_submodule(_CHILD).attention

    def encode(self, *args: Any, **kwargs: Any) -> Any:
        if self.attention is not None:
            raise ModelError(
                "The attention model has no embedding of a single sentence, since it reads each one beside the other. "
                "Give it pairs to predict, or use a model without attention."
            )
        return super().encode(*args, **kwargs)

    def logits(self, premises: Features, hypotheses: Features) -> Tensor:
        if self.attention is not None:
            return self.head(*self.attention(self(dict(premises)), self(dict(hypotheses))))
        embedded = embed_together(self, self, premises, hypotheses)
        return self.head(embedded.premises, embedded.hypotheses)

    @torch.no_grad()
    def predict_proba(
        self, pairs: Sequence[tuple[str, str]], *, batch_size: int = 32, show_progress_bar: bool | None = None
    ) -> np.ndarray:
        self.eval()
        warn_of_cut_texts(self, list({text for pair in pairs for text in pair}))
        logits = torch.empty(len(pairs), 3, device=self.device)
        order = sorted(range(len(pairs)), key=lambda row: (len(pairs[row][0]), pairs[row][0]))
        for start in tqdm(range(0, len(order), batch_size), desc="Batches", disable=not show_progress_bar):
            batch = order[start : start + batch_size]
            columns = (self.preprocess([pairs[row][side] for row in batch]) for side in (0, 1))
            logits[batch] = self.logits(*(batch_to_device(column, self.device) for column in columns))
        return logits.softmax(dim=-1).cpu().numpy()

    def preprocess(self, inputs: Sequence[Any], prompt: str | None = None, **kwargs: Any) -> dict[str, Any]:
        return super().preprocess(inputs, **preprocess_options(self, prompt, kwargs))

    def save(self, path: str | os.PathLike[str], *_: Any, **__: Any) -> None:
        """The encoder as stock modules, and the rest in two files beside them."""
        interaction = self.get_submodule(_CHILD)
        with MODEL_FOLDER.replacing(Path(path).expanduser()) as staging:
            delattr(self, _CHILD)
            try:
                super().save(str(staging), create_model_card=False)
            finally:
                self.add_module(_CHILD, interaction)
            weights = {name: tensor.cpu().clone() for name, tensor in interaction.state_dict().items()}
            save_file(weights, staging / _WEIGHTS_FILE)
            (staging / RIVAL_FILE).write_bytes(_FORMAT.to_bytes({"architecture": asdict(interaction.architecture)}))

    def _add(self, architecture: Architecture) -> None:
        self.add_module(_CHILD, _Interaction(architecture, embedding_width(self)).to(self.device))


class RivalLoss(nn.Module):
    """Cross-entropy, for ``EntailmentTrainer`` on one process. ``labels`` are rows of targets."""

    def __init__(self, model: RivalModel, head_learning_rate: float) -> None:
        super().__init__()
        self.model, self.head_learning_rate = model, head_learning_rate
        self._logits = model.logits

    def forward(self, sentence_features: Iterable[Features], labels: Tensor) -> Tensor:
        return cross_entropy(self._logits(*sentence_features), labels).mean()
