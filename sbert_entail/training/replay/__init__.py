"""Everyday statements, questions and passages that were written for this project. They are model-labelled.

The ready-made models learn from them, and fine-tuning replays them so that a model keeps what it knew.

Each text file holds families, with a blank line between two. A family is an anchor on its first line, and then lines
of ``kind: text`` that say how each text relates to the anchor. ``KINDS`` gives the label of each kind.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import NamedTuple

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL, NOT_ENTAILMENT, target_of
from sbert_entail.data.pairs import LabelledPairs

# The label with the anchor as the premise, and with the anchor as the hypothesis. None means that it is open to doubt.
KINDS: dict[str, tuple[str | None, str | None]] = {
    "same": (ENTAILMENT, ENTAILMENT),  # The same in other words.
    "follows": (ENTAILMENT, NEUTRAL),  # It says less.
    "value": (CONTRADICTION, CONTRADICTION),  # Another value, where only one can hold.
    "update": (CONTRADICTION, CONTRADICTION),  # A newer state.
    "negation": (CONTRADICTION, CONTRADICTION),
    "opposite": (CONTRADICTION, CONTRADICTION),
    "implied": (CONTRADICTION, CONTRADICTION),  # A conflict that takes a step of common sense.
    "reversed": (CONTRADICTION, CONTRADICTION),  # Swapped roles that exclude each other.
    "swapped": (NEUTRAL, NEUTRAL),  # Swapped roles that can both hold.
    "subject": (NEUTRAL, NEUTRAL),  # About something else.
    "condition": (NEUTRAL, NEUTRAL),  # At another time or place.
    "also": (NEUTRAL, NEUTRAL),  # A second value that can hold too.
    "aspect": (NEUTRAL, NEUTRAL),  # Another attribute of the same thing.
    "hedge": (None, NEUTRAL),  # A wish, a plan or a rumour.
    "different": (NEUTRAL, NEUTRAL),  # A question that asks something else.
    # Claims about a passage.
    "supported": (ENTAILMENT, None),
    "contradicted": (CONTRADICTION, None),
    "unsupported": (NEUTRAL, None),
}
_ONE_HELD_OUT_IN = 25


class Pair(NamedTuple):
    """Two texts and the name of their label."""

    premise: str
    hypothesis: str
    label: str


@dataclass(frozen=True)
class Family:
    """An anchor, and its variants as ``(kind, text)``. ``topic`` is the name of its file."""

    topic: str
    anchor: str
    variants: tuple[tuple[str, str], ...]

    def texts(self, *kinds: str) -> list[str]:
        return [text for kind, text in self.variants if kind in kinds]

    def pairs(self) -> Iterator[Pair]:
        """Each variant with the anchor, and with each rewording of the anchor, in each direction that has a label."""
        wordings = [self.anchor, *self.texts("same")]
        for position, wording in enumerate(wordings):
            for kind, text in self.variants:
                if text in wordings[: position + 1]:
                    continue
                forward, backward = KINDS[kind]
                if forward:
                    yield Pair(wording, text, forward)
                if backward:
                    yield Pair(text, wording, backward)


def families(*, held_out: bool = False) -> list[Family]:
    """The families to train on, or the few that nothing is trained on."""
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    return [
        family
        for file in files
        if file.name.endswith(".txt")
        for family in _read(file.name.removesuffix(".txt"), file.read_text("utf-8"))
        if (zlib.crc32(family.anchor.encode()) % _ONE_HELD_OUT_IN == 0) == held_out
    ]


def everyday_pairs(*, held_out: bool = False) -> LabelledPairs:
    """All pairs of the families to train on, or of the held-out ones. Those of one family follow each other."""
    return as_labelled([pair for family in families(held_out=held_out) for pair in family.pairs()])


def as_labelled(pairs: Sequence[Pair]) -> LabelledPairs:
    """The pairs as a trainer takes them. "Not entailment" is trained towards either of the other two classes."""
    ids = [LABELS.index(NEUTRAL if pair.label == NOT_ENTAILMENT else pair.label) for pair in pairs]
    targets = [target_of(pair.label) for pair in pairs]
    return LabelledPairs([pair.premise for pair in pairs], [pair.hypothesis for pair in pairs], ids, LABELS, targets)


def _read(topic: str, text: str) -> Iterable[Family]:
    for block in text.strip().split("\n\n"):
        anchor, *lines = block.splitlines()
        yield Family(topic, anchor, tuple(line.partition(": ")[::2] for line in lines))
