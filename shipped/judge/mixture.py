"""The parts that a pass of a judge's training draws its pairs from."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.training.replay import Pair, families
from shipped.answers import pairs as answers
from shipped.edits.lexicon import GENERAL, OPPOSITE, RIVAL, SYNONYM
from shipped.languages import pairs as languages
from shipped.manuals import pairs as manuals
from shipped.memories import pairs as memories
from shipped.pairs import grounded, neighbours, passages, relations, roles, values, words
from shipped.pairs.public import read_pairs, read_sentences

# The last rows of each public training file are never trained on. They serve to choose settings, and to calibrate.
HELD_OUT = 400
# Neighbouring rows of VitaminC differ by one revision, and teach the most when they are drawn together.
RUN_OF_ROWS = 4


def mixture(data: Path, sizes: Mapping[str, int], seed: int, *, convert_units: bool = True) -> dict[str, list[Pair]]:
    """Up to ``sizes[name]`` pairs of each part, as the judge will see them."""
    parts, as_read = parts_of(data, random.Random(seed)), _as_read if convert_units else list
    return {name: as_read(itertools.islice(parts[name](), size)) for name, size in sizes.items()}


def held_out(data: Path, size: int) -> dict[str, list[Pair]]:
    """Up to ``size`` pairs of each of several kinds, which no judge is trained on."""
    kinds = {
        "mnli": read_pairs(data, "mnli/dev_matched"),
        "vitaminc": read_pairs(data, "vitaminc/train")[-HELD_OUT:],
        "written": [pair for family in families(held_out=True) for pair in family.pairs()],
        "manuals": list(map(Pair._make, manuals.training_pairs(held_out=True))),
        "memories": list(map(Pair._make, memories.training_pairs(held_out=True))),
    }
    return {name: _as_read(random.Random(0).sample(pairs, min(size, len(pairs)))) for name, pairs in kinds.items()}


def _with_conflicts_turned(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """A conflict is reported only if both directions find it."""
    for pair in pairs:
        yield pair
        if pair.label == CONTRADICTION:
            yield Pair(pair.hypothesis, pair.premise, pair.label)


def _as_read(pairs: Iterable[Pair]) -> list[Pair]:
    return [pair._replace(hypothesis=in_same_units(*pair[:2])) for pair in pairs]


def parts_of(data: Path, generator: random.Random) -> dict[str, Callable[[], Iterable[Pair]]]:
    """How to make each part's pairs, in a random order. Nothing is read until a part is asked for."""
    documents = [family for family in families() if family.texts("supported")]
    statements = [family for family in families() if not family.texts("supported")]
    facts = [family for family in statements if not family.texts("different")]
    written = [[family.anchor, *(text for _, text in family.variants)] for family in facts]
    opposites = [Pair(one.anchor, text, CONTRADICTION) for one in facts for text in one.texts("opposite", "implied")]

    public = cache(lambda name: read_pairs(data, f"{name}/train")[:-HELD_OUT])
    sentences = cache(lambda name: read_sentences(data, name))
    swaps = cache(lambda: words.swapped_words(data, 3000, generator))

    def shuffled(pairs: Iterable[Pair]) -> list[Pair]:
        return generator.sample(listed := list(pairs), len(listed))

    def together(groups: Iterable[Sequence[Pair]]) -> Iterator[Pair]:
        return itertools.chain.from_iterable(generator.sample(listed := list(groups), len(listed)))

    def respelled(pairs: Iterable[Pair]) -> Iterator[Pair]:
        return (Pair(*(values.respelled(text, generator) for text in pair[:2]), pair.label) for pair in pairs)

    def either_way(pairs: Iterable[Pair]) -> Iterator[Pair]:
        """For pairs whose label is the same in both directions, unless it is entailment."""
        for pair in pairs:
            turned = pair.label in (NEUTRAL, CONTRADICTION) and generator.random() < 0.5
            yield Pair(pair.hypothesis, pair.premise, pair.label) if turned else pair

    def real() -> list[str]:
        names = ("tatoeba", "genericskb", "wikisplit")
        return [text for name in names for text in generator.sample(sentences(name), 1500)]

    def everything() -> list[str]:
        claims = (pair.hypothesis for name in ("mnli", "vitaminc") for pair in generator.sample(public(name), 5000))
        return [*real(), *real(), *claims, *(generator.choice(group) for group in written)]

    def revisions() -> Iterator[Pair]:
        rows = public("vitaminc")
        return together(rows[start : start + RUN_OF_ROWS] for start in range(0, len(rows), RUN_OF_ROWS))

    return {
        "mnli": lambda: shuffled(public("mnli")),
        "vitaminc": revisions,
        "paws_wiki": lambda: shuffled(public("paws_wiki")),
        "ragtruth, supported": lambda: grounded.ragtruth(data, generator, supported=True),
        "ragtruth, unsupported": lambda: grounded.ragtruth(data, generator, supported=False),
        "expertqa": lambda: grounded.expertqa(data, generator),
        "cg2c": lambda: grounded.short_documents(data, "cg2c/train", 900, generator),
        "infotabs": lambda: grounded.short_documents(data, "infotabs/train", 320, generator),
        "contractnli": lambda: grounded.short_documents(data, "contractnli/train", 400, generator),
        "written statements": lambda: respelled(shuffled(pair for one in statements for pair in one.pairs())),
        "written passages": lambda: respelled(shuffled(pair for one in documents for pair in one.pairs())),
        "manuals": lambda: shuffled(_with_conflicts_turned(map(Pair._make, manuals.training_pairs()))),
        "later manuals": lambda: shuffled(_with_conflicts_turned(map(Pair._make, manuals.later_pairs()))),
        "false candidates": lambda: shuffled(map(Pair._make, manuals.false_candidates())),
        "memories": lambda: map(Pair._make, memories.training_pairs(seed=generator.getrandbits(32))),
        "memory slots": memories.slot_pairs,
        "translated memories": lambda: itertools.chain.from_iterable(languages.training_groups()),
        "translated and unrelated": languages.unrelated,
        "answers": lambda: shuffled(Pair(*pair) for seed in range(2) for pair in answers.training_pairs(seed)),
        "composed passages": lambda: respelled(passages.composed(facts, generator)),
        "misattributed": lambda: together(list(passages.misattributed(one, generator)) for one in documents),
        "spliced real sentences": lambda: passages.spliced(sentences("wikisplit"), generator),
        "swapped roles": lambda: respelled(itertools.chain.from_iterable(roles.swapped_roles(generator))),
        "changed written values": lambda: respelled(
            shuffled(pair for one in facts for pair in values.changed_in_family(one, generator))
        ),
        "changed real sentences": lambda: shuffled(values.changed_in_sentences(sentences("wikisplit"), generator)),
        "written opposites": lambda: respelled(either_way(shuffled(opposites))),
        "listed siblings": lambda: either_way(words.listed_siblings(data, generator)),
        "opposites": lambda: swaps()[OPPOSITE],
        "siblings": lambda: swaps()[RIVAL],
        "synonyms and general words": lambda: shuffled(swaps()[SYNONYM] + swaps()[GENERAL]),
        "infobox facts": lambda: either_way(relations.from_infoboxes(data, generator)),
        "numbered things": lambda: relations.numbered(generator),
        "amounts": lambda: relations.amounts(generator),
        "long lists": lambda: passages.long_lists(everything(), generator),
        "itself": lambda: shuffled(Pair(text, text, ENTAILMENT) for text in everything()),
        "unrelated": lambda: neighbours.unrelated(everything(), 20_000, generator),
        "real neighbours": lambda: either_way(shuffled(neighbours.mined([[one] for one in real()], 0.52, generator))),
    }
