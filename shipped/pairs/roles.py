"""Pairs in which only the order of two names decides the label. The relations are in ``roles.toml``."""

from __future__ import annotations

import random
import tomllib
from collections.abc import Iterator
from pathlib import Path

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL
from sbert_entail.training.replay import Pair

_OF_THE_REVERSE = {"exclusive": CONTRADICTION, "open": NEUTRAL, "mutual": ENTAILMENT}


def swapped_roles(generator: random.Random) -> Iterator[list[Pair]]:
    """Endless groups of two pairs: a relation against another wording of it, and against its reverse."""
    groups = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    relations = [
        (group["names"].split(), relation.split(" | "), label)
        for group in groups.values()
        for kind, label in _OF_THE_REVERSE.items()
        for relation in group[kind]
    ]
    while True:
        names, wordings, label = generator.choice(relations)
        first, second = generator.sample(names, 2)
        wording, other = generator.sample(wordings, 2)
        premise = _filled(wording, first, second)
        yield [
            Pair(premise, _filled(other, first, second), ENTAILMENT),
            Pair(premise, _filled(generator.choice([wording, other]), second, first), label),
        ]


def _filled(wording: str, first: str, second: str) -> str:
    names = {"A": first, "A's": f"{first}'s", "B": second, "B's": f"{second}'s"}
    text = " ".join(names.get(word, word) for word in wording.split()).replace("_", " ")
    return f"{text[0].upper()}{text[1:]}."
