"""The words in which two texts differ, for highlighting."""

from __future__ import annotations

import difflib
import itertools
import re
from typing import NamedTuple

from sbert_entail.core.languages import word_spans

# A number such as 1,200.50 or 9:15 is one word. Any other mark stands alone.
_WORD = re.compile(r"\d+(?:[.,:]\d+)+|\w+(?:['\u2019]\w+)*|\S")
# Comparing takes quadratic time, and highlights help little in texts longer than this.
_MOST_WORDS = 500


class Piece(NamedTuple):
    text: str
    differs: bool


def differing_words(first: str, second: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces that join to give it back. Case does not count as a difference.

    >>> [piece.text for piece in differing_words("It opens at 9:15.", "it never opens at 9:45.")[1] if piece.differs]
    ['never', '9:45']
    """
    words = [word_spans(text, _WORD) for text in (first, second)]
    changes = []
    if max(map(len, words)) <= _MOST_WORDS:
        first_keys = [first[start:stop].casefold() for start, stop in words[0]]
        second_keys = [second[start:stop].casefold() for start, stop in words[1]]
        matcher = difflib.SequenceMatcher(None, first_keys, second_keys, autojunk=False)
        changes = [places for kind, *places in matcher.get_opcodes() if kind != "equal"]
    return (
        _pieces(first, [words[0][start:stop] for start, stop, _, _ in changes]),
        _pieces(second, [words[1][start:stop] for _, _, start, stop in changes]),
    )


def _pieces(text: str, runs: list[list[tuple[int, int]]]) -> list[Piece]:
    cuts = [0, *(place for run in runs if run for place in (run[0][0], run[-1][1])), len(text)]
    spans = enumerate(itertools.pairwise(cuts))
    return [Piece(text[start:stop], bool(number % 2)) for number, (start, stop) in spans if start < stop]
