"""Compares the quantities of a premise and a hypothesis, since a small model cannot do the arithmetic.

>>> in_same_units("The parcel weighs 2 kg.", "The parcel weighs 2,000 g.")
'The parcel weighs 2 kg.'
>>> in_same_units("The talk lasts 90 minutes.", "The talk lasts two hours.")
'The talk lasts two hours.'
"""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

from sbert_entail.runtime.notations import in_same_notation
from sbert_entail.runtime.units import UNITS, YEAR, Unit

_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS: dict[str, float] = {
    **{word: value for value, word in enumerate([*_SMALL.split(), "eighteen", "nineteen"], 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{"a": 1, "an": 1, "half a": 0.5, "half an": 0.5, "a quarter of a": 0.25, "a quarter of an": 0.25},
    **{"three quarters of a": 0.75, "three quarters of an": 0.75, "a hundred": 100, "a thousand": 1000},
}
NUMBER_WORDS |= {
    f"{tens}{joint}{one}": NUMBER_WORDS[tens] + NUMBER_WORDS[one]
    for tens in _TENS.split()
    for one in _SMALL.split()[:9]
    for joint in "- "
}
NUMBER_WORDS |= {
    f"{one} {size}": NUMBER_WORDS[one] * NUMBER_WORDS[f"a {size}"]
    for one in _SMALL.split()
    for size in ("hundred", "thousand")
}

_NUMBER = (
    r"(?<![\w.,:/$£€-])(?:(?P<minus>[-\N{MINUS SIGN}]|minus )?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,12})(?:\.\d{1,9})?)"
    rf"|(?P<words>(?i:{'|'.join(sorted(NUMBER_WORDS, key=len, reverse=True))}))(?=[ -]))(?P<half> and a half)?[ \xa0-]?"
)
# "5 to 10 km" and "two hundred and five days" are not one number with one unit.
_CONTINUES = re.compile(r"(?:\d|hundred|thousand|million)(?: to | or | and | ?[x\N{EN DASH}] ?| )$")
# "Twice a day" and "$5 a month" are rates, and "a second copy" is no time.
_RATE = re.compile(r"(?:once|twice|times|\d(?: \w+){0,2}) $")
_BOUND = re.compile(
    r"(?:\b(?:over|under|above|below|than|least|most|up to|within|exceed\w*|about|around|roughly|nearly|almost"
    r"|approximately) |[~<>≤≥] ?)$"
)
# A change of 10 °C is one of 18 °F, while a reading of 10 °C is one of 50 °F.
_CHANGE = re.compile(
    r"±|\+/-|\b(?:by|within|up|down|ris\w+|rose|rais\w+|fall\w*|fell|drop\w*|(?:in|de)creas\w+|reduc\w+|gain\w*|los[est]"
    r"\w*|chang\w+|differ\w+|gap|swing\w*|var[iy]\w*|margin|tolerance|(?:warm|cool|cold|hott|high|low)(?:er\w*|ed|ing)"
    r"|[CF] (?:above|below))\b",
    re.IGNORECASE,
)
_READING = re.compile(r"\b(?:to|from|at|above|below|reach\w*) (?:about |around )?$")
# The kinds in which a wrong conversion is common, so that another number may pass for the same amount.
_OFTEN_MISREAD = ("data", "data rate", "temperature", "change of temperature")


class _Quantity(NamedTuple):
    """``amount`` is in its kind's base unit, and the true one may be ``rounding`` away.

    ``bound`` is a word before it such as "over". A compound such as "1 hour 30 minutes" has its first part's ``number``
    and its last part's ``unit``.
    """

    text: str
    start: int
    number: float
    unit: Unit
    amount: float
    rounding: float
    bound: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def in_same_units(premise: str, hypothesis: str) -> str:
    """The hypothesis, where each quantity that equals one of the premise's in another unit takes that one's wording.

    So does a time, a date or a number that is only spelled in another way. Nothing else changes.
    """
    hypothesis = in_same_notation(premise, hypothesis)
    for stated in reversed(_new_quantities(premise, hypothesis)):
        if equal := next((known for known in _quantities(premise) if _are_equal(stated, known)), None):
            hypothesis = hypothesis[: stated.start] + equal.text + hypothesis[stated.end :]
    return hypothesis


def mistakes_a_unit(premise: str, hypothesis: str) -> bool:
    """Whether the hypothesis states a quantity that only looks like one of the premise's, and is another amount.

    >>> mistakes_a_unit("It sends 10 Mb/s.", "It sends 10 MB/s.")
    True
    """
    for stated in _new_quantities(premise, in_same_notation(premise, hypothesis)):
        known = _quantities(premise)
        if any(_are_equal(stated, one) for one in known) or not any(_look_alike(stated, one) for one in known):
            continue
        # The premise may state it in a way that is not read here, such as a range.
        if premise.count(stated.text) <= sum(stated.text in one.text for one in known):
            return True
    return False


def _new_quantities(premise: str, hypothesis: str) -> list[_Quantity]:
    """Those of the hypothesis that the premise does not state in the same unit."""
    stated = _quantities(hypothesis)
    known = {(one.unit, one.number, one.amount) for one in _quantities(premise)} if stated else set()
    return [one for one in stated if (one.unit, one.number, one.amount) not in known]


@functools.lru_cache(maxsize=16)
def _quantities(text: str) -> list[_Quantity]:
    found: list[_Quantity] = []
    for quantity in filter(None, map(_read, _pattern().finditer(text))):
        last = found[-1] if found else None
        is_joined = last and last.unit.kind == quantity.unit.kind and text[last.end : quantity.start] in (" ", " and ")
        if last and is_joined and 0 < quantity.amount < last.unit.size:
            whole, amount = text[last.start : quantity.end], last.amount + quantity.amount
            found[-1] = last._replace(text=whole, amount=amount, unit=quantity.unit, rounding=quantity.rounding)
        else:
            found.append(quantity)
    # "5 ft 10" and "10 °C below zero" go on in a way that is not read.
    return [quantity for quantity in found if not re.match(r" \d| below zero", text[quantity.end : quantity.end + 11])]


def _read(match: re.Match[str]) -> _Quantity | None:
    unit = UNITS[next(place for place in range(len(UNITS)) if match[f"unit{place}"])]
    before, after = match.string[max(0, match.start() - 60) : match.start()], match.string[match.end() :][:20]
    is_article = (match["words"] or "").lower() in ("a", "an")
    if _CONTINUES.search(before) or (is_article and ("second" in match[0] or _RATE.search(before))):
        return None
    if match["digits"]:
        number = float(match["digits"].replace(",", "")) * (-1 if match["minus"] else 1)
        rounding = 0.5 / 10 ** len(match["digits"].partition(".")[2])
    else:
        number, rounding = NUMBER_WORDS[match["words"].lower()], 0.0
    amount = number + (0.5 if match["half"] or match["half_after"] else 0)
    if unit.kind == "temperature" and not _READING.search(before):
        clause = re.split(r"[,;:.]\s| and ", before)[-1] + match[0] + re.split(r"[,;:.]| and ", after)[0]
        unit = unit._replace(kind="change of temperature", zero=0) if _CHANGE.search(clause) else unit
    bound = "".join(_BOUND.findall(before.lower()))
    return _Quantity(
        match[0], match.start(), number, unit, (amount - unit.zero) * unit.size, rounding * unit.size, bound
    )


def _are_equal(first: _Quantity, second: _Quantity) -> bool:
    kind, gap = first.unit.kind, abs(first.amount - second.amount)
    if kind != second.unit.kind or math.isclose(first.amount, second.amount, abs_tol=1e-12):
        return kind == second.unit.kind
    small, large = sorted((first.unit.size, second.unit.size))
    if kind == "data":
        return bool(set(_data_readings(first)) & set(_data_readings(second)))
    if kind == "data rate" or math.isclose(large / small, round(large / small)):
        return False  # From hours to minutes nothing needs rounding, so 59 minutes are not an hour.
    share = gap / max(abs(first.amount), abs(second.amount))
    if kind == "time":  # A month has 30 days or 31, and a year 365 days or 52 weeks.
        return share <= (0.02 if large == YEAR / 12 else 0.005)
    return share <= 0.005 or (gap <= max(first.rounding, second.rounding) and (share <= 0.04 or "temperature" in kind))


def _data_readings(quantity: _Quantity) -> list[float]:
    """A kilobyte is 1,000 bytes to some writers and 1,024 to others. A KiB is always 1,024."""
    power = round(math.log(quantity.unit.size / 8, 1000))
    is_decimal = quantity.unit.size == 8 * 1000**power
    return [quantity.amount, quantity.amount / 1000**power * 1024**power] if is_decimal else [quantity.amount]


def _look_alike(stated: _Quantity, known: _Quantity) -> bool:
    """Whether a model could take the two for one amount. "Over 1 hour" may well follow from "1 hour 30 minutes"."""
    if stated.unit.kind != known.unit.kind or stated.bound not in ("", known.bound):
        return False
    is_part = known.text.startswith(f"{stated.text} ") or stated.text.startswith(f"{known.text} ")
    has_same_digits = stated.number == known.number and stated.text[0].isdigit()
    return is_part or (stated.unit != known.unit and (has_same_digits or stated.unit.kind in _OFTEN_MISREAD))


@functools.cache
def _pattern() -> re.Pattern[str]:
    units = "|".join(f"(?P<unit{place}>{unit.spelling})" for place, unit in enumerate(UNITS))
    return re.compile(rf"{_NUMBER}(?:{units})(?![\w/²³'])(?P<half_after> and a half)?")
