"""Families of minimal pairs. A family's pairs share their sentences, so each costs little to encode."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL
from shipped.edits import edits
from shipped.edits.lexicon import GENERAL, OPPOSITE, RIVAL, SYNONYM, Lexicon

NEGATION, DOUBLE_NEGATION, NEGATED_OPPOSITE, DROPPED = "negation", "double negation", "negated antonym", "dropped"

_LEAST_COUNT = 2
# Of every ten families, so many edit a sentence of the data, and so many fill a frame with an adjective.
_FROM_SENTENCES, _FROM_FRAMES = 6, 3


@dataclass(frozen=True)
class MinimalPair:
    """``rests_on`` is the pair whose label the rule cannot be sure of, since a word may have another sense there."""

    premise: str
    hypothesis: str
    label: str
    kind: str
    rests_on: tuple[str, str, str] | None = None


def vocabulary(sentences: Sequence[str]) -> set[str]:
    counts = Counter(word for sentence in sentences for word in edits.WORD.findall(sentence))
    return {word for word, count in counts.items() if count >= _LEAST_COUNT}


def make_families(sentences: Sequence[str], lexicon: Lexicon, count: int, seed: int) -> list[list[MinimalPair]]:
    """Up to ``count`` families, from the plain ones among ``sentences`` and from our templates."""
    generator = random.Random(seed)
    plain = [sentence for sentence in dict.fromkeys(sentences) if edits.is_plain(sentence)]
    generator.shuffle(plain)
    used: Counter[str] = Counter()
    edited = filter(None, (list(_of_sentence(sentence, lexicon, used, generator)) for sentence in plain))
    families = []
    for number in range(count):
        if number % 10 < _FROM_SENTENCES:
            families.append(next(edited, []))
        elif number % 10 < _FROM_SENTENCES + _FROM_FRAMES:
            families.append(list(_of_adjective(lexicon, generator)) if lexicon.adjectives else [])
        elif lexicon.switches and generator.random() < 0.2:
            families.append(list(_of_switch(lexicon, generator)))
        else:
            families.append(list(_of_kind(lexicon, generator)))
    return [family for family in families if family]


def _either_way(pair: MinimalPair, generator: random.Random) -> MinimalPair:
    premise, hypothesis = generator.sample((pair.premise, pair.hypothesis), 2)
    return MinimalPair(premise, hypothesis, pair.label, pair.kind, pair.rests_on)


def swap_pairs(sentence: str, edited: str, relation: str, generator: random.Random) -> Iterator[MinimalPair]:
    label = CONTRADICTION if relation in (OPPOSITE, RIVAL) else ENTAILMENT
    pair = MinimalPair(sentence, edited, label, relation, (sentence, edited, label))
    if relation in (GENERAL, DROPPED):
        yield pair
        yield MinimalPair(edited, sentence, NEUTRAL, relation, pair.rests_on)
    else:
        yield _either_way(pair, generator)


def _of_sentence(
    sentence: str, lexicon: Lexicon, used: Counter[str], generator: random.Random
) -> Iterator[MinimalPair]:
    def swapped(relation: str) -> str | None:
        """The least used word is edited, so that rare words are covered too."""
        words = [(word, edits.spelling(word, lexicon, relation)) for word in edits.WORD.finditer(sentence)]
        words = [(word, key) for word, key in words if lexicon.related(key, relation)]
        if not words:
            return None
        word, key = min(words, key=lambda found: used[found[1] + relation])
        used[key + relation] += 1
        return edits.replace(sentence, word, generator.choice(lexicon.related(key, relation)))

    def first(*relations: str) -> tuple[str, str] | None:
        for relation in generator.sample(relations, len(relations)):
            if (
                edited := edits.drop_modifier(sentence, lexicon, generator)
                if relation == DROPPED
                else swapped(relation)
            ):
                return edited, relation
        return None

    conflict = first(OPPOSITE, RIVAL)
    if conflict is None:
        return
    yield from swap_pairs(sentence, *conflict, generator)
    if control := first(SYNONYM, GENERAL, DROPPED):
        yield from swap_pairs(sentence, *control, generator)
    negated, chance = edits.negate(sentence, generator), generator.random()
    if negated and chance < 0.3:
        yield _either_way(MinimalPair(sentence, negated, CONTRADICTION, NEGATION), generator)
        if chance < 0.1:
            yield _either_way(
                MinimalPair(sentence, edits.deny(negated, generator), ENTAILMENT, DOUBLE_NEGATION), generator
            )
        elif chance < 0.2:
            yield _either_way(
                MinimalPair(sentence, edits.deny(sentence, generator), CONTRADICTION, NEGATION), generator
            )


def _square(say: Callable[..., str], word: str, opposite: str, generator: random.Random) -> Iterator[MinimalPair]:
    """A word, its opposite, and the negation of each. "Not cold" is taken in its everyday sense, as "hot"."""
    this, that, not_this, not_that = say(word), say(opposite), say(word, generator), say(opposite, generator)
    opposed = (this, that, CONTRADICTION)
    for pair in (
        MinimalPair(this, that, CONTRADICTION, OPPOSITE, opposed),
        MinimalPair(this, not_this, CONTRADICTION, NEGATION),
        MinimalPair(this, not_that, ENTAILMENT, NEGATED_OPPOSITE, opposed),
        MinimalPair(that, not_this, ENTAILMENT, NEGATED_OPPOSITE, opposed),
        MinimalPair(not_this, not_that, CONTRADICTION, NEGATED_OPPOSITE, opposed),
    ):
        yield _either_way(pair, generator)


def _of_adjective(lexicon: Lexicon, generator: random.Random) -> Iterator[MinimalPair]:
    frame, word = generator.choice(lexicon.frames), generator.choice(lexicon.adjectives)
    opposite = generator.choice(lexicon.related(word, OPPOSITE))
    yield from _square(lambda *said: edits.fill(frame, *said), word, opposite, generator)
    if synonyms := lexicon.related(word, SYNONYM):
        yield from swap_pairs(
            edits.fill(frame, word), edits.fill(frame, generator.choice(synonyms)), SYNONYM, generator
        )


def _of_switch(lexicon: Lexicon, generator: random.Random) -> Iterator[MinimalPair]:
    things, states = generator.choice(lexicon.switches)
    frame = f"{generator.choice(things)} {generator.choice(('is', 'was'))} ~{{}}."
    these, those = generator.sample(states, 2)
    word, *synonyms = generator.sample(these, len(these))
    yield from _square(lambda *said: edits.fill(frame, *said), word, generator.choice(those), generator)
    for synonym in synonyms[:1]:
        yield from swap_pairs(edits.fill(frame, word), edits.fill(frame, synonym), SYNONYM, generator)


def _of_kind(lexicon: Lexicon, generator: random.Random) -> Iterator[MinimalPair]:
    words, templates = generator.choice(lexicon.kinds)
    template, (word, rival) = generator.choice(templates), generator.sample(words, 2)
    sentence = edits.fill(template, word)
    yield _either_way(MinimalPair(sentence, edits.fill(template, rival), CONTRADICTION, RIVAL), generator)
    if general := lexicon.related(word, GENERAL):
        yield from swap_pairs(sentence, edits.fill(template, generator.choice(general)), GENERAL, generator)
    if generator.random() < 0.3:
        yield _either_way(
            MinimalPair(sentence, edits.fill(template, word, generator), CONTRADICTION, NEGATION), generator
        )
