import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from sentence_transformers.sentence_transformer.modules import StaticEmbedding

from sbert_entail import EntailmentEvaluator, EntailmentLoss, EntailmentModel, EntailmentTrainer
from tests import parts

LABELS = torch.tensor(parts.UNSEEN.labels[:12])


def test_fit_in_one_line(plain):
    plain.fit(train_objectives=[(parts.loader(), EntailmentLoss(plain))], warmup_steps=1, output_path="out")
    assert type(plain) is EntailmentModel
    np.testing.assert_allclose(
        EntailmentModel("out", device="cpu").predict_proba(parts.PAIRS), plain.predict_proba(parts.PAIRS), atol=1e-6
    )


def test_fit_with_an_evaluator_and_checkpoints(plain):
    evaluator = EntailmentEvaluator(parts.dataset(16), name="dev")
    objectives = [(parts.loader(), EntailmentLoss(plain))]
    plain.fit(
        objectives, evaluator, warmup_steps=1, output_path="best", checkpoint_path="steps", checkpoint_save_steps=4
    )
    assert EntailmentModel("steps/checkpoint-4").head.steps == 4
    assert evaluator(EntailmentModel("best")) == evaluator(plain)


def test_fit_drops_labels_that_are_all_zero(plain, caplog):
    plain.fit([(parts.loader(labels=[0] * 64), EntailmentLoss(plain))], warmup_steps=0)
    assert plain.head.intercept.argmax() == 0
    assert caplog.text.count("taken to be 0") == 1


@pytest.mark.parametrize("route", ["fit", "stock", "stock with a dict", "ours"])
@pytest.mark.parametrize("encoder_rate", [2e-5, 1e-3])
def test_the_head_has_its_own_rate_on_every_route(plain, route, encoder_rate):
    """Adam's first step moves each parameter by its rate."""
    loss = EntailmentLoss(plain, head_learning_rate=0.05)
    layer = plain[0].model.encoder.layer[0].output.dense
    before = layer.bias.detach().clone()
    settings, data = parts.arguments(max_steps=1, learning_rate=encoder_rate), parts.dataset()
    if route == "fit":
        plain.fit([(parts.loader(), loss)], warmup_steps=0, steps_per_epoch=1, optimizer_params={"lr": encoder_rate})
    elif route == "stock with a dict":
        SentenceTransformerTrainer(plain, settings, {"nli": data}, loss={"nli": loss}).train()
    else:
        (EntailmentTrainer if route == "ours" else SentenceTransformerTrainer)(plain, settings, data, loss=loss).train()
    assert plain.head.intercept.abs().max().item() == pytest.approx(0.05, rel=1e-3)
    assert (layer.bias - before).abs().max().item() == pytest.approx(encoder_rate, rel=1e-2)


def test_the_stock_trainer_matches_a_real_group_through_warm_up_decay_and_clipping(plain):
    other = copy.deepcopy(plain)
    for model, trainer in ((plain, SentenceTransformerTrainer), (other, EntailmentTrainer)):
        settings = parts.arguments(max_steps=8, warmup_steps=3, weight_decay=0.1, max_grad_norm=0.01)
        trainer(model, settings, parts.dataset(), loss=EntailmentLoss(model)).train()
    parts.assert_same_weights(plain, other, 1e-6)


def test_a_group_that_the_user_gave_the_head_holds(plain):
    settings = parts.arguments(max_steps=1, learning_rate_mapping={"entailment_head": 0.3})
    SentenceTransformerTrainer(plain, settings, parts.dataset(), loss=EntailmentLoss(plain)).train()
    assert plain.head.intercept.abs().max().item() == pytest.approx(0.3, rel=1e-3)


def test_the_head_is_clipped(plain):
    settings = parts.arguments(max_steps=1, optim="sgd", max_grad_norm=1e-3)
    SentenceTransformerTrainer(
        plain, settings, parts.dataset(), loss=EntailmentLoss(plain, head_learning_rate=1)
    ).train()
    assert 0 < plain.head.intercept.norm() <= 1e-3


def test_beside_another_loss(plain):
    data = {"nli": parts.dataset(16), "alike": parts.dataset(16).remove_columns("label")}
    losses = {"nli": EntailmentLoss(plain), "alike": MultipleNegativesRankingLoss(plain)}
    EntailmentTrainer(plain, parts.arguments(max_steps=4), data, loss=losses).train()
    assert plain.head.steps == 2


def test_the_default_learns_in_a_hundred_steps_and_the_papers_start_lags(encoder):
    accuracy = {}
    for init, rate in (("standardised", 0.02), ("paper+1", 0.006)):
        torch.manual_seed(0)
        model = SentenceTransformer(encoder, device="cpu")
        loss = EntailmentLoss(model, init=init, head_learning_rate=rate)
        settings = parts.arguments(max_steps=100, learning_rate=2e-3, per_device_train_batch_size=16)
        EntailmentTrainer(model, settings, parts.SEEN.to_dataset(), loss=loss).train()
        accuracy[init] = EntailmentEvaluator(parts.UNSEEN.to_dataset())(model)["accuracy"]
    assert accuracy["standardised"] > max(0.8, accuracy["paper+1"])


def test_left_out_scores_get_no_weight_and_the_scale_is_saved(plain):
    loss = EntailmentLoss(plain, scores="E,C", scale=3, init="paper")
    EntailmentTrainer(plain, parts.arguments(), parts.dataset(), loss=loss).train()
    plain.save("out")
    head = EntailmentModel("out").head
    assert head.weight.ne(0).all(dim=0).tolist() == [True, False, True, False, False]
    assert head.scale == 3


def test_the_loss_is_the_cross_entropy_of_the_predictions(trained):
    trained.eval()
    probabilities = trained.predict_proba(parts.PAIRS)
    three = EntailmentLoss(trained)(parts.features(trained), LABELS)
    assert three.item() == pytest.approx(-np.log(probabilities[range(12), LABELS]).mean(), abs=1e-4)
    two = EntailmentLoss(trained, labels=["entailment", "not_entailment"])(parts.features(trained), torch.ones(12))
    assert two.item() == pytest.approx(-np.log(probabilities[:, 1:].sum(axis=1)).mean(), rel=1e-3)
    reordered = EntailmentLoss(trained, labels=["contradiction", "neutral", "entailment"])
    assert reordered(parts.features(trained), 2 - LABELS) == three


def test_unlabelled_pairs_are_skipped_and_counted(trained, caplog):
    loss = EntailmentLoss(trained.eval())
    one_missing = loss(parts.features(trained), torch.cat([torch.tensor([-1]), LABELS[1:]]))
    torch.testing.assert_close(one_missing, loss(parts.features(trained, parts.PAIRS[1:]), LABELS[1:]))
    all_missing = loss(parts.features(trained), torch.full((12,), -1))
    all_missing.backward()
    assert all_missing == 0
    assert not trained.head.coefficients.grad.any()
    assert "Skipped 13 unlabelled" in caplog.text
    assert caplog.text.count("0 entailment, 1 neutral") == 1


@pytest.mark.parametrize("label", [3, -2, 0.5])
def test_another_label_is_refused_with_its_row(plain, label):
    with pytest.raises(ValueError, match=f"Row 1 of the batch has the label {label}"):
        EntailmentLoss(plain)(parts.features(plain, parts.PAIRS[:2]), torch.tensor([0, label]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_encoder(plain, dtype):
    loss = EntailmentLoss(plain)
    value = loss(parts.features(plain.to(dtype)), LABELS)
    value.backward()
    assert value.dtype == plain.head.coefficients.grad.dtype == torch.float32
    assert all(parameter.grad.isfinite().all() for parameter in plain.parameters() if parameter.grad is not None)


def test_an_odd_width_is_refused_until_projected():
    model = EntailmentModel(parts.make_encoder("odd", width=15, heads=3))
    with pytest.raises(ValueError, match="width 15.*projection"):
        EntailmentLoss(model)
    model.add_projection(16)
    assert EntailmentLoss(model).head is model.head


def test_a_third_column_is_refused(plain):
    data = parts.dataset().add_column("genre", ["the park"] * 64)
    with pytest.raises(ValueError, match="two columns of text"):
        SentenceTransformerTrainer(plain, parts.arguments(), data, loss=EntailmentLoss(plain)).train()


def test_a_trained_head_is_kept_and_never_replaced_unasked(trained):
    head = trained.head
    assert EntailmentLoss(trained, scale=6).head is head
    with pytest.raises(ValueError, match="remove_head"):
        EntailmentLoss(trained, scores="E")
    trained.remove_head()
    assert not EntailmentLoss(trained, scores="E").head.is_trained


def test_an_encoder_with_no_transformer(plain):
    model = EntailmentModel(modules=[StaticEmbedding(plain.tokenizer, embedding_dim=16)], device="cpu")
    model.add_projection(24)
    EntailmentTrainer(model, parts.arguments(), parts.dataset()).train()
    model.save("static")
    np.testing.assert_allclose(
        EntailmentModel("static", device="cpu").predict_proba(parts.PAIRS), model.predict_proba(parts.PAIRS), atol=1e-6
    )


def test_a_subclass_keeps_its_methods(encoder):
    class Mine(SentenceTransformer):
        def greet(self):
            return "hello"

    model = Mine(encoder)
    EntailmentLoss(model)
    assert isinstance(model, EntailmentModel)
    assert model.greet() == "hello"


def test_the_optimizer_hooks_keep_no_model_alive(encoder):
    model = SentenceTransformer(encoder)
    head = weakref.ref(EntailmentLoss(model).head)
    del model
    gc.collect()
    assert head() is None
