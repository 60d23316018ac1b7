"""Matching texts by their rare words. Topic vectors blur names and numbers, which often say best what is meant."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from sbert_entail.core.languages import words_of

Key = TypeVar("Key", bound=Hashable)

# A word that more texts than this have is too common to shortlist by.
MOST_TEXTS_WITH_A_RARE_WORD = 50

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_STEM_LENGTH = 5
# Counting some texts more than there are gives a word some weight even if every text has it.
_UNSEEN_TEXTS = 10
# In an overlap, the longer text counts as at most this many times the shorter, so that it can still be matched.
_MOST_IMBALANCE = 4


def words(text: str) -> set[str]:
    """The numbers and word stems of a text. Stores keep these, so a change here needs a migration.

    >>> sorted(words("Refunds: we refunded 1,200 to motor2."))
    ['1200', '2', 'motor', 'refun', 'to', 'we']
    """
    found = words_of(text.casefold(), _WORD)
    return {word.replace(",", "") if word[0].isdigit() else word[:_STEM_LENGTH].rstrip("s") or word for word in found}


def best_matches(texts_by_word: Iterable[Sequence[Key]], count: int) -> list[Key]:
    """The ``count`` texts that share the most and the rarest words, given the texts that have each word of a query."""
    scores: dict[Key, float] = defaultdict(float)
    for texts in texts_by_word:
        if 0 < len(texts) <= MOST_TEXTS_WITH_A_RARE_WORD:
            rarity = math.log(2 * MOST_TEXTS_WITH_A_RARE_WORD / len(texts))
            for text in texts:
                scores[text] += rarity
    return [text for text, _ in Counter(scores).most_common(count)]


class WordIndex:
    """Which of some texts have each word. The texts are known by their rows."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._words: list[set[str]] = []
        self._rows: dict[str, list[int]] = defaultdict(list)
        self.extend(texts)

    def __len__(self) -> int:
        return len(self._words)

    def extend(self, texts: Iterable[str]) -> None:
        for row, text in enumerate(texts, len(self)):
            self._words.append(words(text))
            for word in self._words[row]:
                self._rows[word].append(row)

    def rows_with(self, word: str) -> list[int]:
        return self._rows.get(word, [])

    def weight(self, word: str) -> float:
        """The inverse document frequency."""
        return math.log((len(self) + _UNSEEN_TEXTS) / max(1, len(self.rows_with(word))))

    def best_matches(self, text: str, count: int) -> list[int]:
        """The rows that share the most rare words with the text, best first."""
        return best_matches(map(self.rows_with, sorted(words(text))), count)

    def shared(self, text: str) -> np.ndarray:
        """``(rows, words of the text)``: the word's weight where the row has it. The text's weights sum to 1."""
        wanted = sorted(words(text))
        weights, total = np.zeros((len(self), len(wanted)), np.float32), sum(map(self.weight, wanted))
        for column, word in enumerate(wanted):
            weights[self.rows_with(word), column] = self.weight(word) / total
        return weights

    def overlaps(self, pairs: Iterable[Sequence[int]]) -> np.ndarray:
        """For each pair of rows, the cosine of their weighted words.

        >>> index = WordIndex(["Ann is here.", "Ann is away.", "Bob is away.", "It is late."])
        >>> index.overlaps([(0, 0), (0, 1), (0, 3)]).round(1)
        array([1. , 0.5, 0.1])
        """
        squares = {word: self.weight(word) ** 2 for word in self._rows}
        sizes = [math.fsum(map(squares.__getitem__, own)) or 1 for own in self._words]

        def overlap(first: int, second: int) -> float:
            shared = math.fsum(map(squares.__getitem__, self._words[first] & self._words[second]))
            smaller, larger = sorted((sizes[first], sizes[second]))
            return shared / math.sqrt(smaller * min(larger, _MOST_IMBALANCE * smaller))

        return np.fromiter((overlap(*pair) for pair in pairs), float)
