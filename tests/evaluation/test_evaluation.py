from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from sbert_entail import LABELS, EntailmentEvaluator, EntailmentTrainer, load_pairs
from sbert_entail.evaluation.report import classification_report
from tests import parts
from tests.parts import UNSEEN


def test_the_metric_on_a_worked_example():
    report = classification_report([0, 0, 0, 1, 1], [0, 0, 1, 1, 1], LABELS)
    assert report["confusion_matrix"] == [[2, 0, 0], [1, 2, 0], [0, 0, 0]]
    assert report["f1"] == pytest.approx({"entailment": 0.8, "neutral": 0.8, "contradiction": 0})
    figures = [report[key] for key in ("accuracy", "accuracy_low", "accuracy_high", "macro_f1", "majority_baseline")]
    assert figures == pytest.approx([0.8, 0.3755, 0.9638, 0.8, 0.6], abs=1e-4)
    with pytest.raises(ValueError, match="labels from 0 to 2"):
        classification_report([3], [0], LABELS)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=40))
def test_the_figures_are_those_of_scikit_learn_and_scipy(rows):
    predictions, references = map(list, zip(*rows, strict=True))
    report = classification_report(predictions, references, LABELS)
    interval = binomtest(sum(first == second for first, second in rows), len(rows)).proportion_ci(method="wilson")
    assert [report["accuracy_low"], report["accuracy_high"]] == pytest.approx([*interval], abs=1e-9)
    assert report["macro_f1"] == pytest.approx(f1_score(references, predictions, average="macro"))


def test_three_lists_of_names_or_ids_or_one_data_set(trained):
    names = [LABELS[label] for label in UNSEEN.labels]
    right = np.mean(trained.predict(list(zip(UNSEEN.premises, UNSEEN.hypotheses, strict=True))) == names)
    for labels in (names, UNSEEN.labels, np.array(UNSEEN.labels)):
        evaluator = EntailmentEvaluator(UNSEEN.premises, UNSEEN.hypotheses, labels, name="dev")
        assert evaluator(trained)[evaluator.primary_metric] == pytest.approx(right)
    assert EntailmentEvaluator(UNSEEN.to_dataset())(trained)["accuracy"] == pytest.approx(right)


def test_two_classes_merge_neutral_and_contradiction(trained):
    two = load_pairs(UNSEEN.to_dataset(), labels={"neutral": "not_entailment", "contradiction": "not_entailment"})
    three = np.array(EntailmentEvaluator(UNSEEN.to_dataset()).report(trained)["confusion_matrix"])
    merged = [[three[0, 0], three[0, 1:].sum()], [three[1:, 0].sum(), three[1:, 1:].sum()]]
    for evaluator in (EntailmentEvaluator(two), EntailmentEvaluator(two["premise"], two["hypothesis"], two["label"])):
        assert evaluator.report(trained)["confusion_matrix"] == merged


def test_unequal_lengths():
    with pytest.raises(ValueError, match="unequal lengths"):
        EntailmentEvaluator(["A boy.", "A girl."], ["Someone."], [0, 0])


def test_only_training_writes_results_in_the_card(trained):
    evaluator = EntailmentEvaluator(parts.dataset(8), name="private")
    evaluator(trained)
    evaluator.report(trained)
    trained.save("evaluated")
    assert not any("private" in path.read_text() for path in Path("evaluated").glob("*") if "card" in path.name)
    assert "private" not in Path("evaluated/README.md").read_text()
    arguments = parts.arguments(eval_strategy="steps", eval_steps=3)
    EntailmentTrainer(trained, arguments, parts.dataset(), evaluator=evaluator).train()
    trained.save("trained")
    assert "private" in Path("trained/README.md").read_text()


def test_reports_need_only_the_light_install():
    loaded = parts.python("-c", "import sys, sbert_entail.evaluation.report; print(*sys.modules)").stdout.split()
    assert not {"torch", "datasets", "scipy", "sklearn"} & set(loaded)
