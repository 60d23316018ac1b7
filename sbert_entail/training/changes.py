"""What fine-tuning gained and forgot: one model's answers before and after, on the same labelled pairs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sbert_entail.core.terminal import printable
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.evaluation.report import decide
from sbert_entail.training.mixture import sample
from sbert_entail.training.output import Run
from sbert_entail.training.replay import everyday_pairs

# A judge on torch reads about 30 pairs a second, and reads these before and after training.
MOST_COMPARED = 600


@dataclass(frozen=True)
class Change:
    """How a model's answers on one set of pairs changed.

    Attributes:
        name: the name of the set.
        pairs: its size.
        before: the accuracy before training, from 0 to 1.
        after: the accuracy after it.
        gained: how many pairs were wrong and are now right.
        forgotten: how many were right and are now wrong.
    """

    name: str
    pairs: int
    before: float
    after: float
    gained: int
    forgotten: int

    def __str__(self) -> str:
        return (
            f"{printable(self.name)}: {self.before:.1%} right before, {self.after:.1%} now. "
            f"Of {self.pairs:,} pairs, {self.gained:,} were gained and {self.forgotten:,} forgotten."
        )


def sets_to_compare(run: Run) -> list[NamedPairs]:
    """The run's own pairs, to show the gain, and everyday pairs that nothing is trained on, to show the loss."""
    first, everyday = run.train[0], sample(everyday_pairs(held_out=True), MOST_COMPARED)
    seen = f"{first.name} (trained on, so too hopeful; give pairs to evaluate on)"
    own = run.eval or NamedPairs(seen, None, sample(first.pairs, MOST_COMPARED))
    return [own, NamedPairs("Everyday pairs (held out, model-labelled)", None, everyday)]


def compare(data: NamedPairs, before: np.ndarray, after: np.ndarray) -> Change:
    """The change between two ``(n, 3)`` results of ``predict_proba`` on ``data``."""
    was_right, is_right = (decide(data.pairs, answers) == data.pairs.labels for answers in (before, after))
    gained, forgotten = int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
    return Change(data.name, len(is_right), float(was_right.mean()), float(is_right.mean()), gained, forgotten)
