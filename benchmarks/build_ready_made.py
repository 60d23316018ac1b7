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

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--mnli", default="mnli", help="a folder with train and dev_matched; by default the Hub's")
    options = arguments.parse_args()
    recipe, folder = load_recipe("everyday"), options.runs / "everyday"
    trained = command(
        *("train", "--recipe", "everyday", "--revision", REVISION, "--train", options.mnli, options.snli),
        *("--eval", options.mnli, "--license", "apache-2.0", "--output", folder, "--resume"),
    )
    model, base = EntailmentModel(folder, device="cpu"), EntailmentModel(recipe.model, revision=REVISION, device="cpu")
    description = {"model": recipe.model, "revision": REVISION, "width": str(recipe.projection)}
    weights.save_difference(model[0], base[0], projection_of(model), recipe.lora_rank, weights.FOLDER, description)
    for name in (HEAD_FILE, FACTS_FILE):
        shutil.copy(folder / name, weights.FOLDER)
    kept = {key: trained[key] for key in ("pairs", "steps", "precision", "temperature", "eval", "loss")}
    write_result(options.results, "ready-made-training", kept)
