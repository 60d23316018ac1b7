"""The units that a judge converts between: how each is spelled, and how large it is.

A general library of units would read too much as one: "a" as a year, "in" as an inch, "at" as an atmosphere.
"""

from __future__ import annotations

from typing import NamedTuple


class Unit(NamedTuple):
    """``size`` is in the kind's base unit. ``zero`` is the reading of this unit at the base unit's zero."""

    kind: str
    spelling: str
    size: float
    zero: float = 0.0


# Each spelling is a pattern. Symbols are matched in their own case, and words in any.
_DAY, _MILE = 86_400, 1609.344
YEAR = 365.25 * _DAY
_SIZES = {
    # A spelling comes before any that it begins with: "miles per hour" before "miles".
    "speed": {
        "km/h|kph|(?i:kilomet(?:er|re)s (?:per|an) hour)": 1000 / 3600,
        "mph|(?i:miles (?:per|an) hour)": _MILE / 3600,
        "m/s|(?i:met(?:er|re)s per second)": 1,
    },
    "area": {
        "m²|sq m|(?i:square met(?:er|re)s?)": 1,
        "km²|sq km|(?i:square kilomet(?:er|re)s?)": 1e6,
        "sq ft|(?i:square f(?:oo|ee)t)": 0.3048**2,
        "ha|(?i:hectares?)": 1e4,
        "(?i:acres?)": _MILE**2 / 640,
    },
    "mass": {
        "mcg|[µμ]g|(?i:micrograms?)": 1e-6,
        "mg|(?i:milligrams?)": 1e-3,
        "g|(?i:gram(?:me)?s?)": 1,
        "(?i:kgs?|kilos?|kilogram(?:me)?s?)": 1e3,
        "(?i:tonnes?|metric tons?)": 1e6,
        "oz|(?i:ounces?)": 453.59237 / 16,
        "lbs?|(?i:pounds?)": 453.59237,
    },
    "length": {
        "mm|(?i:millimet(?:er|re)s?)": 1e-3,
        "cm|(?i:centimet(?:er|re)s?)": 1e-2,
        "m|(?i:met(?:er|re)s?)": 1,
        "km|(?i:kilomet(?:er|re)s?)": 1e3,
        r"(?i:inch(?:es)?)|(?:(?<=ft \d )|(?<=ft \d\d ))in": 0.0254,
        "ft|(?i:foot|feet)": 0.3048,
        "yds?|(?i:yards?)": 0.9144,
        "mi|(?i:miles?)": _MILE,
    },
    "volume": {
        "m[lL]|(?i:millilit(?:er|re)s?)": 1e-3,
        "c[lL]|(?i:centilit(?:er|re)s?)": 1e-2,
        "[lL]|(?i:lit(?:er|re)s?)": 1,
        "(?i:gallons?)": 3.785411784,
    },
    "time": {
        "ms|(?i:milliseconds?)": 1e-3,
        r"(?<!\d0)s|(?i:secs?|seconds?)": 1,  # "The 1990s" and "in her 30s" are no seconds.
        "(?i:mins?|minutes?)": 60,
        "h|(?i:hrs?|hours?)": 3600,
        "(?i:days?)": _DAY,
        "(?i:weeks?)": 7 * _DAY,
        "(?i:fortnights?)": 14 * _DAY,
        "(?i:months?)": YEAR / 12,
        "(?i:yrs?|years?)": YEAR,
        "(?i:decades?)": 10 * YEAR,
        "(?i:century|centuries)": 100 * YEAR,
    },
    "power": {"W|(?i:watts?)": 1, "kW|(?i:kilowatts?)": 1e3, "MW|(?i:megawatts?)": 1e6},
    "energy": {"Wh": 1, "kWh": 1e3, "MWh": 1e6},
    "frequency": {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
}
_PREFIXES = [("[kK]", "kilo", "kibi"), ("M", "mega", "mebi"), ("G", "giga", "gibi"), ("T", "tera", "tebi")]


def _data_sizes() -> dict[str, float]:
    """In bits. A small b is a bit and a capital B a byte, and with an i a prefix is a power of 1,024."""
    sizes: dict[str, float] = {"(?i:bits?)": 1, "(?i:bytes?)": 8}
    for power, (letter, decimal, binary) in enumerate(_PREFIXES, 1):
        for symbol, word, size in ((letter, decimal, 1000**power), (f"{letter}i", binary, 1024**power)):
            sizes |= {f"{symbol}b(?:it)?|(?i:{word}bits?)": size, f"{symbol}B|(?i:{word}bytes?)": 8 * size}
    return sizes


UNITS = [
    *(Unit("data rate", f"(?:{spelling})(?:ps|/s| per second)", size) for spelling, size in _data_sizes().items()),
    *(Unit("data", spelling, size) for spelling, size in _data_sizes().items()),
    *(Unit(kind, spelling, size) for kind, sizes in _SIZES.items() for spelling, size in sizes.items()),
    Unit("temperature", "° ?C|(?i:(?:degrees )?(?:celsius|centigrade))|degrees C", 1),
    Unit("temperature", "° ?F|(?i:(?:degrees )?fahrenheit)|degrees F", 5 / 9, zero=32),
]
