"""Train the large or the multilingual embeddings, and write what the package ships of them. It resumes."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import json
import logging
import random
import shutil
from pathlib import Path

from sentence_transformers import SentenceTransformer

from benchmarks.common import ROOT, write_result
from sbert_entail import EntailmentModel
from sbert_entail.core.head import HEAD_FILE
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.data.pairs import NamedPairs, read_named
from sbert_entail.data.sources import Request
from sbert_entail.model.card import FACTS_FILE
from sbert_entail.model.entailment_model import projection_of
from sbert_entail.paper.sets import sample
from sbert_entail.ready_made import LARGE, MULTILINGUAL, WEIGHTS_FILE, ReadyMade
from sbert_entail.search.calibration import calibrate_search
from sbert_entail.search.identity import probe
from sbert_entail.search.topics import fit_topic_map
from sbert_entail.training.int8 import int8_products
from sbert_entail.training.output import CHECKPOINTS, Run, own_checkpoints
from sbert_entail.training.recipe import Recipe, load_recipe
from sbert_entail.training.replay import Pair, as_labelled, families
from sbert_entail.training.run import train
from shipped.embeddings.build import BASE, write_model_card
from shipped.embeddings.topics import sampled_texts
from shipped.embeddings.weights import save_difference
from shipped.languages import pairs as languages
from shipped.memories import pairs as memories

RECIPES = {
    LARGE: load_recipe("large", {"topic_texts": 0, "eval_steps": 500}),
    MULTILINGUAL: load_recipe(str(Path(__file__).with_name("multilingual.toml"))),
}
# The encoder whose embeddings the topic vectors imitate.
TOPIC_BASES = {LARGE: BASE, MULTILINGUAL: RECIPES[MULTILINGUAL].model}
_DEV_PAIRS_OF_EACH, _TOPIC_TEXTS = 800, 8000


def public(data: Path, name: str, split: str) -> NamedPairs:
    return NamedPairs(name, None, read_named(data / name, Request({}, usual_split=split)).pairs)


def dev_pairs(data: Path) -> list[Pair]:
    sets = [sample(public(data, name, "validation"), _DEV_PAIRS_OF_EACH).pairs for name in ("mnli", "snli")]
    return [
        Pair(premise, hypothesis, one.label_names[label])
        for one in sets
        for premise, hypothesis, label in zip(one.premises, one.hypotheses, one.labels, strict=True)
    ]


def written_statements(*, held_out: bool) -> list[Pair]:
    statements = [family for family in families(held_out=held_out) if not family.texts("supported")]
    return [pair for family in statements for pair in family.pairs() if family.anchor in pair]


def training_pairs(name: str, data: Path) -> list[NamedPairs]:
    if name == LARGE:
        return [public(data, source, "train") for source in RECIPES[name].train]
    written = {
        "written statements": written_statements(held_out=False)[::3],
        "written memories": memories.training_pairs()[:4000],
        "translated memories": list(itertools.chain.from_iterable(languages.training_groups())),
    }
    parts = [NamedPairs(f"{part} (model-labelled)", None, as_labelled(pairs)) for part, pairs in written.items()]
    return [NamedPairs("mnli", None, sample(public(data, "mnli", "train"), 16_000).pairs), *parts]


def train_size(name: str, data: Path, output: Path) -> None:
    dev = NamedPairs("samples of the dev sets of MultiNLI and SNLI", None, as_labelled(dev_pairs(data)))
    recipe_name = name.rpartition("-")[2]
    run = Run(output=output, train=training_pairs(name, data), eval=dev, recipe_name=recipe_name, resume=True)
    train(RECIPES[name], dataclasses.replace(run, license="apache-2.0"))


def learning_curve(output: Path, recipe: Recipe) -> dict[int, float]:
    """The accuracy on the dev pairs, after so many training pairs."""
    last = own_checkpoints(output / CHECKPOINTS)[0]
    logged = json.loads((last / "trainer_state.json").read_bytes())["log_history"]
    evaluations = (entry for entry in logged if "eval_dev_accuracy" in entry)
    return {entry["step"] * recipe.batch_size: round(100 * entry["eval_dev_accuracy"], 1) for entry in evaluations}


def prepare_search(model: EntailmentModel, name: str, data: Path) -> float:
    """Fit the topic map and the ranking's numbers, and return how well the map fits."""
    texts = random.Random(0).sample(sampled_texts(data), _TOPIC_TEXTS) + languages.texts() * (name == MULTILINGUAL)
    base = SentenceTransformer(TOPIC_BASES[name], device="cpu")
    with int8_products(model.requires_grad_(False)), int8_products(base.requires_grad_(False)):
        cosine = fit_topic_map(model, texts, base)
        calibrate_search(model, written_statements(held_out=True) + memories.training_pairs(held_out=True))
    model.topic_map = dataclasses.replace(model.topic_map, probe=probe(model))  # In full precision.
    return cosine


def write_shipped(model: EntailmentModel, name: str, output: Path) -> None:
    card, folder = model.model_card_data, ReadyMade("embeddings", name).folder
    about = {"model": card.base_model, "revision": card.base_model_revision}
    base = EntailmentModel(about["model"], revision=about["revision"], device="cpu")
    about["width"] = str(model.get_embedding_dimension())
    folder.mkdir(exist_ok=True)
    save_difference(model[0], base[0], projection_of(model), RECIPES[name].lora_rank, folder, about)
    (folder / WEIGHTS_FILE).chmod(0o644)
    (folder / TOPIC_FILE).write_bytes(model.topic_map.to_bytes())
    for file in (HEAD_FILE, FACTS_FILE):
        shutil.copy(output / file, folder)
    write_model_card(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where checkpoints go")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("sbert_entail").setLevel(logging.INFO)
    output = options.runs / ReadyMade("embeddings", options.name).folder.name
    if not (output / HEAD_FILE).exists():
        train_size(options.name, options.data, output)
    model = EntailmentModel(output, device="cpu")
    result = {"topic_map_cosine": round(prepare_search(model, options.name, options.data), 3)}
    write_shipped(model, options.name, output)
    result |= {"dev_accuracy_by_pairs_seen": learning_curve(output, RECIPES[options.name])}
    write_result(ROOT / "benchmarks" / "results", f"{output.name}-training", result)
