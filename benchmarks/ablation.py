"""What each option of the ready-made recipe adds, and how encoders compare: small, frozen runs on dev data."""

from __future__ import annotations

import argparse
import contextlib
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import parser, write_result
from everyday import SWAPS, Suite, calibration_error, labels_of, pairs_of, share
from scorers import Ours
from transformers import set_seed

from sbert_entail import EntailmentLoss, EntailmentModel, EntailmentTrainer
from sbert_entail.data.pairs import LabelledPairs, read_named
from sbert_entail.data.sources import Request
from sbert_entail.evaluation.evaluator import score_pairs
from sbert_entail.labels import LABELS
from sbert_entail.model import projection_of
from sbert_entail.training.arguments import build_arguments, set_warmup
from sbert_entail.training.calibration import calibrate
from sbert_entail.training.frozen import frozen_encoder
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.recipe import Recipe, load_recipe
from sbert_entail.training.run import OF_THE_LOSS

SMALL = {"max_train": 6000, "minimal_pairs": 500, "word_swaps": 900, "projection": 512, "save_steps": 10**6}
SMALL |= {"freeze_encoder": True, "lora_rank": 0, "batch_size": 48}
VARIANTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "another seed": {},
    "no SNLI": {"max_train": 4750, "shares": (1, 1e-9)},
    "no unrelated_weight or ranking_weight": {"unrelated_weight": 0, "ranking_weight": 0},
    "no ranking_weight": {"ranking_weight": 0},
    "no ranking_scale or ranking_margin": {"ranking_scale": 1, "ranking_margin": 0},
    "no mine": {"mine": False},
    "no self_weight": {"self_weight": 0},
    "no minimal_pairs": {"minimal_pairs": 0},
    "no word_swaps": {"word_swaps": 0},
    "no calibrate": {"calibrate": False, "calibrate_bias": False},
    "scale 6": {"scale": 6},
    "distil_weight 0.5": {"distil_weight": 0.5},
}
ROWS, FOR_CALIBRATION = 3000, 600


class Cases:
    """A part of the dev suite. Calibration gets rows of its own."""

    def __init__(self, suite: Suite) -> None:
        rows = sorted(suite.mnli, key=lambda row: random.Random(row["premise"]).random())
        self.rows, others = rows[:ROWS], rows[-FOR_CALIBRATION:]
        self.calibration = LabelledPairs(*map(list, zip(*pairs_of(others), strict=True)), labels_of(others), LABELS)
        self.swaps = [vars(pair) for family in suite.minimal for pair in family if pair.kind in SWAPS]
        self.choices = suite.paraphrase_choices()
        groups = [*pairs_of(self.rows + others + self.swaps), *self.choices]
        self.texts = [text for group in groups for text in group]

    def measure(self, scorer: Ours) -> dict[str, Any]:
        premises, hypotheses = zip(*pairs_of(self.rows), strict=True)
        strangers = list(zip(premises[10:], hypotheses, strict=False))
        asked = np.flatnonzero(labels_of(self.rows) == 2)
        entailed = scorer.proba([(query, option) for query, *options in self.choices for option in options])[:, 0]
        return {
            "mnli": share(scorer.proba(pairs_of(self.rows)).argmax(axis=1) == labels_of(self.rows)),
            "calibration error": calibration_error(scorer, self.rows),
            "entails itself": share(scorer.proba([(text, text) for text in hypotheses]).argmax(axis=1) == 0),
            "unrelated": share(scorer.proba(strangers).argmax(axis=1) == 2),
            "one-word swaps": share(scorer.proba(pairs_of(self.swaps)).argmax(axis=1) == labels_of(self.swaps)),
            "negated antonyms": share(entailed.reshape(-1, 3).argmax(axis=1) == 0),
            "contradiction first": share(
                scorer.best_contradiction([premises[row] for row in asked], hypotheses) == asked
            ),
        }


def fit(model: EntailmentModel, recipe: Recipe, pairs: Mixture, cases: Cases, folder: Path, seed: int) -> None:
    """A new projection and head, on the states that the model has cached."""
    set_seed(seed)
    model.remove_head()
    projection_of(model).linear.reset_parameters()
    loss = EntailmentLoss(model, scale=recipe.scale, **{key: getattr(recipe, key) for key in OF_THE_LOSS})
    arguments = build_arguments(recipe, folder, has_eval=False, report_to=())
    arguments.save_strategy, arguments.seed = "no", seed
    set_warmup(arguments, recipe, len(pairs))
    EntailmentTrainer(model, arguments, pairs.to_dataset(), loss=loss).train()
    if recipe.calibrate:
        calibrate(model.head, score_pairs(model, cases.calibration), cases.calibration, bias=recipe.calibrate_bias)


def run(options: argparse.Namespace) -> None:
    cases = Cases(Suite(options.data, dev=True))
    sources = [read_named(str(options.data / name), Request({})) for name in ("mnli", "snli")]
    recipes = {name: load_recipe("everyday-search", SMALL | VARIANTS[name]) for name in options.only}
    mixtures = {name: Mixture(recipe, sources) for name, recipe in recipes.items()}
    texts = [*cases.texts, *(text for pairs in mixtures.values() for text in pairs.premises + pairs.hypotheses)]
    model, results = EntailmentModel(options.encoder, device="cpu"), {}
    model.add_projection(SMALL["projection"])
    EntailmentLoss(model)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        arguments = build_arguments(recipes[options.only[0]], Path(folder), has_eval=False, report_to=())
        with frozen_encoder(model, texts, arguments):
            for name, recipe in recipes.items():
                fit(model, recipe, mixtures[name], cases, Path(folder), recipe.seed + (name == "another seed"))
                with torch.no_grad():
                    results[name] = cases.measure(Ours(model))
                write_result(options.results, f"ablation-{Path(options.encoder).name}", results)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets that the docs describe")
    arguments.add_argument("--encoder", default=load_recipe().model)
    arguments.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    run(arguments.parse_args())
