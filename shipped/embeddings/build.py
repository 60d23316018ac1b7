"""Train the ready-made model, and write what the package ships of it. It resumes where it stopped."""

from __future__ import annotations

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarks.common import ROOT, write_result
from sbert_entail import EntailmentLoss, EntailmentModel
from sbert_entail.core.files import atomic_file
from sbert_entail.core.head import HEAD_FILE
from sbert_entail.data.pairs import NamedPairs, read_named
from sbert_entail.data.sources import Request
from sbert_entail.model.card import FACTS_FILE, write_card
from sbert_entail.model.entailment_model import projection_of
from sbert_entail.ready_made import DEFAULT, WEIGHTS_FILE, ReadyMade
from sbert_entail.training.adapter import add_adapter, apply_adapter, remove_adapter
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.output import Run
from sbert_entail.training.recipe import Recipe, load_recipe
from sbert_entail.training.replay import Pair, as_labelled
from sbert_entail.training.run import calibrate_and_evaluate, fit, train
from sbert_entail.training.starting_model import LOSS_SETTINGS, build_model
from sbert_entail.training.teacher import Teacher
from shipped.edits.write import TEACHER, confirmed, minimal_pairs
from shipped.embeddings.blend import blend
from shipped.embeddings.mixture import Parts, for_topic_pass, mixture
from shipped.embeddings.topic_loss import EntailmentAndTopicLoss
from shipped.embeddings.topics import fit_to_base, write_topic_map
from shipped.embeddings.weights import difference, save_difference

BASE, REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
# Two of the package's recipes, with the numbers of families of minimal pairs and of word swaps that each is given.
FIRST_PASSES = {"everyday": (9000, 0), "everyday-search": (4000, 7000)}
RANK = sum(load_recipe(name).lora_rank for name in FIRST_PASSES)
MIXTURE_SEED = 2
TOPIC_WEIGHT = 3.0
# More of that pass helps search and changed values, and costs MultiNLI and negated antonyms.
TOPIC_PASS_SHARE = 0.7
FOLDER = ReadyMade("embeddings").folder

Builder = Callable[[Recipe, Run], tuple[EntailmentModel, EntailmentLoss]]


def base_model() -> EntailmentModel:
    return EntailmentModel(BASE, revision=REVISION, device="cpu")


def dev_pairs(data: Path) -> NamedPairs:
    return read_named(data / "mnli", Request({}, usual_split="validation"))


def first_passes(data: Path, runs: Path) -> Path:
    """Run the two recipes in turn, with minimal pairs in place of replay, and return the folder of the result."""
    sources = [read_named(data / name, Request({}, usual_split="train")) for name in ("mnli", "snli")]
    sentences = [text for source in sources for text in (*source.pairs.premises, *source.pairs.hypotheses)]
    start, revision, dev = BASE, REVISION, dev_pairs(data)
    for name, counts in FIRST_PASSES.items():
        recipe = load_recipe(name, {"model": start, "replay": 0})
        edited = confirmed(minimal_pairs(sentences, *counts, recipe.seed), Teacher(TEACHER))
        about = "minimal pairs (model-labelled: made by rule, checked by a cross-encoder)"
        parts = [*Mixture(recipe, sources).parts, NamedPairs(about, None, as_labelled(edited))]
        run = Run(output=runs / name, train=parts, eval=dev, recipe_name=name, resume=True, revision=revision)
        train(recipe.model_copy(update={"max_train": 0, "shares": ()}), run)
        start, revision = str(run.output), None
    return Path(start)


def with_open_adapter(recipe: Recipe, run: Run) -> tuple[EntailmentModel, EntailmentLoss]:
    """The recipe's model with its merged adapter taken apart again, so that more training does not raise its rank."""
    model, loss = build_model(recipe, run)
    base = base_model()
    factors = difference(model[0], base[0], RANK)
    model[0].load_state_dict(base[0].state_dict())
    model.transformers_model.name_or_path = BASE  # A checkpoint holds the adapter, and names this as its base.
    add_adapter(model, RANK, revision=REVISION)
    with torch.no_grad():
        for key, factor in factors.items():
            side, layer = key.removesuffix(".weight").split("/")
            model[0].get_parameter(f"{layer}.{'lora_B' if side == 'up' else 'lora_A'}.default.weight").copy_(factor)
    return model, loss


def with_topic_loss(recipe: Recipe, run: Run) -> tuple[EntailmentModel, EntailmentLoss]:
    model, _ = with_open_adapter(recipe, run)
    settings = {key: getattr(recipe, key) for key in LOSS_SETTINGS}
    return model, EntailmentAndTopicLoss(model, base_model(), model.topic_map, TOPIC_WEIGHT, **settings)


def saved_mixture(data: Path, path: Path) -> Parts:
    if not path.exists():
        with atomic_file(path) as file:
            json.dump(mixture(data, MIXTURE_SEED), file)
    return {name: [Pair(*pair) for pair in pairs] for name, pairs in json.loads(path.read_bytes()).items()}


def train_pass(
    name: str, start: Path, parts: Parts, dev: NamedPairs, runs: Path, build: Builder
) -> tuple[EntailmentModel, dict[str, Any]]:
    """Run the recipe of this name that lies beside this file. The model is saved under the same name in ``runs``."""
    recipe = load_recipe(str(Path(__file__).with_name(f"{name}.toml")), {"model": str(start)})
    named = [NamedPairs(part, None, as_labelled(pairs)) for part, pairs in parts.items()]
    run = Run(output=runs / name, train=named, eval=dev, recipe_name=name, resume=True, license="apache-2.0")
    model, summary, _ = fit(recipe, run, build)
    apply_adapter(model, remove_adapter(model))
    model.topic_map = None
    model.model_card_data.results.clear()
    summary |= calibrate_and_evaluate(model, recipe, dev, run.output)
    return model, {key: summary[key] for key in ("pairs", "steps", "precision", "temperature", "eval", "loss")}


def last_passes(start: Path, data: Path, runs: Path) -> EntailmentModel:
    parts, with_map = saved_mixture(data, runs / "pairs.json"), runs / "broad-pass-with-map"
    dev = dev_pairs(data)
    if not with_map.exists():
        model, summary = train_pass("broad-pass", start, parts, dev, runs, with_open_adapter)
        write_result(runs, "broad-pass", summary)
        fit_to_base(model, base_model(), data)
        model.save(str(with_map))
    model, summary = train_pass("topic-pass", with_map, for_topic_pass(parts, data), dev, runs, with_topic_loss)
    blend(model, EntailmentModel(with_map, device="cpu"), TOPIC_PASS_SHARE, base_model(), RANK)
    only_temperature = load_recipe(overrides={"calibrate": True})
    summary |= calibrate_and_evaluate(model, only_temperature, dev, runs / "topic-pass")
    write_result(runs, "topic-pass", summary)
    return model


def write_model_card(name: str = DEFAULT) -> None:
    model = EntailmentModel(name, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        write_card(model, model.head, Path(folder), replaces=Path(folder), load_as=None if name == DEFAULT else name)
        shutil.copy(Path(folder, "README.md"), ROOT / "model_cards" / f"{name}.md")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--runs", type=Path, default=Path("runs/embeddings"), help="where pairs and checkpoints go")
    parser.add_argument("--start", type=Path, help="a saved ready-made model, to stand in for the first two passes")
    options = parser.parse_args()
    model = last_passes(options.start or first_passes(options.data, options.runs), options.data, options.runs)

    about = {"model": BASE, "revision": REVISION, "width": str(model.get_embedding_dimension())}
    save_difference(model.cpu()[0], base_model()[0], projection_of(model), RANK, FOLDER, about)
    (FOLDER / WEIGHTS_FILE).chmod(0o644)
    for name in (HEAD_FILE, FACTS_FILE):
        shutil.copy(options.runs / "topic-pass" / name, FOLDER)
    write_topic_map(options.data)
    write_model_card()
