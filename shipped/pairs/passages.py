"""Premises of several sentences and claims of two parts, composed from the written families."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL, NOT_ENTAILMENT
from sbert_entail.training.replay import Family, Pair

CONFLICTS = ("value", "negation", "opposite", "reversed")
_LOOK_ALIKES = ("subject", "condition", "aspect", "also")
# Two statements about "the user" or "us" may be about one thing, though they come from different families.
_SHARED_SUBJECT = re.compile(r"\b(user|i|my|me|we|our|us)\b", re.IGNORECASE)
# A name, with the words of a longer name, or a number.
_ENTITY = re.compile(r"(?<=[a-z,] )(?:(?P<name>[A-Z][a-z]+(?: [A-Z][a-z]+)*)|\d+(?:[.,:]\d+)*)\b")
_SUBJECT_AND_VERB = re.compile(
    r"(?P<subject>[A-Z]\w*(?: \w+){0,4}?) (?P<verb>was|were|is|are|has|had|will|became) (?P<predicate>.{25,})\."
)
_VAGUE_SUBJECT = re.compile(r"\b(he|she|it|they|this|these|there|that|who|which|in|when|after|also)\b", re.IGNORECASE)
_COMMON_START = re.compile(r"(The|A|An|Our|My|We|Every|All|No|Each|There|In|On|At|It|Only)\b")


def has_own_subject(text: str) -> bool:
    """Whether a statement is a full sentence that names what it is about."""
    return text.endswith(".") and not _SHARED_SUBJECT.search(text) and not re.match(r"\w+s ", text)


def composed(families: Sequence[Family], generator: random.Random) -> Iterator[Pair]:
    """Endless pairs whose premise hides its evidence among look-alikes and other facts."""
    usable = [
        family
        for family in families
        if family.anchor.endswith(".")
        and family.texts("same")
        and family.texts(*CONFLICTS)
        and family.texts(*_LOOK_ALIKES)
    ]
    others = [family for family in usable if has_own_subject(family.anchor)]
    while True:
        family, (second, *fillers) = generator.choice(usable), generator.sample(others, 4)
        if family is second or family in fillers:
            continue
        evidence, reworded = generator.sample([family.anchor, *family.texts("same")], 2)
        look_alikes = family.texts(*_LOOK_ALIKES)
        absent = look_alikes.pop(generator.randrange(len(look_alikes)))
        sentences = [evidence, *look_alikes[: generator.randint(0, 2)], *(other.anchor for other in fillers)]
        sentences = sentences[: generator.choice([1, 2, 2, 3, 3, 4, 5])]

        label = generator.choice([ENTAILMENT, NEUTRAL, CONTRADICTION])
        claims = {
            ENTAILMENT: generator.choice([reworded, reworded, evidence, *family.texts("follows")]),
            NEUTRAL: absent,
            CONTRADICTION: generator.choice(family.texts(*CONFLICTS)),
        }
        claim = claims[label]
        if len(sentences) == 1 or generator.random() < 0.35:  # A claim of two parts, of which the other is supported.
            if label == NEUTRAL:
                support = claims[ENTAILMENT]
            elif len(sentences) > 1 and sentences[1] in look_alikes:
                support = sentences[1]
            else:
                sentences.append(second.anchor)
                support = generator.choice(second.texts("same", "follows"))
            claim = _joined(*generator.sample([claim, support], 2), generator)
        generator.shuffle(sentences)
        yield Pair(" ".join(sentence.removesuffix(".") + "." for sentence in sentences), claim, label)


def misattributed(family: Family, generator: random.Random) -> Iterator[Pair]:
    """A claim that a written passage supports, and the same claim with another of the passage's names or numbers.

    Every word of the second is in the passage, as in a summary that mixes up two of its sentences.
    """
    sentences = re.split(r"(?<=[a-z]{3}\.) (?=[A-Z])", family.anchor)
    claims = [*family.texts("supported"), *sentences]
    for claim in generator.sample(claims, len(claims)):
        swaps = [
            (entity, other[0])
            for entity in _ENTITY.finditer(claim)
            for other in _ENTITY.finditer(family.anchor)
            if bool(entity["name"]) == bool(other["name"])
            and entity[0] in family.anchor
            and not any(word in claim for word in other[0].split())
            and not any(entity[0] in sentence and other[0] in sentence for sentence in sentences)
        ]
        if swaps:
            entity, other = generator.choice(swaps)
            yield Pair(family.anchor, claim, ENTAILMENT)
            yield Pair(family.anchor, claim[: entity.start()] + other + claim[entity.end() :], NOT_ENTAILMENT)
            return


def fused(pairs: Sequence[Pair], generator: random.Random) -> Iterator[Pair]:
    """Endless pairs that join two real ones. One is an entailment, so the other decides the label."""
    whole = [pair for pair in pairs if all(text.endswith(".") and text[0].isupper() for text in pair[:2])]
    entailments = [pair for pair in whole if pair.label == ENTAILMENT]
    while True:
        deciding, distractor = generator.sample(whole, 2)
        both = generator.sample([deciding, generator.choice(entailments)], 2)
        premises = [pair.premise for pair in both] + [distractor.premise] * (generator.random() < 0.5)
        generator.shuffle(premises)
        yield Pair(" ".join(premises), _joined(both[0].hypothesis, both[1].hypothesis, generator), deciding.label)


def spliced(sentences: Sequence[str], generator: random.Random) -> Iterator[Pair]:
    """Endless passages of real sentences, against one of them or against one's subject with another's predicate."""
    by_verb = defaultdict(list)
    for sentence in sentences:
        if (parts := _SUBJECT_AND_VERB.fullmatch(sentence)) and not _VAGUE_SUBJECT.search(parts["subject"]):
            by_verb[parts["verb"]].append(parts)
    alike = [group for group in by_verb.values() if len(group) > 3]
    while True:
        (group,) = generator.choices(alike, list(map(len, alike)))
        chosen = generator.sample(group, generator.randint(2, 3))
        source, label = generator.choice([(chosen[0], ENTAILMENT), (chosen[1], NOT_ENTAILMENT)])
        predicate = source["predicate"]
        if generator.random() < 0.5:  # As a summary would, drop a last clause.
            predicate = re.split(r", (?:and|but|which|where) ", predicate)[0]
        claim = f"{chosen[0]['subject']} {source['verb']} {predicate}."
        yield Pair(" ".join(parts[0] for parts in generator.sample(chosen, len(chosen))), claim, label)


def long_lists(sentences: Sequence[str], generator: random.Random) -> Iterator[Pair]:
    """Endless long passages of unrelated sentences, against one of them or, more often, one that they lack."""
    while True:
        absent, *present = generator.sample(sentences, generator.randint(8, 22))
        claim, label = generator.choice([(absent, NEUTRAL), (absent, NEUTRAL), (generator.choice(present), ENTAILMENT)])
        yield Pair(" ".join(present), claim, label)


def _joined(first: str, second: str, generator: random.Random) -> str:
    if _COMMON_START.match(second):
        second = second[0].lower() + second[1:]
    return first.removesuffix(".") + generator.choice([", and ", " and ", ", while ", "; "]) + second
