"""What searching and checking ask of a model, whichever library runs it."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sbert_entail.core.head import FoldedHead
from sbert_entail.core.tokens import TextChecker
from sbert_entail.core.topic_map import TopicMap

FLOAT32_TOLERANCE, HALF_TOLERANCE, INT8_TOLERANCE = 0.005, 0.06, 0.15


class Encoder(Protocol):
    """A model that embeds each text alone: an ``EntailmentModel`` or an ``OnnxEntailmentModel``."""

    topic_map: TopicMap | None = None

    @abstractmethod
    def embedding_width(self) -> int: ...

    @abstractmethod
    def embed_texts(self, texts: list[str], **encode_options: Any) -> np.ndarray:
        """``(n, d)`` in float32, with no checks. The options include ``batch_size`` and ``show_progress_bar``."""

    @abstractmethod
    def folded_head(self) -> FoldedHead | None: ...

    @abstractmethod
    def text_checker(self) -> TextChecker | None:
        """``None`` if the model has no tokenizer that can be asked."""

    @abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder from which the model's own class loads it again."""

    def fingerprint(self) -> str:
        """A short name for the model's weights, as a key for caches."""
        raise NotImplementedError

    def weight_sample(self) -> np.ndarray:
        """A few weights, which show cheaply that training has changed the model. Empty if it cannot be trained."""
        return np.zeros(0)

    def embedding_tolerance(self) -> float:
        """How far rounding may move an embedding: a root mean square, in standard deviations."""
        return FLOAT32_TOLERANCE

    def kernel_threads(self) -> int:
        """How many threads numba's kernel may use for large jobs. With 0, numba is never imported."""
        return 0


@runtime_checkable
class PairJudge(Protocol):
    """A model that reads a premise and a hypothesis together."""

    def predict_proba(self, pairs: Sequence[Sequence[str]], *, show_progress_bar: bool | None = None) -> np.ndarray:
        """The probabilities of entailment, neutral and contradiction, ``(n, 3)``."""
        ...
