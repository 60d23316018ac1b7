"""The linear map from a model's embedding to a topic vector, and its file.

A topic vector estimates the unit embedding of the encoder that training started from. So the cosine of two says whether
two texts are about the same thing, which the five scores say poorly.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from sbert_entail.core.errors import ModelError, first_line
from sbert_entail.core.scoring import spans, standardise
from sbert_entail.core.versions import Format

TOPIC_FILE = "topic_map.safetensors"

_FORMAT = Format(TOPIC_FILE, "Copy or download the model again, or delete that file.", error=ModelError)
_ARRAYS = ("weight", "step", "bias", "probe")
_RANKING = "ranking/"
_ROWS = 1024


@dataclass(frozen=True, eq=False)
class TopicMap:
    """It takes embeddings of width ``d`` to topic vectors of width ``t``.

    Attributes:
        weight: ``(d, t)`` whole numbers from -127 to 127, so that the file needs one byte for each.
        step: ``(t,)``, what one unit of each column of ``weight`` stands for.
        bias: ``(t,)``.
        probe: ``(d,)``, the model's embedding of a fixed text when the map was fitted. It reveals a stale map.
        tolerance: that model's ``embedding_tolerance`` at the time.
        ranking: the numbers with which a search ranks this model's results. ``search.ranking`` explains them.
    """

    weight: np.ndarray
    step: np.ndarray
    bias: np.ndarray
    probe: np.ndarray
    tolerance: float
    ranking: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        """``(n, t)`` vectors of length 1, from ``(n, d)`` embeddings that are raw or standardised."""
        topics = np.empty((len(embeddings), len(self.bias)), dtype=np.float32)
        for span in spans(len(embeddings), _ROWS):
            topics[span] = unit_length(standardise(embeddings[span]) @ self.weight * self.step + self.bias)
        return topics

    @classmethod
    def rounded(cls, weight: np.ndarray, bias: np.ndarray, probe: np.ndarray, tolerance: float) -> TopicMap:
        """The map nearest to a real-valued ``weight``."""
        step = np.maximum(np.abs(weight).max(axis=0), 1e-20) / 127
        weight, step, bias, probe = (np.array(part, np.float32, order="C") for part in (weight, step, bias, probe))
        return cls(np.rint(weight / step), step, bias, probe, tolerance)

    def to_bytes(self) -> bytes:
        """The content of ``TOPIC_FILE``."""
        arrays = {"weight": self.weight.astype(np.int8), "step": self.step, "bias": self.bias, "probe": self.probe}
        numbers = {"format_version": _FORMAT.version, "tolerance": self.tolerance}
        numbers |= {_RANKING + name: value for name, value in self.ranking.items()}
        return safetensors.numpy.save(arrays | {name: np.array([value]) for name, value in numbers.items()})

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> TopicMap:
        """Read the content of ``TOPIC_FILE``. ``source`` names the model in errors."""
        try:
            arrays = safetensors.numpy.load(content)
        except SafetensorError as error:
            raise _FORMAT.damaged(source, first_line(error)) from error
        fields = {
            name: array.item() if name == "format_version" and array.size == 1 else array
            for name, array in arrays.items()
        }
        with _FORMAT.reading(fields, source) as saved:
            weight, step, bias, probe = (saved[key].astype(np.float32) for key in _ARRAYS)
            if weight.shape != (*probe.shape, *bias.shape) or weight.ndim != 2 or step.shape != bias.shape:
                raise ValueError("its shapes do not agree")
            if not all(np.isfinite(part).all() for part in saved.values()):
                raise ValueError("it holds NaN or infinity")
            ranking = {key.removeprefix(_RANKING): saved[key].item() for key in saved if key.startswith(_RANKING)}
            return cls(weight, step, bias, probe, float(saved["tolerance"].item()), ranking)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
