import json
import os
import signal
from pathlib import Path

import pytest
import torch
from datasets import ClassLabel, Dataset
from transformers import TrainerCallback, set_seed

from sbert_entail import LABELS, EntailmentEvaluator, EntailmentLoss, EntailmentModel, EntailmentTrainer
from sbert_entail.core.errors import DataError
from tests import parts


def fitted(encoder, data, loss=None, **changes):
    set_seed(0)
    model = EntailmentModel(encoder, device="cpu")
    loss = EntailmentLoss(model, **loss) if loss else None
    EntailmentTrainer(model=model, args=parts.arguments(**changes), train_dataset=data, loss=loss).train()
    return model


def assert_alike(first, second):
    parts.assert_same_weights(first, second, 1e-6)


def in_order(order):
    rows = parts.dataset().to_dict()
    return Dataset.from_dict(rows | {"label": [order.index(LABELS[label]) for label in rows["label"]]})


@pytest.mark.parametrize("order", [LABELS[::-1], ("contradiction", "entailment", "neutral")])
def test_the_order_of_label_ids_changes_nothing(encoder, order):
    usual = fitted(encoder, parts.dataset())
    assert_alike(usual, fitted(encoder, in_order(order).cast_column("label", ClassLabel(names=list(order)))))
    assert_alike(usual, fitted(encoder, in_order(order), loss={"labels": order}))


def test_columns_are_taken_by_name_with_no_advice_to_swap_them(encoder, caplog):
    rows = parts.dataset().to_dict()
    untidy = {"idx": range(64), "hypothesis": rows["hypothesis"], "genre": ["toy"] * 64, "premise": rows["premise"]}
    untidy["label"] = [LABELS[label].title() for label in rows["label"]]
    assert_alike(fitted(encoder, parts.dataset()), fitted(encoder, Dataset.from_dict(untidy)))
    assert "column" not in caplog.text.lower()


def test_a_stream_is_read_by_name_too(encoder):
    order = LABELS[::-1]
    named = in_order(order).cast_column("label", ClassLabel(names=list(order)))
    reordered = named.select_columns(["label", "hypothesis", "premise"]).to_iterable_dataset()
    assert_alike(fitted(encoder, parts.dataset().to_iterable_dataset()), fitted(encoder, reordered))


def test_a_bad_label_is_refused_with_its_row_before_training(encoder):
    with pytest.raises(DataError, match="row 63: unknown label 3"):
        fitted(encoder, Dataset.from_dict(parts.dataset().to_dict() | {"label": [0, 1, 2] * 21 + [3]}))


def test_two_and_three_classes_train_together(encoder):
    rows = parts.dataset(8).to_dict()
    two = Dataset.from_dict(rows | {"label": ["not_entailment" if label else "entailment" for label in rows["label"]]})
    assert fitted(encoder, {"three": parts.dataset(16), "two": two}).head.steps == 3


def test_a_prompt_in_training_is_the_prompt_in_prediction(encoder):
    fitted(encoder, parts.dataset(), prompts="a person is ").save("prompted")
    model = EntailmentModel("prompted")
    assert model.encode("asleep") == pytest.approx(model.encode("a person is asleep", prompt=""), abs=1e-6)


def test_the_best_checkpoint_is_restored_when_it_is_not_the_last(plain):
    class Spoil(TrainerCallback):
        """From step 60 on, the head is turned against the truth."""

        def on_step_begin(self, args, state, control, model, **_):
            if state.global_step == 60:
                model.head.coefficients.data.neg_()

    every = {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": 30, "save_steps": 30}
    trainer = EntailmentTrainer(
        model=plain,
        args=parts.arguments(
            max_steps=90, learning_rate=2e-3, load_best_model_at_end=True, metric_for_best_model="accuracy", **every
        ),
        train_dataset=parts.dataset(720),
        evaluator=EntailmentEvaluator(parts.UNSEEN.premises, parts.UNSEEN.hypotheses, parts.UNSEEN.labels),
        callbacks=[Spoil()],
    )
    trainer.train()
    assert trainer.state.best_global_step < 90
    parts.assert_same_weights(plain, EntailmentModel(trainer.state.best_model_checkpoint), 1e-6)
    assert not torch.allclose(plain.head.weight, EntailmentModel("run/checkpoint-90").head.weight)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_checkpoint_and_the_old_handler(plain, number):
    class Signal(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            if state.global_step == 2:
                os.kill(os.getpid(), number)

    handler = signal.getsignal(number)
    arguments = parts.arguments(max_steps=8, save_strategy="steps")
    with pytest.raises(KeyboardInterrupt, match="after step 3"):
        EntailmentTrainer(model=plain, args=arguments, train_dataset=parts.dataset(), callbacks=[Signal()]).train()
    assert json.loads(Path("run/checkpoint-3/trainer_state.json").read_text())["global_step"] == 3
    assert signal.getsignal(number) is handler


@pytest.mark.parametrize("in_a_dict", [False, True])
def test_a_transform_is_applied_to_each_batch_and_may_make_the_columns(encoder, in_a_dict):
    calls = []

    def split(batch):
        calls.append(len(batch["both"]))
        premises, hypotheses = zip(*(text.split("|") for text in batch["both"]), strict=True)
        return {"hypothesis": hypotheses, "premise": premises, "label": batch["name"]}

    usual = parts.dataset()
    both = [f"{row['premise']}|{row['hypothesis']}" for row in usual]
    data = Dataset.from_dict({"both": both, "name": [LABELS[label] for label in usual["label"]]}).with_transform(split)
    models = [fitted(encoder, {"nli": one} if in_a_dict else one, max_steps=16) for one in (usual, data)]
    assert_alike(*models)
    assert sum(calls) >= 2 * len(data)
