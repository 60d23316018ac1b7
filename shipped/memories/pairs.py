"""Labelled pairs, made from the written memories."""

from __future__ import annotations

import itertools
import random
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL
from sbert_entail.training.replay import Pair

_FOLDER, _FILES = Path(__file__).parent, ("life.txt", "projects.txt", "events.txt")
# The label with the anchor as the premise, and with the anchor as the hypothesis.
KINDS = {
    "same": (ENTAILMENT, ENTAILMENT),
    "less": (ENTAILMENT, NEUTRAL),
    "more": (NEUTRAL, ENTAILMENT),
    "ends": (CONTRADICTION, CONTRADICTION),  # An event after which the anchor no longer holds.
    "value": (CONTRADICTION, CONTRADICTION),  # Another value, where only one can hold.
    "also": (NEUTRAL, NEUTRAL),  # A second hobby, pet or tool.
    "aside": (NEUTRAL, NEUTRAL),  # An outing, a plan, the past, or another thing.
}
_NAMES = ("Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Gus", "Hana", "Ivo", "Jade", "Kofi", "Leila", "Mateo")
_OTHERS = ("Brother", "Coworker", "User's sister", "User's friend", "My neighbour", "The user's cousin", "Roommate")
_FIRST_PERSON = {"is": "am", "has": "have", "isn't": "am not", "hasn't": "haven't", "doesn't": "don't"}
_ONE_HELD_OUT_IN = 20

Family = dict[str, list[str]]


def training_pairs(*, held_out: bool = False, seed: int = 0) -> list[Pair]:
    """The pairs to train on, or those of the few held-out families. They are shuffled, so a slice is a fair sample."""
    generator = random.Random(seed)
    life, projects, events = (_families(name, held_out) for name in _FILES)
    pairs = [pair for family in life + projects + events for pair in _within(family, generator)]
    pairs += [pair for family in life + events for pair in _someone_else(family, generator)]
    pairs += _two_facts(life + projects, generator)
    pairs += _unrelated(life, projects, generator)
    if not held_out:
        pairs += _episodes(generator)
        pairs += _world(generator)
    pairs = list(dict.fromkeys(pairs))
    generator.shuffle(pairs)
    return pairs


def slot_pairs(seed: int = 0) -> list[Pair]:
    """An event ends the states of its own slot and of no other: a move changes the home, but not the job."""
    generator, pairs = random.Random(seed), []
    slots = [[line.split(": ", 1) for line in block] for block in _blocks("slots.txt")]
    for own, other in itertools.product(slots, repeat=2):
        events = [text for kind, text in own if kind == "ends"]
        states = [text for kind, text in other if kind == "state"]
        if own is not slots[0] and own is not other:  # Moves are the most often misread, so only the rest are sampled.
            events = generator.sample(events, min(1, len(events)))
        for event, state in itertools.product(events, states):
            pairs += _both_ways(state, event, KINDS["ends" if own is other else "aside"], generator)
    generator.shuffle(pairs)
    return pairs


def all_families() -> list[Family]:
    """Those that may be trained on."""
    return [family for name in _FILES for family in _families(name, held_out=False)]


def world_names() -> dict[str, list[str]]:
    """Those of each kind of thing, such as ``person``."""
    return tomllib.loads((_FOLDER / "world.toml").read_text("utf-8"))["names"]


def as_memory(line: str) -> str:
    """A written line as it is stored, with no subject."""
    return _with_subject(line, "")


def _blocks(name: str) -> list[list[str]]:
    return [block.splitlines() for block in (_FOLDER / name).read_text("utf-8").strip().split("\n\n")]


def _families(name: str, held_out: bool) -> list[Family]:
    families = []
    for anchor, *lines in _blocks(name):
        family: Family = {"anchor": [anchor], **{kind: [] for kind in KINDS}}
        for kind, _, text in (line.partition(": ") for line in lines):
            family[kind].append(text)
        if (zlib.crc32(anchor.encode()) % _ONE_HELD_OUT_IN == 0) == held_out:
            families.append(family)
    return families


def _within(family: Family, generator: random.Random) -> Iterator[Pair]:
    """Each line with the anchor, each change with a rewording too, and a fuller wording with a change."""
    [anchor] = family["anchor"]
    for kind, labels in KINDS.items():
        for text in family[kind]:
            yield from _both_ways(anchor, text, labels, generator)
            if kind in ("ends", "also", "aside", "more") and family["same"]:
                yield generator.choice(_both_ways(generator.choice(family["same"]), text, labels, generator))
    for fuller, change in itertools.product(family["more"], family["ends"]):
        yield generator.choice(_both_ways(fuller, change, KINDS["ends"], generator))


def _someone_else(family: Family, generator: random.Random) -> Iterator[Pair]:
    """What would change or repeat the anchor does neither when it is about another person."""
    [anchor] = family["anchor"]
    lines = [text for kind in ("ends", "value", "anchor") for text in family[kind] if _lacks_subject(text)]
    if _lacks_subject(anchor):
        name, other_name = generator.sample(_NAMES, 2)
        owner = generator.choice(["", "", "User", name, f"{name}:"])
        other = generator.choice([generator.choice(_OTHERS), other_name, f"{other_name}:"])
        mine, theirs = _with_subject(anchor, owner), _with_subject(generator.choice(lines), other)
        yield Pair(mine, theirs, NEUTRAL)
        yield Pair(theirs, mine, NEUTRAL)


def _two_facts(families: list[Family], generator: random.Random) -> Iterator[Pair]:
    """A line of two facts says each of them, and conflicts with a change to either."""
    for family in families:
        [anchor], changes = family["anchor"], family["ends"] + family["value"]
        if not (family["also"] and changes) or anchor.endswith("."):
            continue
        halves = generator.sample([anchor, generator.choice(family["also"])], 2)
        if _lacks_subject(halves[0]) != _lacks_subject(halves[1]) or "'s " in (halves[0][:3], halves[1][:3]):
            continue
        line = generator.choice([" and ", " and ", ", ", "; "] if _lacks_subject(anchor) else ["; ", ". "]).join(halves)
        yield from _both_ways(line, generator.choice(halves), KINDS["less"], generator)
        yield generator.choice(_both_ways(line, generator.choice(changes), KINDS["ends"], generator))


def _unrelated(life: list[Family], projects: list[Family], generator: random.Random) -> Iterator[Pair]:
    """An event in a project ends nothing in a life, nor the other way round."""
    for families in zip(life, itertools.cycle(generator.sample(projects, len(projects)))):
        stays, changes = generator.sample(families, 2)
        if changes["ends"]:
            event = generator.choice(changes["ends"])
            yield generator.choice(_both_ways(stays["anchor"][0], event, KINDS["aside"], generator))


def _episodes(generator: random.Random) -> Iterator[Pair]:
    for group in _blocks("episodes.txt"):
        for first, second in itertools.combinations(group, 2):
            yield generator.choice(_both_ways(first, second, KINDS["aside"], generator))


def _world(generator: random.Random, rounds: int = 4) -> Iterator[Pair]:
    """Another object conflicts. Another subject, or another relation of the same subject, does not."""
    world = tomllib.loads((_FOLDER / "world.toml").read_text("utf-8"))
    names, relations = world["names"], list(world["relations"].values())
    for relation in relations * rounds:
        subject, other_subject = generator.sample(names[relation["of"]], 2)
        objects = [name for name in names[relation["is"]] if name not in (subject, other_subject)]
        value, other_value = generator.sample(objects, 2)
        wording, rewording = generator.sample(relation["says"], 2)
        changed = NEUTRAL if relation.get("many") else CONTRADICTION
        variants = [
            (wording.format(s=subject, o=other_value), changed),
            generator.choice(
                [
                    (rewording.format(s=subject, o=other_value), changed),
                    (rewording.format(s=subject, o=value), ENTAILMENT),
                ]
            ),
            (wording.format(s=other_subject, o=generator.choice([value, other_value])), NEUTRAL),
        ]
        if siblings := [other for other in relations if other["of"] == relation["of"] and other is not relation]:
            sibling = generator.choice(siblings)
            thing = generator.choice([name for name in names[sibling["is"]] if name not in (subject, value)])
            variants.append((generator.choice(sibling["says"]).format(s=subject, o=thing), NEUTRAL))
        for text, label in variants:
            yield Pair(_capitalised(wording.format(s=subject, o=value)), _capitalised(text), label)


def _both_ways(first: str, second: str, labels: tuple[str, str], generator: random.Random) -> list[Pair]:
    """The two lines as memories of one person, in each order."""
    if _lacks_subject(first) and _lacks_subject(second) and generator.random() < 0.25:
        name = generator.choice(_NAMES)
        subjects = generator.choices([name, f"{name}:"], [3, 1], k=2)
    else:
        subjects = generator.choices(["", "User", "The user", "I"], [6, 2, 1, 1], k=2)
        if generator.random() < 0.6:
            subjects[1] = subjects[0]
    first, second = map(_with_subject, (first, second), subjects)
    style = generator.random()
    if style < 0.12:
        first, second = first.lower(), second.lower()
    elif style < 0.4:
        first, second = first.rstrip(".!") + ".", second.rstrip(".!") + "."
    return [Pair(first, second, labels[0]), Pair(second, first, labels[1])]


def _lacks_subject(line: str) -> bool:
    return line.startswith("'s ") or (line[0].islower() and not re.search(r"\bi\b|^not ", line))


def _with_subject(line: str, subject: str) -> str:
    if not _lacks_subject(line):
        return line
    if subject.endswith(":"):  # As a note about a person is imported.
        return f"{subject} {_with_subject(line, '')}"
    if line.startswith("'s "):
        owner = {"": "", "I": "My"}.get(subject, f"{subject}'s")
        return _capitalised(f"{owner}{line[2:]}".strip())
    if subject == "I":
        verb, _, rest = line.partition(" ")
        # Only a lone verb with a regular ending is put into the first person.
        if re.search(r" and |[,;]", line) or verb.endswith("es") or verb in ("now", "no", "still", "never", "mostly"):
            return _capitalised(line)
        line = f"{_FIRST_PERSON.get(verb, verb if verb == 'was' else verb.removesuffix('s'))} {rest}"
    return _capitalised(f"{subject} {line}".strip())


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
