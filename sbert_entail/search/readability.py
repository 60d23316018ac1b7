"""What follows from a model's not knowing some characters, such as emoji or another script."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sbert_entail.core.tokens import TextChecker
from sbert_entail.search.results import Statement

_MOST_UNKNOWN_LETTERS = 0.2


def count_unreadable(checker: TextChecker | None, statements: Sequence[Statement]) -> int:
    """How many texts have many letters that the model does not know, or differ from another only in those."""
    foreign = list({one.in_context: one for one in statements if not one.text.isascii()}.values())
    unreadable, alike = set(), defaultdict(set)
    for statement, unread in zip(
        foreign, checker.unread([one.text for one in foreign]) if checker else (), strict=False
    ):
        rest = statement.text
        for piece in unread.pieces:
            rest = rest.replace(piece, "")
        alike[statement.context, *rest.split()].add(statement.in_context)
        if _letters(rest) < (1 - _MOST_UNKNOWN_LETTERS) * _letters(statement.text):
            unreadable.add(statement.in_context)
    return len(unreadable.union(*(texts for texts in alike.values() if len(texts) > 1)))


def may_say_the_same(
    checker: TextChecker | None, statements: Sequence[Statement], pairs: np.ndarray, *, is_whole: bool
) -> np.ndarray:
    """For each pair of rows, whether its texts agree in all that is not read. ``is_whole``: long texts are not cut."""
    rows, kinds = np.unique(pairs), np.zeros(len(statements), int)
    if checker:
        number_of: dict[object, int] = {}
        unread = checker.unread([statements[row].text for row in rows])
        kinds[rows] = [number_of.setdefault(one.pieces if is_whole else one, len(number_of)) for one in unread]
    return kinds[pairs[:, 0]] == kinds[pairs[:, 1]]


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))
