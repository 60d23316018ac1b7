"""Fine-tuning a trained model, and the topic map that each run fits."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from sbert_entail import LABELS, EntailmentModel, adapt
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.search import fit_topic_map, topic_vectors
from sbert_entail.search.calibration import calibrate_search
from sbert_entail.training.changes import Change, compare
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.recipe import load_recipe
from tests import parts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The tiny encoder cannot read the everyday pairs.


def cosines(model, base, texts=parts.UNSEEN.premises[:50]):
    return (topic_vectors(model, texts) * base.encode(texts, normalize_embeddings=True)).sum(axis=1)


def test_a_change_counts_what_was_gained_and_forgotten():
    pairs = parts.SEEN.select(range(4))
    right, wrong = np.eye(3)[pairs.labels], np.eye(3)[(np.array(pairs.labels) + 1) % 3]
    before, after = np.stack([*right[:2], *wrong[2:]]), np.stack([wrong[0], *right[1:]])
    assert compare(NamedPairs("toy", None, pairs), before, after) == Change("toy", 4, 0.5, 0.75, 2, 1)


def test_replayed_pairs_have_the_models_own_answers_as_targets(trained):
    recipe = load_recipe("adapt", {"train": "toy", "repeats": 3, "replay": 2})
    rows = Mixture(recipe, [NamedPairs("toy", None, parts.SEEN.select(range(4)))], trained).to_dataset()
    replayed = rows.filter(lambda row: row["premise"] not in parts.SEEN.premises[:4])
    assert (len(rows), len(replayed)) == (12 + 24, 24)
    np.testing.assert_allclose(np.array(replayed["label"])[:, :3], trained.predict_proba(replayed), atol=1e-4)


@pytest.mark.parametrize(("count", "rows"), [(3, 8), (8, 8), (13, 16)])
def test_several_processes_get_whole_batches_and_lose_no_pair(count, rows):
    pairs = parts.SEEN.select(range(count))
    dataset = Mixture(load_recipe(), [NamedPairs("toy", None, pairs)]).to_dataset(multiple=8)
    assert len(dataset) == rows
    assert set(dataset["hypothesis"]) == set(pairs.hypotheses)


def test_adapt_learns_keeps_the_head_and_reports(saved, trained):
    rotated = parts.dataset(24).map(lambda row: {"label": (row["label"] + 1) % 3})
    result = adapt(rotated, "out", model=saved, eval_pairs=rotated, learning_rate=2e-3, repeats=30, replay=0.2)
    own, everyday = result.changes
    assert own.after > own.before + 0.3
    assert own.after == pytest.approx(
        np.mean(result.model.predict_proba(rotated).argmax(axis=1) == rotated["label"][:])
    )
    assert everyday.name.startswith("Everyday")
    assert f"{own.gained} were gained" in str(result)
    torch.testing.assert_close(result.model.head.folded(), trained.head.folded())
    with pytest.raises(FileExistsError):
        adapt(rotated, "out", model=saved)


def test_the_search_is_calibrated_on_the_dev_pairs_and_never_on_the_training_pairs(trained, plain):
    fit_topic_map(trained, parts.SEEN.premises[:200], plain)
    trained.save("start")
    dev, quick = parts.UNSEEN.select(range(90)), {"model": "start", "repeats": 1, "replay": 0.1}
    assert not adapt(parts.dataset(90), "without", **quick).model.topic_map.ranking
    model = adapt(parts.dataset(90), "with", eval_pairs=dev.to_dataset(), calibrate=True, **quick).model
    stored, labels = dict(model.topic_map.ranking), [LABELS[label] for label in dev.labels]
    assert any(name.startswith("floor") for name in stored)
    again = calibrate_search(model, zip(dev.premises, dev.hypotheses, labels, strict=True))
    assert stored == pytest.approx(again, abs=0.02)


def test_the_command_prints_the_changes_and_needs_a_trained_model(cli, encoder, saved, pairs_file):
    words = ("train", "--recipe", "adapt", "--output", "out", "--repeats", 1)
    assert "Give --train" in cli(*words).error
    assert "nothing to adapt" in cli(*words, "--train", pairs_file, "--model", encoder).error
    own, everyday = cli(*words, "--train", pairs_file, "--model", saved).out.splitlines()[-2:]
    assert "trained on" in own
    assert "held out" in everyday


def test_the_ready_made_model_is_the_base_of_an_adapters_checkpoints(cli, ready, pairs_file):
    words = ("--train", pairs_file, "--max-train", 4, "--lora-rank", 2, "--topic-texts", 0, "--precision", "fp32")
    still = ("--learning-rate", 0, "--projection-learning-rate", 0, "--epochs", 2, "--eval", "few.parquet")
    parts.dataset(3).to_parquet("few.parquet")
    # The best checkpoint is loaded at the end, and with it the adapter's base.
    assert cli("train", "--model", "ready-made", *words, *still, "--output", "out", "--json").json["best_step"]
    shutil.rmtree("out/checkpoints")
    parts.assert_same_weights(EntailmentModel("out")[0], EntailmentModel.pretrained()[0])
    assert str(Path.cwd()) not in Path("out/config.json").read_text()


def test_each_run_fits_the_topic_map_to_the_first_encoder(train, encoder):
    parts.SEEN.select(range(300)).to_dataset().to_parquet("more.parquet")
    words, base = ("--train", "more.parquet", "--batch-size", 64, "--learning-rate", 3e-3), EntailmentModel(encoder)
    words += ("--topic-texts", 1000)
    assert train("first", *words).json
    assert train("second", *words, "--model", "first", "--new-head").json
    strangers = base.encode(parts.UNSEEN.premises[:100], normalize_embeddings=True).reshape(2, 50, -1).prod(0).sum(1)
    for name in ("first", "second"):
        assert 1 - cosines(EntailmentModel(name), base).mean() < (1 - strangers.mean()) / 2
    assert train("third", "--model", "second", "--topic-texts", 0).json
    assert EntailmentModel("third").topic_map is None
