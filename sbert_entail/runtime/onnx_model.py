"""``OnnxEntailmentModel``: entailment embeddings on ONNX Runtime, with no torch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self, cast

import numpy as np

from sbert_entail import ready_made
from sbert_entail.core.errors import ModelError
from sbert_entail.core.head import HEAD_FILE, FoldedHead
from sbert_entail.core.inputs import as_batch, embed
from sbert_entail.core.predictor import Predictor
from sbert_entail.core.protocols import FLOAT32_TOLERANCE, INT8_TOLERANCE
from sbert_entail.core.tokens import TextChecker
from sbert_entail.core.topic_map import TOPIC_FILE, TopicMap
from sbert_entail.runtime.backends import Shareable
from sbert_entail.runtime.cache import ready_made_session
from sbert_entail.runtime.exported import find_exported
from sbert_entail.runtime.session import Session


class OnnxEntailmentModel(Shareable, Predictor):
    """An exported ``EntailmentModel``, which encodes and predicts on a CPU with no torch. Threads may share one.

    Args:
        model_name_or_path: ``"ready-made"``, a folder that ``sbert-entail export`` wrote, or its Hub id.
        revision: a branch, tag or commit of a model on the Hub.
    """

    _backend: Session

    def __init__(self, model_name_or_path: ready_made.ModelName, *, revision: str | None = None) -> None:
        if found := ready_made.find("embeddings", model_name_or_path, revision):
            self._backend = ready_made_session(found)
        elif folder := find_exported(cast(str, model_name_or_path), revision):
            self._backend = Session(folder)
        else:
            raise ModelError(
                f"{model_name_or_path} is not an exported model. Export it with `sbert-entail export`, or load it with "
                "EntailmentModel."
            )
        files, source = self._backend.files, str(self._backend.path)
        if self._backend.manifest.kind != "embeddings":
            raise ModelError(f"{source} holds a judge, not embeddings. Load it with Judge, or add --judge.")
        self._head = FoldedHead.from_json(files[HEAD_FILE][:], source)
        self.topic_map = TopicMap.from_bytes(files[TOPIC_FILE][:], source) if TOPIC_FILE in files else None

    @classmethod
    def pretrained(cls) -> Self:
        """Return the ready-made model. On first use it downloads its base encoder, and prepares itself in the cache."""
        return cls(ready_made.ReadyMade("embeddings"))

    def encode(
        self, texts: str | Iterable[str], *, batch_size: int = 32, show_progress_bar: bool | None = None
    ) -> np.ndarray:
        """Return the embeddings of the texts, ``(n, d)``, or ``(d,)`` for a single text.

        A text that is repeated is encoded once. By default a progress bar appears only for long work.
        """
        batch, alone = as_batch(texts, "text")
        embeddings = embed(self, batch, "text", batch_size=batch_size, show_progress_bar=show_progress_bar)
        return embeddings[0] if alone else embeddings

    def embedding_width(self) -> int:
        return self._backend.manifest.width

    def embed_texts(self, texts: list[str], **encode_options: Any) -> np.ndarray:
        return self._backend.run(texts, **encode_options)

    def folded_head(self) -> FoldedHead:
        return self._head

    def text_checker(self) -> TextChecker:
        return TextChecker(self._backend.tokenizer, self._backend.manifest.prompt)

    def embedding_tolerance(self) -> float:
        return INT8_TOLERANCE if self._backend.manifest.int8 else FLOAT32_TOLERANCE
