"""The systems that ``embeddings.py`` compares, behind one interface."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.training.recipe import load_recipe

Pairs = Sequence[tuple[str, str]]


class Encoder:
    """Encodes each text once across all measures."""

    def __init__(self, model: SentenceTransformer) -> None:
        self.model = model
        self._known: dict[str, torch.Tensor] = {}

    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known |= zip(new, self.model.encode(new, convert_to_tensor=True, show_progress_bar=True), strict=True)
        return torch.stack([self._known[text] for text in texts])

    def similarity(self, pairs: Pairs) -> np.ndarray:
        return torch.cosine_similarity(*map(self.embed, zip(*pairs, strict=True))).cpu().numpy()


class Ours(Encoder):
    model: EntailmentModel

    def proba(self, pairs: Pairs) -> np.ndarray:
        return self.model.predict_proba(zip(*map(self.embed, zip(*pairs, strict=True)), strict=True))

    def best_contradiction(self, premises: Sequence[str], hypotheses: Sequence[str]) -> list[int]:
        return self.model.proba_matrix(self.embed(premises), self.embed(hypotheses))[..., 2].argmax(axis=1).tolist()

    def top_ten(self, premises: Sequence[str], hypotheses: Sequence[str], *, by_topic: bool) -> list[list[int]]:
        index = EntailmentIndex(self.model)
        index.add(hypotheses, embeddings=self.embed(hypotheses))
        return [[hit.id for hit in hits] for hits in index.contradicting(self.embed(premises), by_topic=by_topic)]


class Cosine(Encoder):
    """The plain encoder. Two thresholds cut the cosine into three ranges, each with a label."""

    def __init__(self) -> None:
        super().__init__(SentenceTransformer(load_recipe().model))

    def tune(self, pairs: Pairs, labels: np.ndarray) -> None:
        cosines = self.similarity(pairs)
        rules = itertools.product(itertools.combinations(np.arange(0, 1, 0.02), 2), itertools.permutations(range(3)))
        self._cuts, self._labels = max(rules, key=lambda r: (np.take(r[1], np.digitize(cosines, r[0])) == labels).sum())

    def proba(self, pairs: Pairs) -> np.ndarray:
        """Not probabilities: the chosen label is the largest, and among entailments a higher cosine ranks higher."""
        cosines = self.similarity(pairs)
        return np.eye(3)[np.take(self._labels, np.digitize(cosines, self._cuts))] + np.outer(cosines, [0.1, 0, 0])

    def top_ten(self, premises: Sequence[str], hypotheses: Sequence[str], *, by_topic: bool) -> list[list[int]]:
        return self.model.similarity(self.embed(premises), self.embed(hypotheses)).topk(10).indices.tolist()
