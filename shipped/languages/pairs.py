"""Labelled pairs from the translated memories: within one language, and between it and English."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

from sbert_entail.training.replay import Pair
from shipped.memories.pairs import KINDS, Family, all_families, as_memory

FOLDER = Path(__file__).parent
# The share of lines that are also paired with a line in English.
_ACROSS_LANGUAGES = 0.35


def translated_families() -> Iterator[tuple[str, Family, Family]]:
    """Each family's language, its English lines and their translations."""
    english = {family["anchor"][0]: family for family in all_families()}
    for file in sorted(FOLDER.glob("??.txt")):
        for first, *lines in map(str.splitlines, file.read_text("utf-8").strip().split("\n\n")):
            anchor, translation = first.split(" => ")
            family: Family = {"anchor": [translation], **{kind: [] for kind in KINDS}}
            for kind, text in (line.split(": ", 1) for line in lines):
                family[kind].append(text)
            yield file.stem, english[anchor], family


def training_groups(seed: int = 0) -> list[list[Pair]]:
    """The pairs of each family, in a random order of families."""
    generator = random.Random(seed)
    groups = [list(_pairs(english, own, generator)) for _, english, own in translated_families()]
    return generator.sample(groups, len(groups))


def texts() -> list[str]:
    memories = [text for *_, own in translated_families() for lines in own.values() for text in lines]
    return memories + [text for _, text in answer_sentences()]


def answer_sentences() -> list[tuple[str, str]]:
    """The class and the text of each."""
    lines = [line for file in sorted(FOLDER.glob("*-answers.txt")) for line in file.read_text("utf-8").splitlines()]
    return [(label, text) for label, _, text in (line.partition(": ") for line in lines) if text]


def _pairs(english: Family, own: Family, generator: random.Random) -> Iterator[Pair]:
    [anchor], english_anchor = own["anchor"], as_memory(english["anchor"][0])
    yield generator.choice(_both_ways(anchor, english_anchor, "same"))
    for kind in KINDS:
        for text in own[kind]:
            yield from _both_ways(anchor, text, kind)
            if own["same"] and kind != "same":
                yield generator.choice(_both_ways(generator.choice(own["same"]), text, kind))
            if generator.random() < _ACROSS_LANGUAGES:
                across = [(english_anchor, text), (anchor, as_memory(generator.choice(english[kind] or [text])))]
                yield generator.choice(_both_ways(*generator.choice(across), kind))


def _both_ways(anchor: str, text: str, kind: str) -> list[Pair]:
    return [Pair(anchor, text, KINDS[kind][0]), Pair(text, anchor, KINDS[kind][1])]


def unrelated(seed: int = 0) -> list[Pair]:
    """What does not bear on one family's anchor hardly ever bears on that of the next in its language."""
    generator, families = random.Random(seed), list(translated_families())
    pairs = [
        generator.choice(_both_ways(first["anchor"][0], text, "aside"))
        for (language, _, first), (other, _, second) in itertools.pairwise(families)
        for text in second["aside"] * (language == other)
    ]
    return generator.sample(pairs, len(pairs))
