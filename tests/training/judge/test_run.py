"""``train --recipe judge``, with the real trainer on a tiny cross-encoder."""

import shutil
from pathlib import Path
from unittest.mock import create_autospec

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder
from transformers import TrainingArguments

from sbert_entail import Judge, adapt
from tests import parts
from tests.training.test_wrappers import TwoReplicas

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The tiny vocabulary cannot read the everyday pairs.


@pytest.fixture
def train(cli, tiny_judge, pairs_file):
    def run(*words):
        return cli("train", "--recipe", "judge", "--model", tiny_judge, "--train", pairs_file, "--json", *words)

    return run


def test_it_learns_the_pairs_and_reports_the_change(train, tiny_judge, pairs_file):
    options = ("--eval", pairs_file, "--epochs", 30, "--learning-rate", 0.01, "--replay", 0.25, "--precision", "fp32")
    summary = train("--output", "mine", "--license", "mit", *options).json
    own, everyday = summary["changes"]
    accuracies = [
        np.mean(Judge(folder).predict_proba(parts.dataset(64)).argmax(axis=1) == parts.SEEN.labels[:64])
        for folder in (tiny_judge, "mine")
    ]
    assert [own["before"], own["after"]] == pytest.approx(accuracies)
    assert own["before"] < 0.6 < 0.9 < own["after"] == summary["eval"]["accuracy"]
    assert summary["pairs"] == 64 + 16
    assert "held out" in everyday["name"]
    assert CrossEncoder("mine").predict(parts.PAIRS).shape == (len(parts.PAIRS), 3)
    assert not Path("mine/adapter_config.json").exists()
    card = Path("mine/README.md").read_text()
    assert f"{own['after']:.1%}" in card
    assert "license: mit" in card


def test_a_resumed_run_ends_as_an_unbroken_one_does(train):
    options = ("--max-steps", 6, "--save-steps", 3, "--learning-rate", 0.01, "--replay", 0, "--precision", "fp32")
    assert train("--output", "whole", *options).status == 0
    shutil.copytree("whole/checkpoints", "resumed/checkpoints", ignore=shutil.ignore_patterns("checkpoint-6"))
    assert "seed was 0 and is now 1" in train("--output", "resumed", "--resume", "--seed", 1, *options).error
    kept = Path("resumed/checkpoints/checkpoint-3/adapter_model.safetensors")
    written = kept.stat().st_mtime_ns
    assert train("--output", "resumed", "--resume", *options).json["steps"] == 6
    assert kept.stat().st_mtime_ns == written
    parts.assert_same_weights(CrossEncoder("whole"), CrossEncoder("resumed"), tolerance=1e-6)
    assert "--overwrite" in train("--output", "whole", *options).error


def test_two_gpus_without_a_launcher_equal_one_at_twice_the_batch(train, monkeypatch):
    options = ("--max-steps", 3, "--learning-rate", 0.01, "--replay", 0, "--precision", "fp32")
    assert train("--output", "one", "--batch-size", 16, *options).json
    forward = create_autospec(TwoReplicas.forward, side_effect=TwoReplicas.forward)
    monkeypatch.setattr(TwoReplicas, "forward", forward)
    monkeypatch.setattr(torch.nn, "DataParallel", TwoReplicas)
    monkeypatch.setattr(TrainingArguments, "n_gpu", 2)
    assert train("--output", "two", "--batch-size", 8, *options).json
    assert forward.call_count == 3
    np.testing.assert_allclose(*(Judge(name).predict_proba(parts.PAIRS) for name in ("one", "two")), atol=1e-3)


def test_adapt_takes_a_judge_and_keeps_its_settings(tiny_judge):
    start = Judge(tiny_judge)
    start.settings = {"claims": {"threshold": 0.25}}
    start.save("start")
    result = adapt(parts.dataset(24), "mine", judge="start", epochs=20, learning_rate=0.01, replay=0)
    right = result.model.predict_proba(parts.dataset(24)).argmax(axis=1) == parts.SEEN.labels[:24]
    assert result.changes[0].before < result.changes[0].after == pytest.approx(right.mean())
    assert Judge("mine").settings == start.settings
    with pytest.raises(ValueError, match="either the embeddings or a judge"):
        adapt(parts.dataset(24), "other", model="mine", judge=tiny_judge)


def test_what_it_cannot_train_is_refused(train, cli, tiny_judge):
    Path("long.csv").write_text(f"premise,hypothesis,label\nA dog.,A cat.,neutral\n{'dog ' * 40},A cat.,neutral\n")
    assert "labelled pair 2" in train("--output", "mine", "--train", "long.csv").error
    assert "projection" in train("--output", "mine", "--projection", 64).error
    assert "--train" in cli("train", "--recipe", "judge", "--model", tiny_judge, "--output", "mine").error
    assert not Path("mine").exists()
