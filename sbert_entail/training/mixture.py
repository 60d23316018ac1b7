"""The pairs of one run: a sample of each data set, minimal pairs made from their sentences, and replayed pairs."""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from datasets import Dataset

from sbert_entail.core.labels import ADMITS, LABELS
from sbert_entail.core.protocols import PairJudge
from sbert_entail.data.pairs import LabelledPairs, NamedPairs
from sbert_entail.evaluation.report import PairClassifier, predict_pairs
from sbert_entail.training.columns import as_dataset
from sbert_entail.training.edits.families import MinimalPair, make_families, vocabulary
from sbert_entail.training.edits.lexicon import Lexicon
from sbert_entail.training.edits.swaps import make_swaps
from sbert_entail.training.recipe import Recipe
from sbert_entail.training.teacher import Teacher
from sbert_entail.training.replay import written_pairs

logger = logging.getLogger(__name__)


class Mixture:
    """All pairs of a run, with their targets. Replay needs ``model``, as it is before training."""

    def __init__(self, recipe: Recipe, sources: Sequence[NamedPairs], model: PairClassifier | None = None) -> None:
        self.parts = [
            NamedPairs(source.name, source.hub_id, _sample(source.pairs, size, recipe.seed))
            for source, size in zip(sources, _sizes(recipe, sources), strict=True)
        ]
        teacher = functools.cache(lambda: Teacher(recipe.teacher))
        given = sum(len(part.pairs.labels) for part in self.parts)
        if recipe.minimal_pairs or recipe.word_swaps:
            sentences = [text for source in sources for text in (*source.pairs.premises, *source.pairs.hypotheses)]
            self.parts.append(_minimal_pairs(recipe, sentences, teacher() if recipe.teacher else None))
        self._repeated_rows = list(range(given)) * (recipe.repeats - 1)
        if replays := math.ceil(recipe.replay * recipe.repeats * given):
            replayed = _sample(written_pairs(), replays, recipe.seed)
            self.parts.append(NamedPairs("everyday pairs (replayed, model-labelled)", None, replayed))
        self.premises = [text for part in self.parts for text in part.pairs.premises]
        self.hypotheses = [text for part in self.parts for text in part.pairs.hypotheses]
        self._labels = [part.pairs.label_names[label] for part in self.parts for label in part.pairs.labels]
        self.targets = np.array([row for part in self.parts for row in part.pairs.as_targets()], dtype=np.float32)
        if replays and model is not None:  # The targets are its own answers, so that only a change costs anything.
            self.targets[-len(replayed.labels) :] = 0
            self.targets[-len(replayed.labels) :, : len(LABELS)] = predict_pairs(model, replayed, 64)
        if recipe.distil_weight:
            answers = teacher().predict_proba(list(zip(self.premises[:given], self.hypotheses[:given], strict=True)))
            answers *= self.targets[:given].sum(axis=1, keepdims=True)
            self.targets[:given] *= 1 - recipe.distil_weight
            self.targets[:given, : len(LABELS)] += recipe.distil_weight * answers

    def __len__(self) -> int:
        return len(self.targets)

    def digest(self) -> str:
        """Tells whether a resumed run has the same pairs."""
        admitted = [ADMITS[label] for label in self._labels]
        soft = [part.pairs.targets for part in self.parts if part.pairs.targets]
        return hashlib.sha256(json.dumps([self.premises, self.hypotheses, admitted, *soft]).encode()).hexdigest()

    def for_card(self) -> list[dict[str, Any]]:
        return [{"name": part.name, "id": part.hub_id, "pairs": len(part.pairs.labels)} for part in self.parts]

    def to_dataset(self) -> Dataset:
        """One pass, in which the pairs of the data sets come as often as the recipe's ``repeats`` says."""
        dataset = as_dataset(self.premises, self.hypotheses, self.targets.tolist())
        return dataset.select([*range(len(self)), *self._repeated_rows]) if self._repeated_rows else dataset


def confirmed(pairs: Sequence[MinimalPair], teacher: Teacher | PairJudge) -> list[MinimalPair]:
    """Those for which the teacher gives the label that the rule expects."""
    checks = list(dict.fromkeys(pair.rests_on for pair in pairs if pair.rests_on))
    answers = teacher.predict_proba([check[:2] for check in checks]).argmax(axis=1)
    agreed = {check for check, answer in zip(checks, answers, strict=True) if LABELS[answer] == check[2]}
    return [pair for pair in pairs if pair.rests_on is None or pair.rests_on in agreed]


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


def _sample(pairs: LabelledPairs, size: int, seed: int) -> LabelledPairs:
    rows = range(len(pairs.labels))
    return pairs.select(random.Random(seed).sample(rows, size)) if size < len(rows) else pairs


def _minimal_pairs(recipe: Recipe, sentences: list[str], teacher: Teacher | None) -> NamedPairs:
    lexicon = Lexicon(vocabulary(sentences))
    families = make_families(sentences, lexicon, recipe.minimal_pairs, recipe.seed)
    if recipe.word_swaps:
        families += make_swaps(sentences, lexicon, recipe.word_swaps, recipe.seed)
    made = [pair for family in families for pair in family]
    kept = confirmed(made, teacher) if teacher else made
    logger.info("Made %d minimal pairs in %d families, and kept %d.", len(made), len(families), len(kept))
    labels = [LABELS.index(pair.label) for pair in kept]
    pairs = LabelledPairs([pair.premise for pair in kept], [pair.hypothesis for pair in kept], labels, LABELS)
    how = "model-labelled: made by rule, checked by a cross-encoder" if recipe.teacher else "labelled by rule"
    return NamedPairs(f"minimal pairs ({how})", None, pairs)
