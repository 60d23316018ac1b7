"""The recipe ``bert-large`` on a sample of SNLI, beside the matching head on the same budget. It resumes.

Both train only the upper layers, on the same pairs in the same order. The states below those are computed once.
"""

from __future__ import annotations

import argparse
import json
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common import ROOT, parser, write_result
from benchmarks.research.lower_layers import LowerLayers
from sbert_entail import EntailmentModel
from sbert_entail.core.files import atomic_file
from sbert_entail.data.pairs import NamedPairs, read_named
from sbert_entail.data.sources import Request
from sbert_entail.evaluation.evaluator import record_in_card
from sbert_entail.evaluation.report import decide, predict_pairs, report_on
from sbert_entail.paper.rival import Architecture, RivalLoss, RivalModel
from sbert_entail.paper.scoring import difference
from sbert_entail.paper.sets import sample
from sbert_entail.training.arguments import choose_precision
from sbert_entail.training.output import Run
from sbert_entail.training.recipe import Recipe, load_recipe
from sbert_entail.training.run import fit
from sbert_entail.training.starting_model import build_model, load_encoder

NAME = "bert-large-upper-layers"
OURS, PEER = "five scores", "matching"
_PEER_HEAD_RATE = 1e-3
_CHECKED_PAIRS = 16


def whole_premises(data: NamedPairs, size: int) -> NamedPairs:
    """A sample of pairs in which each premise has three hypotheses or more, as it has in the whole of SNLI."""
    rows_of = defaultdict(list)
    for row, premise in enumerate(data.pairs.premises):
        rows_of[premise].append(row)
    groups = [rows for rows in rows_of.values() if len(rows) >= 3]
    random.Random(0).shuffle(groups)
    chosen = [row for rows in groups for row in rows][:size]
    return replace(data, name=f"{data.name}, a sample", pairs=data.pairs.select(chosen))


def recipe_for(arm: str, options: argparse.Namespace) -> Recipe:
    """The recipe's rate grows in proportion to the batch. A premise's pairs share a batch, so it is encoded once."""
    usual = load_recipe("bert-large")
    settings = {"model": options.model, "batch_size": options.batch_size, "epochs": options.epochs}
    settings |= {"learning_rate": usual.learning_rate * options.batch_size / usual.batch_size}
    settings |= {"mine": True, "save_steps": 100, "log_steps": 10, "topic_texts": 0}
    return load_recipe("bert-large", settings | ({"head_learning_rate": _PEER_HEAD_RATE} if arm == PEER else {}))


def train_arm(arm: str, recipe: Recipe, run: Run, dev: NamedPairs, lower: LowerLayers, layers: int) -> dict[str, Any]:
    def build(recipe: Recipe, run: Run) -> tuple[Any, torch.nn.Module]:
        if arm == OURS:
            model, loss = build_model(recipe, run)
        else:  # A linear layer on [p; h; |p - h|; p * h] of mean-pooled embeddings, as in SoftmaxLoss.
            model = RivalModel.on(load_encoder(recipe, run), Architecture("matching", hidden_layers=0))
            loss = RivalLoss(model, recipe.head_learning_rate)
        lower.attach(model)
        return model, loss

    model, summary, _ = fit(recipe, run, build)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=summary["precision"] == "bf16"):
        probabilities = predict_pairs(model.eval(), dev.pairs, 64)
    report = report_on(dev.pairs, probabilities)
    if arm == OURS:
        model.model_card_data.recipe["trained_layers"] = f"the upper {layers}"
        record_in_card(model, dev.name, report, dev.hub_id)
    model.save(run.output)

    few = dev.pairs.select(range(min(_CHECKED_PAIRS, len(probabilities))))
    whole = predict_pairs((EntailmentModel if arm == OURS else RivalModel)(run.output), few)
    return {key: summary[key] for key in ("pairs", "steps", "precision", "loss")} | {
        "learning_rate": recipe.learning_rate,
        "dev": report,
        "largest_gap_to_the_saved_model": float(np.abs(whole - probabilities[: len(whole)]).max()),
        "right": "".join(map(str, (decide(dev.pairs, probabilities) == dev.pairs.labels).astype(int))),
    }


def main(options: argparse.Namespace) -> None:
    train = whole_premises(read_named(options.snli, Request({}, "train")), options.pairs)
    dev = sample(read_named(options.snli, Request({}, usual_split="validation")), options.max_eval)
    texts = [text for data in (train, dev) for text in (*data.pairs.premises, *data.pairs.hypotheses)]
    bf16 = choose_precision("auto") == "bf16"
    lower = LowerLayers(options.model, options.layers, texts, options.runs / "lower-layers", bf16=bf16)
    settings = {key: getattr(options, key) for key in ("layers", "pairs", "batch_size", "epochs", "max_eval")}
    folder = options.runs / "-".join(map(str, [Path(options.model).name, *settings.values()]))
    arms = {}
    for arm in (OURS, PEER):
        result = folder / f"{arm}.json"
        if not result.exists():
            run = Run(output=folder / arm.replace(" ", "-"), train=[train], recipe_name="bert-large", resume=True)
            figures = train_arm(arm, recipe_for(arm, options), run, dev, lower, options.layers)
            with atomic_file(result) as stream:
                json.dump(figures, stream)
        arms[arm] = json.loads(result.read_text())
        print(f"{arm}: {arms[arm]['dev']['accuracy']:.1%} of the dev pairs", flush=True)
    lead = difference(*([{"right": arms[arm].pop("right")}] for arm in (OURS, PEER)))
    write_result(options.results, NAME, {"model": options.model, **settings, **arms, "ours_less_matching": lead})
    saved = folder / OURS.replace(" ", "-")
    card = (saved / "README.md").read_text(encoding="utf-8").replace(str(saved), "path/to/the/model")
    (options.cards / f"{NAME}.md").write_text(card, encoding="utf-8")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=load_recipe("bert-large").model)
    arguments.add_argument("--layers", type=int, default=4, help="how many of the upper layers are trained")
    arguments.add_argument("--pairs", type=int, default=10_000)
    arguments.add_argument("--batch-size", type=int, default=32)
    arguments.add_argument("--epochs", type=float, default=3.0)
    arguments.add_argument("--max-eval", type=int, default=0, help="score a sample of the dev pairs; 0 is all")
    arguments.add_argument("--cards", type=Path, default=ROOT / "model_cards", help="where the model card goes")
    main(arguments.parse_args())
