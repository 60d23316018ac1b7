"""What makes a ``SentenceTransformer`` an ``Encoder``, so that prediction and search can run on it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from sbert_entail.core.head import FoldedHead
from sbert_entail.core.matrix import Block
from sbert_entail.core.predictor import Predictor
from sbert_entail.core.protocols import FLOAT32_TOLERANCE, HALF_TOLERANCE
from sbert_entail.core.scoring import spans
from sbert_entail.core.tokens import TextChecker
from sbert_entail.model import head_format, inputs
from sbert_entail.model.head import EntailmentHead
from sbert_entail.runtime.backends import digest
from sbert_entail.scores import all_scores

_GPU_HYPOTHESES = 1024
# The broadcast formula holds a few arrays of this many values.
_GPU_VALUES = 1 << 25


class TorchPredictor(SentenceTransformer, Predictor):
    """Texts are encoded on the model's device. Matrices are scored there too, and lists of pairs on the CPU."""

    def embedding_width(self) -> int:
        inputs.refuse_truncation(self)
        return inputs.embedding_width(self)

    def embed_texts(self, texts: list[str], **encode_options: Any) -> np.ndarray:
        return inputs.embed_texts(self, texts, **encode_options)

    def folded_head(self) -> FoldedHead | None:
        head = next((module for module in self.children() if isinstance(module, EntailmentHead)), None)
        return None if head is None else head_format.fold(head)

    def text_checker(self) -> TextChecker | None:
        return inputs.text_checker(self)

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
