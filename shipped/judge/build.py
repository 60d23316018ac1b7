"""Train the ready-made judge, and write the weights that the package ships. It resumes where it stopped."""

from __future__ import annotations

import argparse
import json
import random
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from sentence_transformers import CrossEncoder

from sbert_entail import Judge
from sbert_entail.core.files import atomic_file
from sbert_entail.core.labels import ADMITS, target_of
from sbert_entail.runtime import shipped
from sbert_entail.runtime.adapter import FILE
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.training.judge.recipe import load_judge_recipe
from sbert_entail.training.judge.trainer import Adapter, Example, apply_adapter, train_adapter
from sbert_entail.training.replay import families
from shipped.judge.mixture import HELD_OUT, mixture
from shipped.pairs.public import read_pairs

BASE, REVISION = "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
_TEMPERATURES = np.arange(0.7, 2, 0.02)


def with_adapters(adapters: Sequence[Adapter]) -> CrossEncoder:
    model = CrossEncoder(BASE, revision=REVISION)
    for adapter in adapters:
        apply_adapter(model, adapter)
    return model


def run_pass(plan: dict[str, Any], topics: set[str], earlier: Sequence[Adapter], data: Path, folder: Path) -> Adapter:
    recipe, saved = load_judge_recipe(overrides=plan["recipe"]), folder / "pairs.json"
    if not saved.exists():
        chosen = [family for family in families() if family.topic in topics]
        with atomic_file(saved) as file:
            json.dump(mixture(data, chosen, plan["sizes"], recipe.seed), file)
    pairs = [pair for part in json.loads(saved.read_bytes()).values() for pair in part]
    examples = [Example(premise, hypothesis, target_of(label)) for premise, hypothesis, label in pairs]
    return train_adapter(with_adapters(earlier), examples, recipe, folder / "checkpoints")[0]


def best_temperature(model: CrossEncoder, data: Path) -> float:
    """The one under which pairs that were never trained on are likeliest."""
    written = [pair for family in families(held_out=True) for pair in family.pairs()]
    pairs = read_pairs(data, "vitaminc/train")[-HELD_OUT:]
    for others in (written, read_pairs(data, "mnli/dev_matched")):
        pairs += random.Random(0).sample(others, HELD_OUT)
    probabilities = Judge(model).predict_proba([(pair.premise, in_same_units(*pair[:2])) for pair in pairs])
    admitted = np.array([ADMITS[pair.label] for pair in pairs])

    def likelihood(temperature: float) -> float:
        weights = probabilities ** (1 / temperature)
        return np.log((weights * admitted).sum(axis=1) / weights.sum(axis=1)).sum()

    return float(max(_TEMPERATURES, key=likelihood))


@torch.no_grad()
def write_weights(adapters: Sequence[Adapter], data: Path, folder: Path) -> None:
    """The adapters side by side as one, and the classifier's whole change, with the temperature folded in."""
    model = with_adapters(adapters)
    temperature = best_temperature(model, data)
    print(f"The temperature is {temperature:.2f}.")
    tensors = {
        f"add/classifier.{name}": model.model.classifier.get_parameter(name) / temperature - value
        for name, value in with_adapters([]).model.classifier.named_parameters()
    }
    for name in adapters[0].keys() - {"classifier.weight"}:
        ups, downs = zip(*(adapter[name] for adapter in adapters), strict=True)
        tensors |= {f"up/{name}": torch.cat(ups, dim=1), f"down/{name}": torch.cat(downs)}
    folder.mkdir(parents=True, exist_ok=True)
    halves = {name: value.half().cpu().contiguous() for name, value in tensors.items()}
    save_file(halves, folder / FILE, {"model": BASE, "revision": REVISION})
    (folder / FILE).chmod(0o644)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--runs", type=Path, default=Path("runs/judge"), help="where pairs and checkpoints go")
    options = parser.parse_args()
    plans = tomllib.loads(Path(__file__).with_name("passes.toml").read_text())
    adapters: list[Adapter] = []
    topics: set[str] = set()
    for name, plan in plans.items():
        topics.update(plan["topics"])
        adapters.append(run_pass(plan, topics, adapters, options.data, options.runs / name))
    write_weights(adapters, options.data, shipped.JUDGE)
