"""Numbers in any language's notation, where "1.200" and "1,200" may each be a thousand times the other."""

from __future__ import annotations

import re
from decimal import Decimal

# Chinese and Japanese count in ten thousands.
_POWERS = {"万": 4, "萬": 4, "亿": 8, "億": 8}
_NUMERAL = re.compile(
    rf"(?<!\d)\d{{1,30}}(?:[.,:\u066b\u066c]\d{{1,30}}|[ '\xa0\u202f]\d{{3}}(?!\d)){{0,9}}(?: ?[{''.join(_POWERS)}])?"
)
_DIGITS = re.compile(r"\d{1,30}")


def numerals(text: str) -> list[str]:
    return _NUMERAL.findall(text)


def readings(numeral: str) -> set[Decimal]:
    """Each value that it has in some language.

    >>> sorted(map(float, readings("1.200"))), sorted(map(float, readings("1,5")))
    ([1.2, 1200.0], [1.5])
    """
    *groups, last = _DIGITS.findall(numeral)
    values = set()
    if all(len(group) == 3 for group in groups[1:]):
        if not groups or len(last) == 3:
            values.add(Decimal("".join(groups) + last))
        if groups:
            values.add(Decimal(f"{''.join(groups)}.{last}"))
    return {value.scaleb(_POWERS.get(numeral[-1], 0)) for value in values}


def values_in(text: str) -> set[Decimal]:
    """Every value that a source may be stating."""
    return {value for numeral in (*numerals(text), *_DIGITS.findall(text)) for value in readings(numeral)}


def is_among(numeral: str, values: set[Decimal]) -> bool:
    """A date, a time, or two numbers with a space between them may also be there in pieces."""
    if readings(numeral) & values:
        return True
    pieces = _DIGITS.findall(numeral)
    return (len(pieces) > 2 or bool(re.search(r"[ :]\d", numeral))) and all(Decimal(one) in values for one in pieces)
