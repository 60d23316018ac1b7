"""Whether soft labels and weights help, over three seeds, on pairs that were not trained on."""

from __future__ import annotations

import argparse
import random
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.common import parser, write_result
from benchmarks.research.frozen_runs import FrozenRuns
from sbert_entail.annotation import load_judgements
from sbert_entail.annotation.judgements import JudgedPair, Judgements
from sbert_entail.evaluation import evaluate_judgements
from sbert_entail.training.recipe import load_recipe

SEEDS = (0, 1, 2)
VARIANTS = {
    "majority": {"soft_labels": False},
    "soft": {"soft_labels": True},
    "majority, by agreement": {"soft_labels": False, "weight_by": "agreement"},
    "soft, by agreement": {"soft_labels": True, "weight_by": "agreement"},
}
BOTH_WAYS = {"majority, by direction": {"soft_labels": False, "weight_by": "direction"}}
SETTINGS = {"freeze_encoder": True, "projection": 512}


def fold(pair: JudgedPair) -> bool:
    """The two directions of a pair fall in one half."""
    return random.Random(" ".join(sorted(pair.key))).random() < 0.5


def run(options: argparse.Namespace) -> None:
    # ChaosNLI is drawn from SNLI's dev file, so the votes for training come from its test file.
    votes, chaos = (load_judgements(options.data / f"{name}.jsonl.gz") for name in ("snli/test", "chaosnli/snli"))
    taken = {pair.key[0] for pair in votes.pairs + chaos.pairs}
    dev = [pair for pair in load_judgements(options.data / "snli/dev.jsonl.gz").pairs if pair.key[0] not in taken]
    held_out = {"SNLI dev": Judgements("dev", dev[:3000]), "ChaosNLI": chaos}
    assert not {pair.key[0] for pair in votes.pairs} & {pair.key[0] for pair in chaos.pairs}
    sick = load_judgements(*sorted((options.data / "sick_cu").glob("SICK_subcorpus*.xlsx")))
    halves = [Judgements("SICK", [pair for pair in sick.pairs if fold(pair) == side]) for side in (False, True)]
    texts = [
        text
        for data in (votes, sick, *held_out.values())
        for pair in data.pairs
        for text in (pair.premise, pair.hypothesis)
    ]

    recipe, small = load_recipe(overrides=SETTINGS), load_recipe(overrides=SETTINGS | {"epochs": 8, "batch_size": 32})
    reports: dict[tuple[str, str], dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    with FrozenRuns(recipe.model, recipe, texts) as runs:
        for seed in SEEDS:
            for name, variant in VARIANTS.items():
                model = runs.train(recipe, votes.to_dataset(**variant), seed)
                for data, judged in held_out.items():
                    reports[data, name][seed].append(evaluate_judgements(model, judged))
            for name, variant in (VARIANTS | BOTH_WAYS).items():
                for seen, unseen in (halves, halves[::-1]):
                    model = runs.train(small, seen.to_dataset(**variant), seed)
                    reports["SICK", name][seed].append(evaluate_judgements(model, unseen))

    results: dict[str, dict[str, Any]] = defaultdict(dict)
    for (data, name), by_seed in reports.items():
        results[data]["pairs"] = sum(report["pairs"] for report in by_seed[SEEDS[0]])
        flat = [[report | report["distance"] for report in parts] for parts in by_seed.values()]
        results[data][name] = {
            key: [statistics.fmean(part[key] for part in parts) for parts in flat]
            for key in ("accuracy", "jensen_shannon", "kl")
        }
    write_result(options.results, "soft-labels", results)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    run(arguments.parse_args())
