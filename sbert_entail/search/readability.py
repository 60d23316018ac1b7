"""What follows from a model's not knowing a language, or some characters such as emoji."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sbert_entail.core.tokens import TextChecker
from sbert_entail.search.results import Statement

_MOST_UNKNOWN_LETTERS = 0.2


def count_unreadable(checker: TextChecker | None, statements: Sequence[Statement]) -> int:
    """How many texts are in another language, have many unknown letters, or differ from another only in those."""
    if checker is None:
        return 0
    unreadable, alike = {one.in_context for one in statements if checker.is_foreign(one.text)}, defaultdict(set)
    accented = list({one.in_context: one for one in statements if not one.text.isascii()}.values())
    for statement, unread in zip(accented, checker.unread([one.text for one in accented]), strict=True):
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
