"""What the last two passes of the embeddings' training are made of.

Pairs that share a sentence follow each other, so that they land in one batch and the sentence is encoded once.
"""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sbert_entail import Judge
from sbert_entail.core.labels import ADMITS, CONTRADICTION, ENTAILMENT, LABELS
from sbert_entail.training.replay import KINDS, Family, Pair, families
from shipped.edits.write import confirmed, minimal_pairs
from shipped.judge.mixture import HELD_OUT
from shipped.pairs import neighbours, passages, roles, values
from shipped.pairs.public import read_pairs, read_sentences

Group = list[Pair]
Parts = dict[str, list[Pair]]

# How many pairs are taken from each public set. MultiNLI and LingNLI serve for general skill, the rest for facts.
PUBLIC = {"mnli": 60_000, "lingnli": 10_000, "snli": 4000, "vitaminc": 2500, "paws_wiki": 600}
_VARIANTS_IN_A_GROUP = 3
_SURE = 0.8
# The topic pass repeats this share of each part, and adds this many changed values in sentences up to this long.
_REPEATED, _MORE_CHANGED, _LONGEST_CHANGED = 0.55, 14_000, 130


def mixture(data: Path, seed: int) -> Parts:
    """The pairs of each part, under the name that the model's card gives it."""
    generator, judge = random.Random(seed), Judge()
    public = {name: read_pairs(data, f"{name}/train")[:-HELD_OUT] for name in PUBLIC}
    statements = [family for family in families() if not family.texts("supported")]
    facts = [family for family in statements if not family.texts("different")]
    wikipedia = read_sentences(data, "wikisplit")
    everyday = [text for name in ("tatoeba", "genericskb") for text in read_sentences(data, name)]

    def some(groups: Iterable[Group], count: int) -> list[Pair]:
        shuffled = list(groups)
        generator.shuffle(shuffled)
        return list(itertools.islice(itertools.chain.from_iterable(shuffled), count))

    written = (group for family in statements * 2 for group in _written_groups(family, generator))
    swapped = itertools.islice(roles.swapped_roles(generator), 1500)
    changed = (group for family in facts * 4 for group in _changed_group(family, generator))
    entailments = values.changed_in_entailments(public["mnli"] + public["lingnli"] + public["vitaminc"], generator)
    edited = [*values.changed_in_sentences(wikipedia + everyday + _hypotheses(public["mnli"]), generator)]
    edited = _agreed(generator.sample(edited, 7000), judge)
    named = [[text] for family in facts if passages.has_own_subject(text := family.anchor)]
    real = [[text] for text in generator.sample(wikipedia, 1000) + generator.sample(everyday, 3000)]
    to_edit = [text for pair in public["mnli"] + public["snli"] for text in pair[:2]]

    return {
        **{name: some(_by_premise(public[name]), count) for name, count in PUBLIC.items()},
        "written statements (model-labelled)": some(written, 42_000),
        "swapped roles (labelled by rule)": some(swapped, 3000),
        "changed values (labelled by rule)": some(changed, 9000) + some(entailments, 4000),
        "edited sentences (model-labelled: made by rule, checked by the judge)": edited,
        "near neighbours (model-labelled by the judge)": _labelled(
            neighbours.mined(named + real, 0.9, generator), judge
        ),
        "minimal pairs (model-labelled: made by rule, checked by the judge)": [
            Pair(pair.premise, pair.hypothesis, pair.label)
            for pair in confirmed(minimal_pairs(to_edit, 4500, 6500, seed), judge)
        ],
    }


def for_topic_pass(parts: Parts, data: Path) -> Parts:
    generator = random.Random(0)
    sentences = [text for name in ("wikisplit", "tatoeba", "genericskb") for text in read_sentences(data, name)]
    for name in ("mnli", "lingnli", "vitaminc"):
        sentences += _hypotheses(read_pairs(data, f"{name}/train")[:-HELD_OUT])
    short = sorted({text for text in sentences if len(text) <= _LONGEST_CHANGED})
    changed = [pair for pair in values.changed_in_sentences(short, generator) if pair.label == CONTRADICTION]
    generator.shuffle(changed)
    repeated = {name: pairs[: round(_REPEATED * len(pairs))] for name, pairs in parts.items()}
    return repeated | {"changed values in real sentences (labelled by rule)": changed[:_MORE_CHANGED]}


def _hypotheses(pairs: Iterable[Pair]) -> list[str]:
    return [pair.hypothesis for pair in pairs]


def _by_premise(pairs: Iterable[Pair]) -> Iterable[Group]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.premise].append(pair)
    return groups.values()


def _written_groups(family: Family, generator: random.Random) -> Iterator[Group]:
    """A few variants at a time, each against the anchor one way and against a rewording of it the other way.

    Every group holds the anchor, so that two groups of one family are never taken for unrelated.
    """
    variants = generator.sample(family.variants, len(family.variants))
    for start in range(0, len(variants), _VARIANTS_IN_A_GROUP):
        reworded = generator.choice(family.texts("same") or [family.anchor])
        group = [Pair(*generator.sample([family.anchor, reworded], 2), ENTAILMENT)]
        for kind, text in variants[start : start + _VARIANTS_IN_A_GROUP]:
            (first, second), (forward, backward) = generator.sample([family.anchor, reworded], 2), KINDS[kind]
            if text != reworded:
                group += [Pair(first, text, forward)] if forward else []
                group += [Pair(text, second, backward)] if backward else []
        yield group


def _changed_group(family: Family, generator: random.Random) -> Iterator[Group]:
    """Changed values beside the same value in other words, if the family has a value."""
    changed = [pair for _ in range(2) for pair in values.changed_in_family(family, generator)][:3]
    if changed:
        wordings = dict.fromkeys([changed[0].premise, *(pair.premise for pair in changed), *family.texts("same")[:1]])
        same = [Pair(text, family.anchor, ENTAILMENT) for text in wordings]
        yield same + [pair if generator.random() < 0.5 else Pair(pair[1], pair[0], pair.label) for pair in changed]


def _agreed(pairs: Sequence[Pair], judge: Judge) -> list[Pair]:
    """Those whose label admits the judge's."""
    verdicts = judge.predict_proba([pair[:2] for pair in pairs]).argmax(axis=1)
    return [pair for pair, verdict in zip(pairs, verdicts, strict=True) if ADMITS[pair.label][verdict]]


def _labelled(pairs: Sequence[Pair], judge: Judge) -> list[Pair]:
    """The pairs that the judge is sure of, with its labels."""
    answers = judge.predict_proba([pair[:2] for pair in pairs])
    judged = zip(pairs, answers, strict=True)
    return [pair._replace(label=LABELS[answer.argmax()]) for pair, answer in judged if answer.max() >= _SURE]
