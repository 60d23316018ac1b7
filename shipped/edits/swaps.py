"""Word swaps that cover the lexicon. A word is drawn first and then a sentence for it, so rare words get their turn."""

from __future__ import annotations

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from shipped.edits import edits
from shipped.edits.families import MinimalPair, swap_pairs, vocabulary
from shipped.edits.lexicon import GENERAL, OPPOSITE, RIVAL, SYNONYM, Lexicon

_LONGEST = 18
# A word is drawn by the square root of its count, up to this count.
_COMMON = 100
_ENDINGS = ("s", "ed", "ing")


def make_swaps(sentences: Sequence[str], lexicon: Lexicon, count: int, seed: int) -> list[list[MinimalPair]]:
    """Up to ``count`` families, each of a sentence, up to two swaps that conflict with it and one that does not."""
    generator, forms = random.Random(seed), _Forms(lexicon, vocabulary(sentences))
    places: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    for sentence in dict.fromkeys(sentences):
        if edits.is_plain(sentence, _LONGEST):
            for word in edits.WORD.finditer(sentence):
                if forms.conflicting(word):
                    places[word[0].lower()].append(word)
    drawn = [
        (generator.expovariate(min(len(found), _COMMON) ** 0.5 / len(found)), word)
        for found in places.values()
        for word in found
    ]
    by_sentence: dict[str, re.Match[str]] = {}
    for _, word in sorted(drawn, key=lambda draw: draw[0]):
        by_sentence.setdefault(word.string, word)
    return [list(_family(word, forms, generator)) for word in itertools.islice(by_sentence.values(), count)]


def _family(word: re.Match[str], forms: _Forms, generator: random.Random) -> Iterator[MinimalPair]:
    sentence, others = word.string, [other for other in edits.WORD.finditer(word.string) if other[0] != word[0]]
    generator.shuffle(others)
    conflicts = [(word, *swap) for swap in forms.conflicting(word)]
    conflicts = generator.sample(conflicts, min(2, len(conflicts)))
    conflicts += [(other, *generator.choice(swaps)) for other in others if (swaps := forms.conflicting(other))]
    controls = [
        (place, relation, generator.choice(words))
        for place in (word, *others)
        for relation in (SYNONYM, GENERAL)
        if (words := forms.related(place, relation))
    ]
    for place, relation, other in conflicts[:2] + controls[:1]:
        yield from swap_pairs(sentence, edits.replace(sentence, place, other), relation, generator)


class _Forms:
    """The lexicon, with regular endings: "increased" is opposed to "decreased" if both words are ``known``."""

    def __init__(self, lexicon: Lexicon, known: Container[str]) -> None:
        self._lexicon, self._known = lexicon, known
        self._found: dict[tuple[str, str], list[str]] = {}

    def conflicting(self, word: re.Match[str]) -> list[tuple[str, str]]:
        """Opposites if there are any, since a word has few of them and many rivals."""
        relation = OPPOSITE if self.related(word, OPPOSITE) else RIVAL
        return [(relation, other) for other in self.related(word, relation)]

    def related(self, word: re.Match[str], relation: str) -> list[str]:
        key = edits.spelling(word, self._lexicon, relation), relation
        if key not in self._found:
            self._found[key] = self._lexicon.related(*key) or self._inflected(*key)
        return self._found[key]

    def _inflected(self, word: str, relation: str) -> list[str]:
        forms = (
            _with_ending(other, ending)
            for ending in (_ENDINGS if relation == OPPOSITE else _ENDINGS[:1])  # Only opposites include verbs.
            for stem in (word.removesuffix(ending), word.removesuffix(ending) + "e")
            if _with_ending(stem, ending) == word and self._lexicon.has(word)
            for other in self._lexicon.related(stem, relation)
        )
        return [form for form in forms if form in self._known and self._lexicon.has(form)]


def _with_ending(stem: str, ending: str) -> str:
    return (stem if ending == "s" else stem.removesuffix("e")) + ending
