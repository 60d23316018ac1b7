"""The labelled pairs that the manuals give, as a judge reads them.

A manual's own similar sentences teach what is not a conflict. Alone they would teach that technical text never
conflicts, so conflicts are written against sentences of the same manuals, in the same contexts.
"""

from __future__ import annotations

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL
from sbert_entail.core.texts import in_context
from shipped.manuals.edits import agreeing_edit, conflicting_edits, flags_in
from shipped.manuals.families import Family, read_families
from shipped.manuals.fetch import names
from shipped.manuals.scanned import scanned_pairs
from shipped.manuals.similar import mined_pairs, similar_pairs
from shipped.manuals.statements import Statement, statements

LabelledPair = tuple[str, str, str]
# A kind, and a pair of that kind.
_Example = tuple[str, LabelledPair]
# The most pairs of the kinds that a program can make without end.
_LIMITS = {
    "edited opposite": 180,
    "edited wording": 180,
    "edited flag": 60,
    "similar": 700,
    "neighbouring rows": 350,
    "another setting": 160,
}
_LATER_EDITS = 800
_HELD_OUT = 20  # One family or pair in so many.
_LEANS_ON_HEADING = re.compile(r"(The d|D)efault|This (flag|option|setting)|:type")


def training_pairs(*, held_out: bool = False) -> list[LabelledPair]:
    """Premise, hypothesis and label. A conflict comes in one order only."""
    return [pair for pairs in pairs_by_kind(held_out=held_out).values() for pair in pairs]


def pairs_by_kind(*, held_out: bool = False) -> dict[str, list[LabelledPair]]:
    """The pairs to train on or, with ``held_out``, the twentieth that is kept for choosing settings."""
    generator = random.Random(0)
    groups = [
        list(_written(family, generator)) for file in ("manuals.txt", "own.txt") for family in read_families(file)
    ]
    groups += [[("mined", _harmless(*pair, generator))] for pair in mined_pairs()]
    for manual in names("train"):
        groups += _edited(manual, generator)
        groups += [[("similar", _harmless(*pair, generator))] for pair in similar_pairs(manual)]
        groups += [[("neighbouring rows", _harmless(*pair, generator))] for pair in _neighbouring_rows(manual)]
    generator.shuffle(groups)

    kinds = defaultdict(list)
    for number, group in enumerate(groups):
        if (number % _HELD_OUT == 0) == held_out:
            for kind, pair in group:
                kinds[kind].append(pair)
    share = _HELD_OUT if held_out else 1
    return {kind: pairs[: _LIMITS[kind] // share] if kind in _LIMITS else pairs for kind, pairs in kinds.items()}


def later_pairs() -> list[LabelledPair]:
    """What was written for the small judge's last pass, and edits of its manual pages."""
    generator = random.Random(0)
    examples = [example for family in read_families("later.txt") for example in _written(family, generator)] * 2
    edits = [example for manual in names("later") for group in _edited(manual, generator) for example in group]
    return [pair for _, pair in examples + generator.sample(edits, _LATER_EDITS)]


def false_candidates() -> list[LabelledPair]:
    """The pairs of ``scanned.py``. They keep their contexts, which often are all that tells them apart."""
    generator = random.Random(0)
    pairs = (generator.sample(pair, 2) for pair in scanned_pairs())
    return [(first.with_context, second.with_context, NEUTRAL) for first, second in pairs]


def _written(family: Family, generator: random.Random) -> Iterator[_Example]:
    anchor = family.anchor
    kind = "real sentence" if anchor.page else family.group
    *parents, nearest = anchor.context.split(" > ")
    # A sentence that names no subject needs its heading on the other page too.
    elsewhere = f"{family.heading} > {nearest}" if family.other_subjects else family.heading
    if anchor.context:
        contexts = [(anchor.context, anchor.context), *[(anchor.context, elsewhere)] * 3, ("", "")]
    else:
        contexts = [(family.heading, family.heading), ("", family.heading), *[("", "")] * 3]

    for name, texts, label in [
        ("edit", family.edits, CONTRADICTION),
        ("reworded conflict", family.conflicts, CONTRADICTION),
        ("agreement", family.agreements, ENTAILMENT),
        ("look-alike", family.neutrals, NEUTRAL),
    ]:
        for text in texts:
            first, second = generator.choice(contexts)
            pair = [in_context(anchor.text, first), in_context(text, second)]
            if label != ENTAILMENT:
                generator.shuffle(pair)
            yield f"{kind}: {name}", (*pair, label)
    for heading, edit in itertools.product(family.other_subjects, family.edits):
        yield (
            f"{kind}: another subject",
            (anchor.with_context, in_context(edit, " > ".join([*parents, heading])), NEUTRAL),
        )


def _edited(manual: str, generator: random.Random) -> Iterator[list[_Example]]:
    """Each edit as a conflict and, if only the heading says what it is about, as harmless under a sibling heading."""
    short = [one for one in statements(manual) if len(one.text) <= 140]
    flags = flags_in([one.text for one in short])
    leaning = [one for one in short if _LEANS_ON_HEADING.match(one.text) and " " not in _nearest_heading(one)]
    defaults = Counter(one.context for one in short if one.text.startswith("Default"))
    for statement in short:
        if defaults[statement.context] > 1:  # Its context does not say which setting it is about.
            continue
        if reworded := agreeing_edit(statement.text):
            pair = statement.with_context, in_context(reworded, _nearest_heading(statement)), ENTAILMENT
            yield [("edited wording", pair)]
        for kind, edit in conflicting_edits(statement.text, flags, generator).items():
            contexts = [statement.context, _nearest_heading(statement), statement.context]
            group = [
                (
                    f"edited {kind}",
                    (statement.with_context, in_context(edit, generator.choice(contexts)), CONTRADICTION),
                )
            ]
            siblings = [
                one.context for one in leaning if one.page == statement.page and one.context != statement.context
            ]
            if statement in leaning and siblings:
                other = in_context(edit, generator.choice(siblings))
                group.append(("another setting", (statement.with_context, other, NEUTRAL)))
            yield group


def _nearest_heading(statement: Statement) -> str:
    return statement.context.rpartition(" > ")[2]


def _neighbouring_rows(manual: str) -> Iterator[tuple[Statement, Statement]]:
    for first, second in itertools.pairwise(statements(manual)):
        is_one_list = first.kind == second.kind != "paragraph" and first.context == second.context
        if is_one_list and first.text != second.text and len(first.text + second.text) < 260:
            yield first, second


def _harmless(first: Statement, second: Statement, generator: random.Random) -> LabelledPair:
    """Sometimes without contexts, unless the two are so alike that only their contexts tell them apart."""
    first, second = generator.sample([first, second], 2)
    words, other_words = (set(one.text.lower().split()) for one in (first, second))
    if len(words & other_words) < 0.3 * len(words | other_words) and generator.random() < 0.35:
        return first.text, second.text, NEUTRAL
    return first.with_context, second.with_context, NEUTRAL
