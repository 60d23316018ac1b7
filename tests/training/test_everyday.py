"""The options of the everyday recipes."""

import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sbert_entail import LABELS, EntailmentModel
from sbert_entail.core.errors import ModelError
from sbert_entail.data.pairs import LabelledPairs, NamedPairs
from sbert_entail.model.entailment_model import projection_of
from sbert_entail.model.head import EntailmentHead
from sbert_entail.model.loading import merge_difference
from sbert_entail.training.batching import LengthSampler, MiningSampler
from sbert_entail.training.calibration import calibrate
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.recipe import load_recipe
from sbert_entail.training.teacher import Teacher
from shipped.embeddings.weights import save_difference
from tests import parts
from tests.parts import make_teacher


@pytest.mark.parametrize(
    "labels", [["CONTRADICTION", "entailment", "neutral"], ["neutral", "entails", "CONTRADICTION"]]
)
def test_a_teachers_label_order_is_read_and_its_answers_are_cached(encoder, labels):
    name = make_teacher(encoder, labels, "CONTRADICTION")
    first = Teacher(name).predict_proba(parts.PAIRS[:8])
    assert (first.argmax(axis=1) == LABELS.index("contradiction")).all()
    again, asked = Teacher(name), []
    again.model[0].register_forward_hook(lambda _, inputs, __: asked.append(len(inputs[0]["input_ids"])))
    np.testing.assert_allclose(again.predict_proba(parts.PAIRS * 2)[:8], first, atol=1e-6)
    assert sum(asked) == 4
    other = Teacher(make_teacher(encoder, labels, "neutral"))  # Other weights under the same name.
    assert (other.predict_proba(parts.PAIRS).argmax(axis=1) == LABELS.index("neutral")).all()


def test_a_teacher_that_does_not_name_its_labels_is_refused(encoder):
    with pytest.raises(ModelError, match="id2label"):
        Teacher(make_teacher(encoder, ["LABEL_0", "LABEL_1", "LABEL_2"], "LABEL_0"))


@pytest.mark.parametrize("kind", [LengthSampler, MiningSampler])
@given(count=st.integers(1, 90), size=st.integers(1, 20))
def test_an_epoch_has_each_pair_once(kind, count, size):
    sampler = kind({"premise": parts.SEEN.premises[:count], "hypothesis": parts.SEEN.hypotheses[:count]}, size, False)
    batches = list(sampler)
    assert len(batches) == len(sampler)
    assert sorted(itertools.chain.from_iterable(batches)) == list(range(count))


def test_families_stay_together_and_mining_brings_a_subject_together():
    data = {
        "premise": [f"the topic{row // 2 % 20} case{row // 2}" for row in range(120)],
        "hypothesis": [f"h{row}" for row in range(120)],
    }
    batches = list(sampler := MiningSampler(data, 6, False))
    assert all(set(Counter(row // 2 for row in batch).values()) == {2} for batch in batches)
    assert np.mean([len({row // 2 % 20 for row in batch}) for batch in batches]) < 2  # By chance, it would be near 3.
    sampler.set_epoch(1)
    assert list(sampler) != batches


def test_several_data_sets_with_shares_and_both_label_spaces(train, pairs_file):
    parts.dataset(40).to_pandas().assign(label=["entailment", "not_entailment"] * 20).to_csv("two.csv")
    assert train("whole", "--train", "two.csv").json["pairs"] == 104
    assert train("part", "--train", "two.csv", "--max-train", 40, "--shares", 1, 3).json["pairs"] == 40
    data = json.loads(Path("part/entailment_card.json").read_text())["data"]
    assert [(part["name"], part["pairs"]) for part in data] == [(pairs_file, 10), ("two.csv", 30)]
    assert "a share for each of 1" in train("wrong", "--max-train", 40, "--shares", 1, 3).error


def test_an_adapter_is_checkpointed_resumed_and_merged(train, encoder, pairs_file):
    shutil.copytree(encoder, "base")
    words = ("--model", "base", "--lora-rank", 2, "--learning-rate", 0.01, "--save-steps", 4, "--mine", "--epochs", 1.5)
    assert train("out", *words).json["steps"] == 12
    unmerged = EntailmentModel("out/checkpoints/checkpoint-12").predict_proba(parts.PAIRS)
    whole = EntailmentModel("out")
    shutil.rmtree("out/checkpoints/checkpoint-12")
    assert "checkpoint-8" in train("out", *words, "--resume").err
    assert train("best", *words, "--eval", pairs_file, "--eval-steps", 4).json["best_step"]
    shutil.rmtree("base")
    model = EntailmentModel("out")
    parts.assert_same_weights(model, whole, 1e-6)
    np.testing.assert_allclose(model.predict_proba(parts.PAIRS), unmerged, atol=1e-4)
    query = "model.encoder.layer.0.attention.self.query.weight"
    change = model[0].get_parameter(query) - EntailmentModel(encoder)[0].get_parameter(query)
    assert torch.linalg.matrix_rank(change, rtol=1e-3) == 2


def test_the_shipped_difference_rebuilds_the_model_and_refuses_a_full_fine_tune(train, encoder, trained):
    assert train("out", "--lora-rank", 2, "--learning-rate", 0.01).json
    model, base = EntailmentModel("out"), EntailmentModel(encoder)
    with pytest.raises(ValueError, match="more than an adapter of rank 2"):
        save_difference(trained[0], base[0], projection_of(trained), 2, Path(), {})
    save_difference(model[0], base[0], projection_of(model), 2, Path(), {})
    base.add_projection(64)
    merge_difference(base[0], projection_of(base), Path())
    np.testing.assert_allclose(base.scores(parts.PAIRS), model.scores(parts.PAIRS), atol=1e-3)


def test_calibration_raises_the_likelihood_and_changes_no_label(train, pairs_file):
    plain, calibrated = train("plain", "--eval", pairs_file), train("out", "--eval", pairs_file, "--calibrate")
    assert calibrated.json["eval"]["confusion_matrix"] == plain.json["eval"]["confusion_matrix"]
    rows = parts.dataset(64)
    before, after = (EntailmentModel(name).predict_proba(rows)[range(64), rows["label"]] for name in ("plain", "out"))
    assert np.log(after).mean() > np.log(before).mean()


def test_calibrating_the_bias_makes_each_class_as_likely_as_it_is_frequent(train):
    rows = parts.dataset(400).filter(lambda row, number: row["label"] == 1 or number % 4 == 0, with_indices=True)
    rows.to_parquet("dev.parquet")
    assert train("out", "--eval", "dev.parquet", "--calibrate", "--calibrate-bias", 1).json
    shares = np.bincount(rows["label"]) / len(rows)
    np.testing.assert_allclose(EntailmentModel("out").predict_proba(rows).mean(axis=0), shares, atol=0.05)


def test_calibration_is_reported_on_pairs_that_it_did_not_see():
    """The head knows nothing, and the classes are balanced. Leaving a pair out makes its own class the rarest."""
    head, pairs = EntailmentHead(), LabelledPairs(["a"] * 3, ["b"] * 3, [0, 1, 2], LABELS)
    assert calibrate(head, torch.zeros(3, 5), pairs, bias=1)[1].argmin(dim=1).tolist() == pairs.labels


def test_distillation_moves_the_labels_towards_the_teacher(train, encoder):
    teacher = make_teacher(encoder, ["contradiction", "entailment", "neutral"], "contradiction")
    pairs = parts.SEEN.select(range(9))
    recipe = load_recipe(overrides={"teacher": teacher, "distil_weight": 0.25})
    answers = Teacher(teacher).predict_proba(list(zip(pairs.premises, pairs.hypotheses, strict=True)))
    targets = Mixture(recipe, [NamedPairs("toy", None, pairs)]).targets
    np.testing.assert_allclose(targets[:, :3], 0.75 * np.eye(3)[pairs.labels] + 0.25 * answers, atol=1e-6)
    words = ("--teacher", Path(teacher).absolute(), "--distil-weight", 1, "--epochs", 6, "--head-learning-rate", 0.3)
    assert train("out", *words).json
    assert str(Path.cwd()) not in Path("out/README.md").read_text()
    assert set(EntailmentModel("out").predict(parts.PAIRS)) == {"contradiction"}
    assert "--teacher" in train("other", "--distil-weight", 0.5).error
    assert "--distil-weight" in train("other", "--teacher", teacher).error


def test_a_second_pass_keeps_only_the_encoder(cli, saved, trained, pairs_file):
    words = ("--train", pairs_file, "--eval", pairs_file)
    words += ("--max-train", 0, "--learning-rate", 0, "--projection", 48, "--output", "out", "--json")
    outcome = cli("train", "--recipe", "everyday-search", "--model", saved, *words)
    assert outcome.json["pairs"] == 64 + 22
    assert "changes" not in outcome.json
    assert outcome.err.index("discards the trained head") < outcome.err.index("peak rates")
    model = EntailmentModel("out")
    assert (model.get_embedding_dimension(), model.head.scale, len(model)) == (48, 3, len(trained))
    parts.assert_same_weights(model[0], trained[0])


def test_a_new_head_learns_the_everyday_pairs_own_labels_and_its_card_says_so(cli, encoder, pairs_file):
    targets = Mixture(load_recipe("everyday"), [NamedPairs("toy", None, parts.SEEN)] * 2).targets
    assert set(targets.max(axis=1)) == {1}
    words = ("--train", pairs_file, pairs_file, "--eval", pairs_file, "--max-train", 32, "--projection", 64)
    assert cli("train", "--recipe", "everyday", "--model", encoder, "--output", "out", *words, "--json").json
    assert "everyday pairs (replayed, model-labelled), 16 pairs" in Path("out/README.md").read_text()
