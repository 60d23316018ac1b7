"""The pairs of one run: a sample of each data set, and everyday pairs that are replayed among them."""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import math
import random
from collections.abc import Sequence

import numpy as np
from datasets import Dataset

from sbert_entail.core.labels import ADMITS, LABELS
from sbert_entail.data.pairs import LabelledPairs, NamedPairs
from sbert_entail.model.entailment_model import EntailmentModel
from sbert_entail.training.columns import as_dataset
from sbert_entail.training.processes import predict_together
from sbert_entail.training.recipe import Recipe
from sbert_entail.training.replay import everyday_pairs
from sbert_entail.training.teacher import Teacher

logger = logging.getLogger(__name__)


class Mixture:
    """All pairs of a run, with their targets. Every process builds the same one.

    Replayed pairs are trained towards the answers of ``start``, if there is one, so that only a change costs anything.
    """

    def __init__(self, recipe: Recipe, sources: Sequence[NamedPairs], start: EntailmentModel | None = None) -> None:
        self.parts = [
            NamedPairs(source.name, source.hub_id, sample(source.pairs, size, recipe.seed))
            for source, size in zip(sources, _sizes(recipe, sources), strict=True)
        ]
        given = sum(len(part.pairs.labels) for part in self.parts)
        self._repeated_rows = list(range(given)) * (recipe.repeats - 1)
        if recipe.replay:
            replayed = sample(everyday_pairs(), math.ceil(recipe.replay * recipe.repeats * given), recipe.seed)
            self.parts.append(NamedPairs("everyday pairs (replayed, model-labelled)", None, replayed))
        self.premises = [text for part in self.parts for text in part.pairs.premises]
        self.hypotheses = [text for part in self.parts for text in part.pairs.hypotheses]
        self.targets = np.array([row for part in self.parts for row in part.pairs.as_targets()], dtype=np.float32)
        pairs = list(zip(self.premises, self.hypotheses, strict=True))
        self.replays_answers = start is not None
        if start is not None and recipe.replay:
            predict = functools.partial(start.predict_proba, batch_size=64, show_progress_bar=False)
            _move_towards(self.targets[given:], predict_together(predict, pairs[given:], "Replaying"), 1)
        if recipe.teacher:
            answers = Teacher(recipe.teacher).predict_proba(pairs[:given])
            _move_towards(self.targets[:given], answers, recipe.distil_weight)

    def __len__(self) -> int:
        return len(self.targets)

    def digest(self) -> str:
        """Tells whether a resumed run has the same pairs."""
        admitted = [ADMITS[part.pairs.label_names[label]] for part in self.parts for label in part.pairs.labels]
        soft = [part.pairs.targets for part in self.parts if part.pairs.targets]
        return hashlib.sha256(json.dumps([self.premises, self.hypotheses, admitted, *soft]).encode()).hexdigest()

    def to_dataset(self, multiple: int = 1) -> Dataset:
        """One epoch, with the recipe's ``repeats``. The first pairs come once more, to reach a ``multiple`` of rows."""
        rows = [*range(len(self)), *self._repeated_rows]
        rows += [row % len(self) for row in range(-len(rows) % multiple)]
        return as_dataset(self.premises, self.hypotheses, self.targets.tolist()).select(rows)


def sample(pairs: LabelledPairs, size: int, seed: int = 0) -> LabelledPairs:
    """A seeded random sample of at most ``size`` pairs."""
    rows = range(len(pairs.labels))
    return pairs.select(random.Random(seed).sample(rows, size)) if size < len(rows) else pairs


def _move_towards(targets: np.ndarray, answers: np.ndarray, share: float) -> None:
    """Replace a share of each target with a model's probabilities. A pair keeps its weight, the sum of its row."""
    weights = targets.sum(axis=1, keepdims=True)
    targets *= 1 - share
    targets[:, : len(LABELS)] += share * weights * answers


def _sizes(recipe: Recipe, sources: Sequence[NamedPairs]) -> list[int]:
    sizes = [len(source.pairs.labels) for source in sources]
    if recipe.shares and (len(recipe.shares) != len(sources) or not recipe.max_train):
        raise ValueError(f"--shares divides --max-train. Give that, and a share for each of {len(sources)} data sets.")
    if not recipe.max_train:
        return sizes
    shares = recipe.shares or sizes
    wanted = [max(1, round(recipe.max_train * share / sum(shares))) for share in shares]
    for source, size, count in zip(sources, sizes, wanted, strict=True):
        if recipe.shares and count > size:
            logger.warning("%s has %d pairs, fewer than its share of %d. All are used, once.", source.name, size, count)
    return wanted
