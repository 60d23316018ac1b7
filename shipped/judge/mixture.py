"""What one pass of the judge's training is made of."""

from __future__ import annotations

import itertools
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from sbert_entail.core.labels import ENTAILMENT
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.training.replay import Family, Pair
from shipped.pairs import neighbours, passages, roles, values
from shipped.pairs.public import read_pairs, read_sentences

PUBLIC = ("mnli", "lingnli", "vitaminc", "paws_wiki", "fm2")
# The last rows of each public training file are never trained on. They serve to choose settings, and to calibrate.
HELD_OUT = 400
# Neighbouring rows of VitaminC differ by one revision, and teach the most when they are drawn together.
_RUN_OF_ROWS = 4


def mixture(data: Path, families: Sequence[Family], sizes: Mapping[str, int], seed: int) -> dict[str, list[Pair]]:
    """Up to ``sizes[name]`` pairs of each part, as the judge will see them."""
    generator = random.Random(seed)
    public = {name: read_pairs(data, f"{name}/train")[:-HELD_OUT] for name in PUBLIC}
    sentences = {name: read_sentences(data, name) for name in ("tatoeba", "genericskb", "wikisplit")}
    documents = [family for family in families if family.texts("supported")]
    statements = [family for family in families if not family.texts("supported")]
    facts = [family for family in statements if not family.texts("different")]

    written = [[family.anchor, *(text for _, text in family.variants)] for family in facts]
    named = [group for group in written if all(map(passages.has_own_subject, group))]
    personal = [group for group in written if group not in named]
    real = [[text] for texts in sentences.values() for text in generator.sample(texts, 1500)]
    everything = [text for group in written + real for text in group]
    everything += [text for pair in generator.sample(public["mnli"], 4000) for text in pair[:2] if len(text) < 130]
    real_edits = values.changed_in_entailments(public["mnli"] + public["vitaminc"] + public["paws_wiki"], generator)

    groups: dict[str, list[list[Pair]]] = {
        **{name: _runs(pairs, _RUN_OF_ROWS if name == "vitaminc" else 1) for name, pairs in public.items()},
        "changed real entailments": list(real_edits),
    }
    single = {
        "written statements": [pair for family in statements for pair in family.pairs()],
        "written passages": [pair for family in documents for pair in family.pairs()],
        "composed passages": list(itertools.islice(passages.composed(facts, generator), sizes["composed passages"])),
        "changed written values": [
            pair for family in facts * 3 for pair in values.changed_in_family(family, generator)
        ],
        "changed real sentences": list(values.changed_in_sentences(sentences["wikisplit"], generator)),
        "itself": [Pair(text, text, ENTAILMENT) for text in everything],
        "named neighbours": neighbours.mined([generator.sample(group, 3) for group in named], 0.62, generator),
        "personal neighbours": neighbours.mined([generator.sample(group, 3) for group in personal], 0.47, generator),
        "real neighbours": neighbours.mined(real, 0.52, generator),
        "unrelated": neighbours.unrelated(everything, sizes["unrelated"], generator),
    }
    groups["misattributed"] = [list(passages.misattributed(family, random.Random(seed))) for family in documents]
    groups["swapped roles"] = list(itertools.islice(roles.swapped_roles(generator), sizes.get("swapped roles", 0)))
    single["written entailments"] = [pair for pair in single["written statements"] if pair.label == ENTAILMENT]
    joined = passages.fused(public["mnli"] + public["vitaminc"], generator)
    single["fused real pairs"] = list(itertools.islice(joined, sizes.get("fused real pairs", 0)))
    splices = passages.spliced(sentences["wikisplit"], generator)
    single["spliced real sentences"] = list(itertools.islice(splices, sizes.get("spliced real sentences", 0)))
    claims = sorted({pair.hypothesis for name in ("mnli", "fm2", "paws_wiki") for pair in public[name]})
    single["unrelated claims"] = neighbours.unrelated(claims, sizes.get("unrelated claims", 0), generator)
    reworded = [family for family in statements if family.topic == "reworded-conflicts"]
    single["reworded conflicts"] = [pair for family in reworded for pair in family.pairs()]
    groups |= {name: _runs(pairs, 1) for name, pairs in single.items()}

    parts = {}
    for name, size in sizes.items():
        generator.shuffle(groups[name])
        pairs = list(itertools.islice(itertools.chain.from_iterable(groups[name]), size))
        if name not in PUBLIC:
            pairs = [Pair(*(values.respelled(text, generator) for text in pair[:2]), pair.label) for pair in pairs]
        parts[name] = [pair._replace(hypothesis=in_same_units(*pair[:2])) for pair in pairs]
    return parts


def _runs(pairs: Sequence[Pair], length: int) -> list[list[Pair]]:
    return [list(pairs[start : start + length]) for start in range(0, len(pairs), length)]
