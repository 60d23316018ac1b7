"""``sbert-entail train`` in this process."""

import itertools
import json
import math
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoTokenizer, BertModel, RobertaConfig, RobertaModel

from sbert_entail import EntailmentModel
from sbert_entail.training.batching import LengthSampler
from tests import parts


def history(output):
    last = max(Path(output, "checkpoints").glob("checkpoint-*"), key=lambda path: int(path.name.partition("-")[2]))
    return json.loads((last / "trainer_state.json").read_text())["log_history"]


@pytest.mark.parametrize("recipe", ["default", "bert-large", "paper-snli", "paper-mnli"])
def test_the_benchmark_recipes_train(cli, encoder, pairs_file, recipe):
    cli("train", "--recipe", recipe, "--model", encoder, "--train", pairs_file, "--output", "out", "--max-steps", 2)
    model = EntailmentModel("out")
    assert model.head.steps == 2
    assert (model[-2].pooling_mode, model.get_embedding_dimension()) == (
        ("mean", 32) if "paper" in recipe else ("max", 1024)
    )


def test_the_log_shows_both_rates_through_the_warm_up(train):
    assert train("out", "--warmup", 0.5, "--log-steps", 1, "--learning-rate", 1e-5, "--head-learning-rate", 0.006).json
    shares = [0, 0.25, 0.5, 0.75, 1, 0.75, 0.5, 0.25]
    assert [entry["learning_rate"] / 1e-5 for entry in history("out")] == pytest.approx(shares)
    assert [entry["head_learning_rate"] / 0.006 for entry in history("out")] == pytest.approx(shares)


def test_a_sample_is_seeded(train):
    assert [
        train(name, "--max-train", 20, "--seed", seed).json["pairs"]
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    ] == [20] * 3
    parts.assert_same_weights(EntailmentModel("a"), EntailmentModel("b"), 1e-6)
    assert not torch.allclose(EntailmentModel("a").head.weight, EntailmentModel("c").head.weight)


@pytest.mark.parametrize("words", [("--batch-size", 4, "--gradient-accumulation", 2), ("--gradient-checkpointing",)])
def test_ways_to_save_memory_change_no_result(train, words):
    assert train("usual").json["steps"] == train("lean", *words).json["steps"] == 8
    parts.assert_same_predictions(EntailmentModel("usual"), EntailmentModel("lean"))


def test_gradient_checkpointing_computes_each_layer_twice(train, monkeypatch):
    from transformers.models.bert.modeling_bert import BertIntermediate

    calls, forward = [], BertIntermediate.forward
    monkeypatch.setattr(BertIntermediate, "forward", lambda *arguments: calls.append(1) or forward(*arguments))
    assert train("out", "--gradient-checkpointing").json["steps"] * 2 == len(calls)


@pytest.mark.parametrize("words", [(), ("--freeze-encoder",)])
def test_mixed_precision_saves_float32_and_reports_what_the_saved_model_gives(train, cli, pairs_file, words):
    summary = train("out", "--precision", "bf16", "--eval", pairs_file, *words).json
    assert (summary["precision"], EntailmentModel("out").dtype) == ("bf16", torch.float32)
    evaluated = cli("evaluate", "--model", "out", "--data", pairs_file, "--json").json
    assert summary["eval"]["confusion_matrix"] == evaluated["confusion_matrix"]


@pytest.mark.parametrize("projection", [0, 64])
def test_a_frozen_encoder_reads_each_text_once_and_equals_a_rate_of_zero(train, encoder, monkeypatch, projection):
    same = ("--epochs", 2, "--projection", projection, "--max-grad-norm", 0)
    assert train("still", "--learning-rate", 0, *same).json
    seen, forward = Counter(), BertModel.forward

    def counting(self, input_ids, **options):
        seen.update(tuple(row[row > 0].tolist()) for row in input_ids)
        return forward(self, input_ids, **options)

    with monkeypatch.context() as patch:
        patch.setattr(BertModel, "forward", counting)
        assert train("frozen", "--freeze-encoder", *same).json["steps"] == 16
    assert list(seen.values()) == [1] * len({*parts.SEEN.premises[:64], *parts.SEEN.hypotheses[:64]})
    parts.assert_same_weights(EntailmentModel("frozen")[0], EntailmentModel(encoder)[0])
    parts.assert_same_predictions(EntailmentModel("frozen"), EntailmentModel("still"))


@pytest.mark.parametrize("words", [(), ("--freeze-encoder",)])
def test_early_stopping_keeps_the_best_model(train, words):
    # The dev labels are rotated, so learning makes them worse.
    parts.dataset(64).map(lambda row: {"label": (row["label"] + 1) % 3}).to_parquet("rotated.parquet")
    summary = train("out", "--eval", "rotated.parquet", "--epochs", 20, "--eval-steps", 4, "--patience", 2, *words).json
    assert summary["best_step"] + 8 == summary["steps"] < 160
    parts.assert_same_weights(
        EntailmentModel("out"), EntailmentModel(f"out/checkpoints/checkpoint-{summary['best_step']}"), 1e-6
    )
    assert summary["eval"]["accuracy"] == pytest.approx(max(log.get("eval_dev_accuracy", 0) for log in history("out")))


def test_patience_with_only_one_evaluation(train, pairs_file):
    assert train("out", "--eval", pairs_file, "--patience", 2).json["steps"] == 8


def test_batches_of_like_length():
    data = parts.dataset(100)
    batches = list(sampler := LengthSampler(data, batch_size=8, drop_last=False, seed=1))
    lengths = sorted([len(data[row]["premise"]) for row in batch] for batch in batches)
    assert all(first[-1] <= second[0] for first, second in itertools.pairwise(lengths))
    assert list(sampler) == batches
    sampler.set_epoch(1)
    assert list(sampler) != batches


def test_the_usual_loggers(train):
    assert train("out", "--report-to", "tensorboard", "--log-steps", 1).json
    (events,) = Path("out").rglob("events.out.tfevents*")
    assert b"train/head_learning_rate" in events.read_bytes()


def test_a_model_is_replaced_only_when_asked(train):
    Path("out").mkdir()
    assert train("out").json
    before = Path("out/entailment_head.json").read_bytes()
    assert "--overwrite" in train("out", "--seed", 1).error
    assert "seed was 0 and is now 1" in train("out", "--seed", 1, "--resume").error
    assert "digest" in train("out", "--max-train", 32, "--resume").error
    assert "diverged" in train("out", "--overwrite", "--learning-rate", 1e30).error
    assert Path("out/entailment_head.json").read_bytes() == before
    assert train("out", "--overwrite", "--projection", 0).json
    assert EntailmentModel("out").get_embedding_dimension() == 32


@pytest.mark.parametrize("words", [(), ("--freeze-encoder", "--epochs", 1)])
def test_resuming_a_finished_run_changes_nothing(train, words):
    assert train("out", *words).json
    before = EntailmentModel("out")
    assert train("out", "--resume", *words).json["steps"] == 8
    parts.assert_same_weights(before, EntailmentModel("out"), 1e-6)


@pytest.mark.parametrize("recipe", ["default", "judge"])
def test_a_record_in_format_1_lets_its_run_resume(cli, encoder, tiny_judge, pairs_file, recipe):
    shutil.copytree(tiny_judge if recipe == "judge" else encoder, "start")
    words = ("train", "--recipe", recipe, "--model", "start", "--train", pairs_file, "--replay", 0, "--output", "out")
    assert cli(*words, "--max-steps", 1, "--json").json
    record = Path("out/checkpoints/run.json")
    shutil.copy(parts.ROOT / "tests" / "fixtures" / "run-format-1" / f"{recipe}.json", record)
    assert "Resuming from" in cli(*words, "--max-steps", 2, "--resume").err
    record.write_text('{"format_version": 2}')
    assert "newer release" in cli(*words, "--max-steps", 2, "--resume").error


def test_a_trained_model_is_trained_further(train, saved, trained):
    assert train("out", "--model", saved).json
    assert EntailmentModel("out").head.steps == trained.head.steps + 8


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--projection", 33), "must be even"),
        (("--scores", "E,X"), "Unknown score"),
        (("--patience", 1), "Add --eval"),
        (("--max-length", 99), "from 3 to 32"),
        (("--model", "./nowhere"), "does not exist"),
        (("--recipe", "paper"), "paper-mnli, paper-snli"),
        (("--report-to", "tensorbored"), "tensorbored"),
        (("--report-to", "wandb"), "wandb"),
    ],
)
def test_a_run_that_cannot_start_leaves_no_obstacle_to_the_next(train, words, message):
    assert message in train("out", *words).error
    assert not list(Path("out").glob("*"))


def test_nor_does_one_that_failed_before_its_first_checkpoint(train, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(BertModel, "forward", Mock(side_effect=MemoryError))
        train("out")
    assert train("out", "--batch-size", 4).json["steps"] == 16


def test_the_bert_large_recipe_starts_near_chance(cli, encoder, pairs_file):
    """Nothing learns, so the loss is that of the head's start once its statistics have settled."""
    still = ("--learning-rate", 0, "--head-learning-rate", 0, "--projection-learning-rate", 0, "--log-steps", 8)
    words = ("train", "--recipe", "bert-large", "--model", encoder, "--train", pairs_file, "--epochs", 2, *still)
    ours, steep = (cli(*words, "--json", *more).json for more in (["--output=a"], ["--output=b", "--head-start=2"]))
    assert abs(ours["loss"][-1][1] - math.log(3)) < 0.1 < steep["loss"][-1][1] - math.log(3)


def test_roberta_has_fewer_positions_than_its_config_says(train, encoder):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = RobertaConfig(vocab_size=len(parts.VOCABULARY), max_position_embeddings=18, pad_token_id=1, **sizes)
    RobertaModel(config).save_pretrained("roberta")
    AutoTokenizer.from_pretrained(encoder).save_pretrained("roberta")
    assert "from 3 to 16" in train("out", "--model", "roberta", "--max-length", 18).error
    assert train("out", "--model", "roberta", "--max-length", 16).json
    assert EntailmentModel("out").encode("the park " * 20).shape == (64,)


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
def test_another_programs_checkpoint_in_the_output_is_kept(train, flag):
    assert train("out").json
    Path("out/checkpoints/checkpoint-99").mkdir()
    Path("out/checkpoints/checkpoint-99/weights.bin").write_text("theirs")
    assert "checkpoint-99 was not written by sbert_entail" in train("out", flag).error
    assert Path("out/checkpoints/checkpoint-99/weights.bin").read_text() == "theirs"
