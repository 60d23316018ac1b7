"""Test cases for embeddings, from public sets. A figure is given as [%, cases]."""

from __future__ import annotations

import random
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import read_set
from sbert_entail import LABELS
from sbert_entail.training.teacher import Teacher
from shipped.edits import families
from shipped.edits.lexicon import GENERAL, OPPOSITE, RIVAL, SYNONYM, Lexicon
from shipped.edits.write import TEACHER, confirmed
from shipped.pairs.values import changed_in_sentences

SWAPS = (OPPOSITE, RIVAL, SYNONYM, GENERAL)
Rows = list[dict[str, Any]]


def share(hits: Any) -> list[float]:
    return [round(100 * float(np.mean(hits)), 1), len(hits)]


def pairs_of(rows: Rows) -> list[tuple[str, str]]:
    return [(row["premise"], row["hypothesis"]) for row in rows]


def labels_of(rows: Rows) -> np.ndarray:
    return np.array([LABELS.index(row["label"]) for row in rows])


class Suite:
    """The dev suite is for choosing, and the test suite for reporting. With a ``limit``, each measure is a sample."""

    def __init__(self, folder: Path, dev: bool, limit: int = 0) -> None:
        self.folder, self.dev, self.limit = folder, dev, limit
        self.mnli = read_set(folder, "mnli/dev_matched" if dev else "mnli/dev_mismatched")
        self.snli = read_set(folder, "snli/dev" if dev else "snli/test")

    def some(self, cases: list[Any]) -> list[Any]:
        return random.Random(0).sample(cases, len(cases))[: self.limit or None]

    @cached_property
    def minimal(self) -> list[list[families.MinimalPair]]:
        """Families of minimal pairs, from words that no training pair was edited with."""
        training = read_set(self.folder, "mnli/train") + read_set(self.folder, "snli/train")
        lexicon = Lexicon(families.vocabulary([text for pair in pairs_of(training) for text in pair]), held_out=True)
        sentences = [text for pair in pairs_of(self.mnli + self.snli) for text in pair]
        made = families.make_families(sentences, lexicon, self.limit or 1000, seed=1 + self.dev)
        kept = set(confirmed([pair for family in made for pair in family], Teacher(TEACHER)))
        return [[pair for pair in family if pair in kept] for family in made]

    def edited(self, *kinds: str) -> Rows:
        distinct = dict.fromkeys(pair for family in self.minimal for pair in family)
        return [vars(pair) for pair in distinct if pair.kind in kinds]

    def unrelated(self) -> list[tuple[str, str]]:
        """A caption with a hypothesis that was written for another."""
        both = zip(self.snli, random.Random(0).choices(self.snli, k=len(self.snli)), strict=True)
        return [(one["premise"], other["hypothesis"]) for one, other in both if one["premise"] != other["premise"]]

    def changed_values(self) -> list[tuple[str, str]]:
        """Short hypotheses against themselves with another number, month or weekday."""
        short = sorted({row["hypothesis"] for row in self.mnli if len(row["hypothesis"]) < 100})
        return [pair[:2] for pair in changed_in_sentences(short, random.Random(0)) if pair.label == "contradiction"]

    def paraphrase_choices(self) -> list[tuple[str, ...]]:
        """A sentence, its negated antonym, and two others of the same square: only negated, and only swapped."""
        choices = []
        for family in self.minimal:
            alike = [pair for pair in family if (pair.kind, pair.label) == (families.NEGATED_OPPOSITE, LABELS[0])]
            for pair, other in zip(alike, alike[::-1], strict=True):
                choices.append((pair.premise, pair.hypothesis, other.premise, other.hypothesis))
        return list(dict.fromkeys(choices))

    @cached_property
    def conflicts(self) -> dict[str, set[str]]:
        """The hypotheses that contradict each premise."""
        found = defaultdict(set)
        for premise, hypothesis in pairs_of([row for row in self.mnli if row["label"] == "contradiction"]):
            found[premise].add(hypothesis)
        return found

    def one_way(self) -> list[tuple[str, str]]:
        """Pairs of SICK whose first sentence entails the second, and not the other way."""
        rows = read_set(self.folder, "sick/full_both_directions")
        rows = [row for row in rows if (row["semeval_set"] == "TEST") != self.dev]
        steps = {("A_entails_B", "B_neutral_A"): 1, ("A_neutral_B", "B_entails_A"): -1}
        return [
            (row["premise"], row["hypothesis"])[::step]
            for row in rows
            if (step := steps.get((row["entailment_AB"], row["entailment_BA"])))
        ]


def calibration_error(scorer: Any, rows: Rows) -> list[float]:
    """The gap between confidence and accuracy, averaged over 15 equal ranges of confidence."""
    probabilities = scorer.proba(pairs_of(rows))
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == labels_of(rows))
    totals = np.bincount(np.minimum(confidence * 15, 14).astype(int), gaps)
    return [round(100 * float(np.abs(totals).sum()) / len(rows), 1), len(rows)]
