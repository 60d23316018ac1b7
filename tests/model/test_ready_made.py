"""The shipped weights, on the real base encoder."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.ready_made import ReadyMade
from tests import parts
from tests.loopback_hub import TOKEN

CASES = {
    ("A dog runs in the park.", "An animal is outside."): "entailment",
    ("The backup runs every night.", "The backup runs every night."): "entailment",
    ("The backup runs every night.", "My cousin keeps bees."): "neutral",
    ("Dark mode is on.", "Dark mode is off."): "contradiction",
    ("Dark mode is on.", "Dark mode is enabled."): "entailment",
}


@pytest.fixture
def model(ready):
    return EntailmentModel.pretrained(device="cpu")


def test_everyday_cases(model):
    assert dict(zip(CASES, model.predict(list(CASES)), strict=True)) == CASES


def test_the_package_holds_under_8_mb_of_it():
    assert sum(path.stat().st_size for path in ReadyMade("embeddings").folder.glob("*.*")) < 8e6


def test_it_saves_and_pushes_as_an_ordinary_model(model, hub, recwarn):
    model.save("mine")
    model.push_to_hub("user/ready", token=TOKEN)
    for source in ("mine", "user/ready"):
        loaded = EntailmentModel(source, device="cpu")
        np.testing.assert_allclose(loaded.predict_proba(list(CASES)), model.predict_proba(list(CASES)), atol=1e-6)
    assert "model-labelled" in Path("mine/README.md").read_text()
    assert not [warning for warning in recwarn if "encoder" in str(warning.message)]


def test_loading_arguments_hold(model, hub):
    hub.requests.clear()
    half = EntailmentModel.pretrained(device="cpu", local_files_only=True, model_kwargs={"dtype": torch.bfloat16})
    assert (half.dtype, hub.requests) == (torch.bfloat16, [])
    np.testing.assert_allclose(half.predict_proba(list(CASES)), model.predict_proba(list(CASES)), atol=0.1)


def test_the_commands_take_it_by_name(model, cli, pairs_file):
    pair = "Dark mode is on.", "Dark mode is off."
    assert cli("predict", "--model", "ready-made", *pair).out.startswith("contradiction")
    right = model.predict_proba(parts.dataset(64)).argmax(axis=1) == parts.SEEN.labels[:64]
    assert cli("evaluate", "--model", "ready-made", "--data", pairs_file, "--json").json["accuracy"] == right.mean()
    assert "--model" in cli("evaluate", "--data", pairs_file, "--update-card").error


def test_the_demo_shows_the_three_jobs(ready, onnx_model, judge, cli):
    outcome = cli("demo")
    assert re.match(r"The judge.*A FactStore.*forbidden.*check_claims.*contradicted.*This is a toy", outcome.out, re.S)
    assert not re.search(r"\{'loss'|Rank 0", outcome.out + outcome.err)


def test_planted_conflicts_come_first(model):
    index = EntailmentIndex(model)
    index.add((parts.ROOT / "tests" / "fixtures" / "facts.txt").read_text().splitlines())
    assert {(pair.first.id, pair.second.id) for pair in index.conflicts(4)} == {(3, 16), (4, 19), (8, 25), (9, 22)}
    assert [(pair.first.id, pair.second.id) for pair in index.duplicates(1)] == [(10, 23)]


def test_its_card_is_of_these_weights(model):
    card = (parts.ROOT / "model_cards" / "ready-made.md").read_text()
    assert "| contradiction | " + " | ".join(f"{weight:.2f}" for weight in model.head.weight[2]) in card
