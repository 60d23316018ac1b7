"""Short runs of the recipe ``large``, each with one thing changed, scored on dev pairs. It resumes."""

from __future__ import annotations

import argparse
import contextlib
import json
from pathlib import Path
from typing import Any

import torch

from benchmarks.common import parser, write_result
from sbert_entail.data.pairs import read_named
from sbert_entail.data.sources import Request
from sbert_entail.evaluation.report import predict_pairs, report_on
from sbert_entail.paper.rival import Architecture, RivalLoss, RivalModel
from sbert_entail.paper.sets import sample
from sbert_entail.ready_made import LARGE
from sbert_entail.training.arguments import choose_precision
from sbert_entail.training.int8 import int8_products
from sbert_entail.training.output import Run
from sbert_entail.training.recipe import Recipe, load_recipe
from sbert_entail.training.run import fit
from sbert_entail.training.starting_model import build_model, load_encoder

NAME, MATCHING = "large-trials", "matching head"
# The trials' own settings, from which the recipe was chosen.
SHORT = {"lora_layers": 4, "learning_rate": 1e-3, "projection": 1024, "warmup": 0.1, "shares": (), "calibrate": False}
TRIALS: dict[str, dict[str, Any]] = {
    "BERT body": {},
    "MPNet body": {"model": "sentence-transformers/nli-mpnet-base-v2", "max_length": 128},
    MATCHING: {"head_learning_rate": 1e-3},
    "teacher": {"teacher": LARGE, "distil_weight": 0.5},
}


def with_matching_head(recipe: Recipe, run: Run) -> tuple[Any, torch.nn.Module]:
    """A linear layer on [p; h; |p - h|; p * h] of the same projected embeddings."""
    encoder = load_encoder(recipe, run)
    encoder.add_projection(recipe.projection)
    model = RivalModel.on(encoder, Architecture("matching", hidden_layers=0))
    return model, RivalLoss(model, recipe.head_learning_rate)


def trial(name: str, options: argparse.Namespace) -> dict[str, Any]:
    recipe = load_recipe("large", SHORT | TRIALS[name] | {"max_train": options.pairs})
    train = [read_named(options.data / source, Request({}, usual_split="train")) for source in recipe.train]
    run = Run(output=options.runs / NAME / name.replace(" ", "-"), train=train, recipe_name="large", resume=True)
    model, summary, _ = fit(recipe, run, with_matching_head if name == MATCHING else build_model)
    result = {"pairs": summary["pairs"], "last_loss": summary["loss"][-1][1]}
    with int8_products(model.eval()) if choose_precision("int8") == "int8" else contextlib.nullcontext():
        for source in recipe.train:
            dev = sample(read_named(options.data / source, Request({}, usual_split="validation")), options.max_eval)
            result[source] = round(100 * report_on(dev.pairs, predict_pairs(model, dev.pairs))["accuracy"], 1)
    return result


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="a folder with mnli/ and snli/")
    arguments.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS), metavar="TRIAL")
    arguments.add_argument("--pairs", type=int, default=4000)
    arguments.add_argument("--max-eval", type=int, default=1000, help="the sample of each dev set")
    options = arguments.parse_args()
    saved = options.results / f"{NAME}.json"
    results = json.loads(saved.read_bytes()) if saved.exists() else {}
    for name in options.only:
        results[name] = trial(name, options)
        write_result(options.results, NAME, results)
