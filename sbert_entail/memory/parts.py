"""Cutting a memory into the facts that it may hold. A cut too many only makes ``remember`` more cautious."""

from __future__ import annotations

import itertools
import re

from sbert_entail.core.languages import guesses
from sbert_entail.data.sentences import split_sentences

_JOINT = re.compile(
    r"(?:[,;]\s+|;|\s+[-\u2013\u2014/|+&]\s+|\s+\(|\s+(?:and|but|plus|while|who)\s+)+(?:and\s+|but\s+)?"
)
# "With" joins two facts only after a whole one: "Lives in Bern with two cats", but not "Banks with a credit union".
_WITH = re.compile(r"^((?:\S+\s+){3,}?)with\s+(?=\S+\s+\S)")
# The same in other languages. Chinese, Japanese, Thai and Arabic put no space after the mark or the word.
_OTHER_JOINT = re.compile(
    r"[\uff0c\u3001\uff1b\uff08\u060c\u061b]\s*|并且?|而且|但是?|以及|和|และ|แต่|(?<=\s)و(?=\w{3})"
    r"|\s(?:und|aber|sowie|y|pero|et|mais|e|ma|mas|och|og|oraz|ale|ve|ama|dan|và|nhưng|maar|și|és"
    r"|\u0438|\u043d\u043e|\u0456|και|और|तथा|लेकिन|اور|و|그리고)\s"
    r"|\s(?:mit|con|avec|com|met|ile|\u0441|مع|के साथ)\s(?=\S+\s+\S)"
)
# These mean "and" in a few languages, and something else in others.
_ONLY_IN = {
    "en": ("nl", "af"),
    "i": ("pl", "ca", "hr", "bs", "sr"),
    "a": ("cs", "sk"),
    "na": ("sw",),
    "ja": ("fi", "et"),
}


def parts(text: str, *, any_language: bool = False) -> list[str]:
    """The lines and sentences of a text, cut again at commas and joining words.

    >>> parts("Is a nurse and has twins. Speaks Czech, Slovak and German.")
    ['Is a nurse', 'has twins', 'Speaks Czech', 'Speaks Slovak', 'Speaks German']
    """
    found: list[str] = []
    for sentence in itertools.chain.from_iterable(map(split_sentences, text.splitlines())):
        plain = _with_commas(sentence.plain) if any_language else sentence.plain
        pieces = [piece.strip(" .)\u3002") for joined in _JOINT.split(plain) for piece in _WITH.split(joined)]
        found += itertools.accumulate(filter(None, pieces), _completed)
    return found


def _with_commas(sentence: str) -> str:
    """A comma in place of what joins two facts in another language."""
    for word, languages in _ONLY_IN.items():
        if f" {word} " in sentence and any(guess in languages for guess, _ in guesses(sentence)[:2]):
            sentence = sentence.replace(f" {word} ", ", ")
    return _OTHER_JOINT.sub(", ", sentence)


def _completed(before: str, piece: str) -> str:
    """A bare name takes the place of the name that ends the piece before it, so that it can be read alone."""
    first, *others = before.split()
    kept = list(itertools.dropwhile(_is_name, reversed(others)))[::-1]
    if len(kept) < len(others) and all(map(_is_name, piece.split())):
        return " ".join([first, *kept, piece])
    return piece


def _is_name(word: str) -> bool:
    return (word[0].isupper() or word[0].isdigit()) and not word.endswith(":")
