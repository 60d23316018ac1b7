"""Train the ready-made model, and write what the package ships of it and its card. It resumes where it stopped."""

from __future__ import annotations

import shutil

from common import command, parser, write_result

from sbert_entail import EntailmentModel
from sbert_entail.card import FACTS_FILE
from sbert_entail.head_format import HEAD_FILE
from sbert_entail.model import projection_of
from sbert_entail.ready_made import weights
from sbert_entail.training.recipe import load_recipe

REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
FIRST, SECOND = "everyday", "everyday-search"

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--mnli", default="mnli", help="a folder with train and dev_matched; by default the Hub's")
    arguments.add_argument("--first-pass", help="a model that the recipe `everyday` has made already")
    options = arguments.parse_args()
    data = ("--train", options.mnli, options.snli, "--eval", options.mnli, "--license", "apache-2.0", "--resume")
    start, folder = options.first_pass or options.runs / FIRST, options.runs / SECOND
    if not options.first_pass:
        command("train", "--recipe", FIRST, "--revision", REVISION, *data, "--output", start)
    trained = command("train", "--recipe", SECOND, "--model", start, *data, "--output", folder)

    first, second = load_recipe(FIRST), load_recipe(SECOND)
    model, base = EntailmentModel(folder, device="cpu"), EntailmentModel(first.model, revision=REVISION, device="cpu")
    description = {"model": first.model, "revision": REVISION, "width": str(second.projection)}
    rank = first.lora_rank + second.lora_rank
    weights.save_difference(model[0], base[0], projection_of(model), rank, weights.FOLDER, description)
    (weights.FOLDER / weights.FILE).chmod(0o644)
    for name in (HEAD_FILE, FACTS_FILE):
        shutil.copy(folder / name, weights.FOLDER)
    kept = {key: trained[key] for key in ("pairs", "steps", "precision", "temperature", "eval", "loss")}
    write_result(options.results, "ready-made-training", kept)
