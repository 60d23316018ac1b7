"""Gives a hypothesis the premise's spelling of a time, a date or a number, where the two are the same value.

>>> in_same_notation("It opens at 2:30 pm on 4 March 2031.", "It opens at 14:30 on 2031-03-04.")
'It opens at 2:30 pm on 4 March 2031.'
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_DIGITS = r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?)"
_SIZES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "b": 9, "billion": 9, "trillion": 12}
_SHARES = {"half": 50, "a quarter": 25, "three quarters": 75, "a fifth": 20, "a tenth": 10}


def _date(found: re.Match[str]) -> Hashable:
    month = found["month"].lower()
    return (
        "date",
        int(found["year"]),
        int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1,
        int(found["day"]),
    )


def _time_of_12(found: re.Match[str]) -> Hashable:
    return "time", int(found["hour"]) % 12 + 12 * (found["half"].lower() == "p"), int(found["minute"] or 0)


def _number(found: re.Match[str]) -> Decimal:
    size = (found.groupdict().get("size") or "").strip().lower()
    return Decimal(found["digits"].replace(",", "")).scaleb(_SIZES.get(size, 0))


# Each notation and its value. Where two overlap, the earlier one holds. A date such as 01/02/2024 has two readings,
# and a time such as 3:30 may be in either half of the day, so neither is read.
_NOTATIONS: list[tuple[str, Callable[[re.Match[str]], Hashable]]] = [
    (rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _date),
    (rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}", _date),
    (rf"{_MONTH} {_DAY},? {_YEAR}", _date),
    (rf"(?P<day>1[3-9]|[23]\d)[/.](?P<month>\d\d?)[/.]{_YEAR}", _date),
    (rf"(?P<month>\d\d?)/(?P<day>1[3-9]|[23]\d)/{_YEAR}", _date),
    (r"(?P<hour>1[0-2]|0?\d)(?:[:.](?P<minute>[0-5]\d))? ?(?P<half>[ap])(?:m|\.m\.)", _time_of_12),
    (r"(?P<hour>[01]\d|2[0-3]):(?P<minute>[0-5]\d)", lambda found: ("time", int(found["hour"]), int(found["minute"]))),
    (r"(?:12 )?(?:noon|midday)", lambda _: ("time", 12, 0)),
    (r"(?:12 )?midnight", lambda _: ("time", 0, 0)),
    (rf"{_DIGITS} ?(?:%|per ?cent)", lambda found: ("percent", _number(found))),
    (rf"(?:{'|'.join(_SHARES)})(?= of )", lambda found: ("percent", _SHARES[found[0].lower()])),
    (
        rf"(?P<sign>[$£€]){_DIGITS}(?P<size>[kmb]|bn| thousand| [mb]illion)?",
        lambda found: (found["sign"], _number(found)),
    ),
    (rf"{_DIGITS} cents", lambda found: ("$", _number(found) / 100)),
    # Without a size, only whole numbers: version 3.10 is not version 3.1, and code 007 is not code 7.
    (rf"{_DIGITS}(?P<size>(?-i:k)|m|bn| thousand| (?:m|b|tr)illion)", _number),
    (r"(?P<digits>[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d{3,14})", _number),
]
_COMPILED = [
    (re.compile(rf"(?<![\w.,:/-])(?:{pattern})(?!\w|[.,:/-]\d)", re.IGNORECASE | re.ASCII), read)
    for pattern, read in _NOTATIONS
]


def in_same_notation(premise: str, hypothesis: str) -> str:
    """The hypothesis, with each value that the premise also states spelled as the premise spells it."""
    stated = sorted(_values(hypothesis), key=lambda item: -item[0].start())
    spellings: dict[Hashable, list[str]] = {}
    for found, value in _values(premise) if stated else ():
        spellings.setdefault(value, []).append(found[0])
    for found, value in stated:
        if value in spellings and found[0] not in spellings[value]:
            hypothesis = hypothesis[: found.start()] + spellings[value][0] + hypothesis[found.end() :]
    return hypothesis


def _values(text: str) -> Iterator[tuple[re.Match[str], Hashable]]:
    taken: set[int] = set()
    for pattern, read in _COMPILED:
        for found in pattern.finditer(text):
            if taken.isdisjoint(places := range(*found.span())):
                taken.update(places)
                yield found, read(found)
