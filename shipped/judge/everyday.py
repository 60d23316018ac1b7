"""The small judge's first three passes, on everyday statements. The package's own trainer runs them."""

from __future__ import annotations

import itertools
import json
import random
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder
from torch import Tensor

from sbert_entail.core.files import atomic_file
from sbert_entail.core.labels import ENTAILMENT, target_of
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.training.adapter import Adapter, apply_adapter
from sbert_entail.training.judge.trainer import Example, train_adapter
from sbert_entail.training.recipe import load_recipe
from sbert_entail.training.replay import Family, Pair, families
from shipped.judge.mixture import HELD_OUT, RUN_OF_ROWS
from shipped.pairs import neighbours, passages, roles, values
from shipped.pairs.public import read_pairs, read_sentences

PUBLIC = ("mnli", "lingnli", "vitaminc", "paws_wiki", "fm2")
PLANS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def train_everyday(base: str, revision: str, data: Path, runs: Path) -> dict[str, Tensor]:
    """Each pass trains an adapter on top of those before it. The result has them side by side, as one."""
    adapters: list[Adapter] = []
    topics: set[str] = set()
    for name, plan in PLANS.items():
        topics.update(plan["topics"])
        recipe, saved = load_recipe("judge", plan["recipe"]), runs / name / "pairs.json"
        if not saved.exists():
            chosen = [family for family in families() if family.topic in topics]
            with atomic_file(saved) as file:
                json.dump(_mixture(data, chosen, plan["sizes"], recipe.seed), file)
        pairs = [pair for part in json.loads(saved.read_bytes()).values() for pair in part]
        examples = [Example(premise, hypothesis, target_of(label)) for premise, hypothesis, label in pairs]
        model = CrossEncoder(base, revision=revision)
        for adapter in adapters:
            apply_adapter(model, adapter)
        adapters.append(train_adapter(model, examples, recipe, runs / name / "checkpoints")[0])
    tensors = {}
    for name in adapters[0]:
        ups, downs = zip(*(adapter[name] for adapter in adapters), strict=True)
        tensors |= {f"up/{name}": torch.cat(ups, dim=1), f"down/{name}": torch.cat(downs)}
    return tensors


def _mixture(data: Path, families: Sequence[Family], sizes: Mapping[str, int], seed: int) -> dict[str, list[Pair]]:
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
        **{name: _runs(pairs, RUN_OF_ROWS if name == "vitaminc" else 1) for name, pairs in public.items()},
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
