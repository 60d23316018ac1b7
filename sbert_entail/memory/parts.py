"""Cutting a memory into the facts that it may hold. A cut too many only makes ``remember`` more cautious."""

from __future__ import annotations

import itertools
import re

from sbert_entail.data.sentences import split_sentences

_JOINT = re.compile(
    r"(?:[,;]\s+|;|\s+[-\u2013\u2014/|+&]\s+|\s+\(|\s+(?:and|but|plus|while|who)\s+)+(?:and\s+|but\s+)?"
)
# "With" joins two facts only after a whole one: "Lives in Bern with two cats", but not "Banks with a credit union".
_WITH = re.compile(r"^((?:\S+\s+){3,}?)with\s+(?=\S+\s+\S)")


def parts(text: str) -> list[str]:
    """The lines and sentences of a text, cut again at commas and joining words.

    >>> parts("Is a nurse and has twins. Speaks Czech, Slovak and German.")
    ['Is a nurse', 'has twins', 'Speaks Czech', 'Speaks Slovak', 'Speaks German']
    """
    found: list[str] = []
    for sentence in itertools.chain.from_iterable(map(split_sentences, text.splitlines())):
        pieces = [piece.strip(" .)") for joined in _JOINT.split(sentence.plain) for piece in _WITH.split(joined)]
        found += itertools.accumulate(filter(None, pieces), _completed)
    return found


def _completed(before: str, piece: str) -> str:
    """A bare name takes the place of the name that ends the piece before it, so that it can be read alone."""
    first, *others = before.split()
    kept = list(itertools.dropwhile(_is_name, reversed(others)))[::-1]
    if len(kept) < len(others) and all(map(_is_name, piece.split())):
        return " ".join([first, *kept, piece])
    return piece


def _is_name(word: str) -> bool:
    return (word[0].isupper() or word[0].isdigit()) and not word.endswith(":")
