"""Real sentences with one word swapped for its opposite, its sibling, its synonym or a more general word."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sbert_entail.core.labels import CONTRADICTION
from sbert_entail.training.replay import Pair
from shipped.edits import edits
from shipped.edits.families import vocabulary
from shipped.edits.lexicon import RIVAL, Lexicon
from shipped.edits.swaps import make_swaps
from shipped.pairs.public import read_rows, read_sentences

_SENTENCES = 25_000
# What is said of a brother does not conflict with what is said of a sister.
_PEOPLE = re.compile(r"((wo)?m[ae]n|boy|girl|mother|father|son|daughter|brother|sister|husband|wife|king|queen)s?")


def swapped_words(data: Path, count: int, generator: random.Random, *, held_out: bool = False) -> dict[str, list[Pair]]:
    """Pairs by the kind of swap, from ``count`` captions and as many everyday sentences.

    Siblings are swapped only in captions. One scene shows a dog or a cat, while a person may own both.
    """
    captions = _captions(data, held_out)
    kinds: dict[str, list[Pair]] = {}
    for sentences in (captions, read_sentences(data, "tatoeba")):
        lexicon = Lexicon(vocabulary(sentences), held_out=held_out)
        chosen = generator.sample(sentences, min(_SENTENCES, len(sentences)))
        for family in make_swaps(chosen, lexicon, count, generator.getrandbits(32)):
            for swap in family:
                pair = Pair(swap.premise, swap.hypothesis, swap.label)
                if (sentences is captions or swap.kind != RIVAL) and not _changes_subject(pair):
                    kinds.setdefault(swap.kind, []).append(pair)
    return {kind: generator.sample(pairs, len(pairs)) for kind, pairs in kinds.items()}


def listed_siblings(data: Path, generator: random.Random, *, held_out: bool = False) -> Iterator[Pair]:
    """Endless captions with another colour, number, country, room and so on. Each of our lists gets an equal turn."""
    captions, places = _captions(data, held_out), defaultdict(list)
    for caption in captions:
        if edits.is_plain(caption, 20):
            for word in edits.WORD.finditer(caption, 1):
                places[word[0]].append(word)
    lists = [words for words, _ in Lexicon(vocabulary(captions), held_out=held_out).kinds]
    found = [(words, where) for words in lists if len(where := [one for word in words for one in places[word]]) >= 10]
    # A list whose words are seldom in a caption gets fewer turns, or the same few captions would return.
    turns = [min(len(where), 100) for _, where in found]
    while True:
        words, where = generator.choices(found, turns)[0]
        word, other = generator.choice(where), generator.choice(words)
        if other not in word.string:
            yield Pair(word.string, edits.replace(word.string, word, other), CONTRADICTION)


def _captions(data: Path, held_out: bool) -> list[str]:
    return sorted({row["premise"] for row in read_rows(data, "snli/dev" if held_out else "snli/train")})


def _changes_subject(pair: Pair) -> bool:
    first, second = (re.findall(r"\w+", text.lower()) for text in pair[:2])
    return first[:2] != second[:2] or any(map(_PEOPLE.fullmatch, set(first) ^ set(second)))
