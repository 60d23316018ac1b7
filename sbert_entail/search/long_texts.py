"""Comparing long texts sentence by sentence. Read whole, they are slow, and one changed sentence drowns in the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sbert_entail.data.sentences import split_sentences
from sbert_entail.search.words import WordIndex

LONG_TEXT = 600  # characters

# Up to this many pairs of sentences are all read. Beyond it, each sentence meets only its best matches by words.
_FEW_PAIRS, _MATCHES = 64, 2


class Comparison:
    """The ``pairs`` that a judge must read to compare a premise with a hypothesis. Short texts are one pair."""

    def __init__(self, premise: str, hypothesis: str) -> None:
        self._groups = [[(premise, hypothesis)]]
        if max(len(premise), len(hypothesis)) > LONG_TEXT:
            self._groups = _pairs_by_sentence(_sentences(premise), _sentences(hypothesis))
        self.pairs = [pair for group in self._groups for pair in group]

    def joined(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        """The hypothesis is contradicted if any of its sentences is, and entailed only if each is."""
        if len(self._groups) == len(self.pairs) == 1:
            return probabilities[0]
        of_pair = dict(zip(self.pairs, probabilities, strict=True))
        contradicted = max((contradiction for _, _, contradiction in probabilities), default=0)
        support = [max((of_pair[pair][0] for pair in group), default=0) for group in self._groups]
        entailed = min([1 - contradicted, *support])
        return np.array([entailed, 1 - entailed - contradicted, contradicted])


def _sentences(text: str) -> list[str]:
    found = [sentence.plain for sentence in split_sentences(text)] if len(text) > LONG_TEXT else []
    return list(dict.fromkeys(found)) or [text]


def _pairs_by_sentence(premises: list[str], hypotheses: list[str]) -> list[list[tuple[str, str]]]:
    """For each hypothesis that is not also a premise, the pairs that could decide on it."""
    said = set(premises)
    new = [hypothesis for hypothesis in hypotheses if hypothesis not in said]
    if len(premises) * len(new) <= _FEW_PAIRS:
        return [[(premise, hypothesis) for premise in premises] for hypothesis in new]
    index = WordIndex(premises)
    return [[(premises[row], hypothesis) for row in index.best_matches(hypothesis, _MATCHES)] for hypothesis in new]
