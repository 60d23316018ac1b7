"""Edits of numbers, dates and names: those that change what a sentence says, and those that only respell it."""

from __future__ import annotations

import calendar
import random
import re
from collections.abc import Iterable, Iterator

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NOT_ENTAILMENT
from sbert_entail.training.replay import Family, Pair

_MONTHS, _DAYS = list(calendar.month_name)[1:], list(calendar.day_name)
_MONTH = "|".join(month for month in _MONTHS if month != "May")
_NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_VALUE = re.compile(rf"\d+(?:[.,:]\d+)*|\b(?:{_MONTH}|{'|'.join(_DAYS + _NUMBER_WORDS)})\b")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,}\b")
# Beside these words, a sentence with another value may still follow from the first.
_BOUND = re.compile(
    r"\b(than|least|most|over|under|above|below|up to|before|after|by|within|since|until|about|around|nearly|almost"
    r"|approximately|roughly|between|from|exceed\w*|beyond|not|no|never|cannot|every|each|all|or|if|max\w*|min\w*)\b|n't",
    re.IGNORECASE,
)


def changed_in_family(family: Family, generator: random.Random) -> Iterator[Pair]:
    """A wording of the anchor against one with a value changed, often by a single digit.

    It is a contradiction if the family's own conflict changes that very value. Otherwise it is only not entailed.
    """
    wordings = [family.anchor, *family.texts("same")]
    premise, hypothesis = generator.choice(wordings), generator.choice(wordings)
    values = set(_VALUE.findall(family.anchor))
    contested = [values - set(_VALUE.findall(text)) for text in family.texts("value")]
    for value in _VALUE.finditer(hypothesis):
        if value[0] in values and not _BOUND.search(hypothesis):
            label = CONTRADICTION if {value[0]} in contested else NOT_ENTAILMENT
            yield Pair(premise, _with_another(hypothesis, value, generator), label)


def changed_in_entailments(pairs: Iterable[Pair], generator: random.Random) -> Iterator[list[Pair]]:
    """Each real entailment whose two texts share a value, beside a copy whose hypothesis has another value."""
    for pair in pairs:
        if pair.label == ENTAILMENT and not _BOUND.search(pair.hypothesis):
            known = _VALUE.findall(pair.premise)
            if shared := [value for value in _VALUE.finditer(pair.hypothesis) if value[0] in known]:
                edited = _with_another(pair.hypothesis, generator.choice(shared), generator)
                yield [pair, Pair(pair.premise, edited, CONTRADICTION)]


def changed_in_sentences(sentences: list[str], generator: random.Random) -> Iterator[Pair]:
    """A real sentence against itself with another value or another name."""
    names = sorted({name for sentence in sentences for name in _NAME.findall(sentence)})
    for sentence in sentences:
        if _BOUND.search(sentence):
            continue
        if values := list(_VALUE.finditer(sentence)):
            yield Pair(sentence, _with_another(sentence, generator.choice(values), generator), CONTRADICTION)
        elif (name := _NAME.search(sentence)) and (other := generator.choice(names)) != name[0]:
            yield Pair(sentence, _replaced(sentence, name, other), NOT_ENTAILMENT)


def respelled(text: str, generator: random.Random) -> str:
    """The same statement as someone else might type it."""
    for pattern, replacement, chance in _RESPELLINGS:
        if generator.random() < chance:
            text = re.sub(pattern, replacement, text)
    return text


def _hours_of_24(time: re.Match[str]) -> str:
    return f"{int(time[1]) % 12 + 12 * (time[3] == 'p'):02}{time[2] or ':00'}"


def _hours_of_12(time: re.Match[str]) -> str:
    return f"{int(time[1]) - 12}{time[2].removesuffix(':00')} pm"


def _iso_date(date: re.Match[str]) -> str:
    return f"{date[3]}-{_MONTHS.index(date[2]) + 1:02}-{int(date[1]):02}"


_RESPELLINGS = [
    (r"\b(\d\d?)(:\d\d)? ?([ap])m\b", _hours_of_24, 0.3),
    (r"\b(1[3-9]|2[0-3])(:[0-5]\d)\b", _hours_of_12, 0.3),
    (rf"\b(\d\d?) ({_MONTH}) (\d{{4}})\b", _iso_date, 0.3),
    (rf"\b(\d\d?) ({_MONTH})\b", r"\2 \1", 0.3),
    (r"(?<=\d),(?=\d{3}\b)", "", 0.2),
    (r"\$(\d[\d,]*(?:\.\d\d)?)(?= (?!million|billion)|\.$)", r"\1 dollars", 0.2),
    (r"(?<=\d)%", " percent", 0.2),
    (r"(?<=[a-z] )([2-9]|1[0-2])(?= [a-z]{4})", lambda number: _NUMBER_WORDS[int(number[0]) - 2], 0.2),
    (
        rf"(?<= )({'|'.join(_NUMBER_WORDS)})(?= (?!hundred|thousand))",
        lambda word: str(_NUMBER_WORDS.index(word[0]) + 2),
        0.15,
    ),
    (r"^The user\b", "User", 0.3),
    (r"^User\b", "The user", 0.3),
    (r"\.$", "", 0.12),
    (r".+", lambda whole: whole[0].lower(), 0.03),
]


def _with_another(text: str, value: re.Match[str], generator: random.Random) -> str:
    for words in (_MONTHS, _DAYS, _NUMBER_WORDS):
        if value[0] in words:
            return _replaced(text, value, generator.choice([word for word in words if word != value[0]]))
    places = [place for place, character in enumerate(value[0]) if character.isdigit()]
    place = generator.choice(places[-2:] if re.fullmatch(r"(1\d|20)\d\d", value[0]) else places)
    digit = int(value[0][place])
    other = generator.choice([near for near in range(place == 0, 10) if 0 < abs(near - digit) <= 3])
    return _replaced(text, value, f"{value[0][:place]}{other}{value[0][place + 1 :]}")


def _replaced(text: str, found: re.Match[str], other: str) -> str:
    return text[: found.start()] + other + text[found.end() :]
