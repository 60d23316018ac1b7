"""What each option of the recipe everyday-search adds, and how encoders compare: small, frozen runs on dev data."""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, concatenate_datasets

from benchmarks.common import parser, write_result
from benchmarks.research.frozen_runs import FrozenRuns
from benchmarks.support.scorers import Ours
from benchmarks.support.suite import SWAPS, Suite, calibration_error, labels_of, pairs_of, share
from sbert_entail.core.labels import LABELS
from sbert_entail.data.pairs import LabelledPairs, NamedPairs, read_named
from sbert_entail.data.sources import Request
from sbert_entail.evaluation.evaluator import score_pairs
from sbert_entail.training.calibration import calibrate
from sbert_entail.training.columns import as_dataset
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.recipe import Recipe, load_recipe
from sbert_entail.training.replay import as_labelled
from sbert_entail.training.teacher import Teacher
from shipped.edits.write import TEACHER, confirmed, minimal_pairs

SMALL = {"max_train": 6000, "replay": 0, "projection": 512, "save_steps": 10**6}
SMALL |= {"freeze_encoder": True, "lora_rank": 0, "batch_size": 48, "calibrate_bias": 1}
VARIANTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "another seed": {},
    "no SNLI": {"max_train": 4750, "shares": (1, 1e-9)},
    "no unrelated_weight or ranking_weight": {"unrelated_weight": 0, "ranking_weight": 0},
    "no ranking_weight": {"ranking_weight": 0},
    "no ranking_scale or ranking_margin": {"ranking_scale": 1, "ranking_margin": 0},
    "no self_weight": {"self_weight": 0},
    "no minimal_pairs": {},
    "no word_swaps": {},
    "replay in place of edits": {"replay": 0.33},
    "no calibrate": {"calibrate": False, "calibrate_bias": 0},
    "scale 6": {"scale": 6},
    "distil_weight 0.5": {"distil_weight": 0.5, "teacher": TEACHER},
}
# How many families of minimal pairs and of word swaps a variant gets, if not the usual 500 and 900.
EDITS = {
    "no minimal_pairs": (0, 900),
    "no word_swaps": (500, 0),
    "replay in place of edits": (0, 0),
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


def training_pairs(name: str, recipe: Recipe, sources: list[NamedPairs]) -> Dataset:
    pairs, counts = Mixture(recipe, sources).to_dataset(), EDITS.get(name, (500, 900))
    if not any(counts):
        return pairs
    sentences = [text for source in sources for text in (*source.pairs.premises, *source.pairs.hypotheses)]
    edited = as_labelled(confirmed(minimal_pairs(sentences, *counts, recipe.seed), Teacher(TEACHER)))
    return concatenate_datasets([pairs, as_dataset(edited.premises, edited.hypotheses, edited.as_targets())])


def run(options: argparse.Namespace) -> None:
    cases = Cases(Suite(options.data, dev=True))
    sources = [read_named(str(options.data / name), Request({})) for name in ("mnli", "snli")]
    recipes = {name: load_recipe("everyday-search", SMALL | VARIANTS[name]) for name in options.only}
    pairs = {name: training_pairs(name, recipe, sources) for name, recipe in recipes.items()}
    texts = [*cases.texts, *(text for rows in pairs.values() for text in (*rows["premise"], *rows["hypothesis"]))]
    title = f"ablation-{Path(options.encoder).name}"
    earlier = options.results / f"{title}.json"  # The variants that --only leaves out keep their figures.
    results = json.loads(earlier.read_bytes()) if earlier.exists() else {}
    with FrozenRuns(options.encoder, recipes[options.only[0]], texts) as runs:
        for name, recipe in recipes.items():
            model = runs.train(recipe, pairs[name], recipe.seed + (name == "another seed"))
            if recipe.calibrate:
                scores = score_pairs(model, cases.calibration)
                calibrate(model.head, scores, cases.calibration, bias=recipe.calibrate_bias)
            results[name] = cases.measure(Ours(model))
            write_result(options.results, title, results)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    arguments.add_argument("--encoder", default=load_recipe().model)
    arguments.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    run(arguments.parse_args())
