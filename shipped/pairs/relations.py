"""Facts with one value. Another value for the same thing is a conflict, and any value for another thing is not."""

from __future__ import annotations

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL
from sbert_entail.training.replay import Pair
from shipped.pairs.public import read_rows

_WORDINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_ONE_VALUE = re.compile(r"[A-Z][\w.'-]*( [\w.'-]+){0,3}")


def from_infoboxes(data: Path, generator: random.Random) -> Iterator[Pair]:
    """Endless pairs of sentences, each of which states one field of a Wikipedia infobox."""
    wordings, facts = _WORDINGS["infoboxes"], defaultdict(list)
    for box in sorted({row["premise"] for row in read_rows(data, "infotabs/train")}):
        fields = dict(line.partition(": ")[::2] for line in box.splitlines())
        for key in sorted(fields.keys() & wordings.keys()):
            value = re.sub(r".*\) ", "", fields[key]) if key in ("Born", "Died") else fields[key]
            if _ONE_VALUE.fullmatch(value := value.partition(",")[0].strip()):
                facts[key].append((fields["title"], value))
    keys = [key for key, known in facts.items() if len({value for _, value in known}) > 3]
    while True:
        key = generator.choice(keys)
        (subject, value), (other_subject, other_value) = generator.sample(facts[key], 2)
        if set(f"{subject} {value}".split()) & set(f"{other_subject} {other_value}".split()):
            continue
        first = generator.choice(wordings[key])
        second = generator.choice([first, generator.choice(wordings[key])])
        other_relation = generator.choice(wordings[generator.choice([other for other in keys if other != key])])
        others = [
            (second.format(subject, other_value), CONTRADICTION),
            (second.format(other_subject, generator.choice([value, other_value, other_value])), NEUTRAL),
            (other_relation.format(value, other_value), NEUTRAL),
            (second.format(subject, value), ENTAILMENT),
        ]
        yield Pair(first.format(subject, value), *generator.choices(others, [10, 9, 2, 2 * (first != second)])[0])


def numbered(generator: random.Random) -> Iterator[Pair]:
    """Endless pairs about things that only a number or a letter tells apart."""
    while True:
        kind = generator.choice(_WORDINGS["numbered"])
        thing, wording = generator.choice(kind["things"].split()), generator.choice(kind["wordings"])
        start, prefix = generator.choice([1, 1, 10, 100, 4000]), generator.choice(["", "", "", "#", "B", "no. "])
        marks = generator.choice([range(start, start + 12)] * 4 + ["ABCDEF"])
        name, other_name = (f"{thing} {prefix * (marks != 'ABCDEF')}{mark}" for mark in generator.sample(marks, 2))
        value, other_value = generator.sample(range(2, generator.choice([12, 60, 400])), 2)
        subject, label = generator.choice([(name, CONTRADICTION), (other_name, NEUTRAL)])
        yield Pair(wording.format(name, value), wording.format(subject, other_value), label)


def amounts(generator: random.Random) -> Iterator[Pair]:
    """Endless pairs that give an amount in two units: another amount, or a bound that the first keeps or breaks."""
    while True:
        kind = generator.choice(_WORDINGS["amounts"])
        wording, (large, small, ratio) = generator.choice(kind["wordings"]), generator.choice(kind["units"])
        count = generator.randint(2, 9)
        other = generator.choice([count, count * ratio * 10, (count + 2) * ratio, count * ratio // 2])
        first, second = f"{count} {large}", f"{other} {small}"
        is_more = count * ratio > other
        if generator.random() < 0.5:
            first, second, is_more = second, first, not is_more
        bound = generator.choice(["", "", "", "more than ", "over ", "less than ", "under "])
        holds = bool(bound) and is_more == (bound in ("more than ", "over "))
        yield Pair(wording.format(first), wording.format(bound + second), ENTAILMENT if holds else CONTRADICTION)
