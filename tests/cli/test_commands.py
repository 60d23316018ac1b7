import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from sbert_entail import LABELS, EntailmentModel, Judge
from sbert_entail.cli.commands import predict
from tests import parts


def table(rows, name="pairs.csv"):
    with open(name, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)
    return name


@pytest.fixture
def notes():
    return table([["id", "hypothesis", "premise"], *([f"00{n}", h, p] for n, (p, h) in enumerate(parts.PAIRS))])


def test_what_train_saves_is_used_by_new_processes(cli, encoder, pairs_file):
    summary = cli("train", "--model", encoder, "--train", pairs_file, "--eval", pairs_file, "--output", "out", "--json")
    report = parts.python("-m", "sbert_entail", "evaluate", "--model", "out", "--data", pairs_file, "--json")
    assert json.loads(report.stdout) == summary.json["eval"] | {"answered_by": "embeddings out"}
    lines = "".join(f"{premise}\t{hypothesis}\n" for premise, hypothesis in parts.PAIRS)
    labelled = parts.python("-m", "sbert_entail", "predict", "--model", "out", "--json", input=lines)
    assert [row["prediction"] for row in json.loads(labelled.stdout)] == list(
        EntailmentModel("out").predict(parts.PAIRS)
    )


@pytest.mark.parametrize(("words", "shown"), [(["train", "--help"], "--freeze-encoder"), (["--help"], "conflicts")])
def test_help_imports_nothing_slow(words, shown):
    done = parts.python("-X", "importtime", "-m", "sbert_entail", *words)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "sbert_entail.cli.options" in imported
    assert not imported & {"torch", "numpy", "datasets", "transformers", "pyarrow"}


def test_one_pair(cli, saved, trained):
    assert cli("predict", "--model", saved, *parts.PAIRS[0]).out.startswith(trained.predict(parts.PAIRS[0]) + " (")
    row = cli("predict", "--model", saved, "--json", *parts.PAIRS[0]).json
    np.testing.assert_allclose(
        [row[f"p_{label}"] for label in LABELS], trained.predict_proba(parts.PAIRS[0]), atol=1e-5
    )


@pytest.mark.parametrize(
    ("flags", "answered_by"),
    [
        ([], "judge ready-made"),
        (["--judge"], "judge ready-made"),
        (["--judge", "--model", "ready-made"], "judge ready-made"),
        (["--judge", "--model", "ready-made-large"], "judge ready-made-large"),
        (["--model", "ready-made"], "embeddings ready-made"),
    ],
)
def test_the_judge_answers_unless_a_model_is_named(cli, onnx_model, judge, flags, answered_by):
    pair = ("The gate is locked.", "The gate is not locked.")
    model = Judge(answered_by.split()[1]) if answered_by.startswith("judge") else onnx_model
    row = cli("predict", *pair, *flags, "--json").json
    assert row["answered_by"] == answered_by
    np.testing.assert_allclose([row[f"p_{label}"] for label in LABELS], model.predict_proba([pair])[0], atol=1e-5)
    assert cli("predict", *pair, *flags).out.endswith(f"), by the {answered_by}\n")
    labelled = table([["premise", "hypothesis", "label"], [*pair, "contradiction"]])
    assert cli("predict", labelled, *flags).out.endswith(f"\t{answered_by}\n")
    if model is not onnx_model:  # Embeddings are scored on torch, which is tested below.
        assert cli("evaluate", "--data", labelled, *flags).out.endswith(f"Answered by the {answered_by}.\n")


def test_download_prepares_both_judges(cli, onnx_model, judge, large_judge):
    folders = cli("download", "--json").json
    assert {"embeddings", "judge", "judge-large"} <= folders.keys()
    assert Judge(folders["judge-large"]).fingerprint() == large_judge.fingerprint()
    assert list(cli("download", "--only", "judge", "embeddings", "--json").json) == ["judge", "embeddings"]


@pytest.mark.parametrize("kind", ["csv", "tsv", "json", "jsonl"])
def test_a_file_keeps_its_columns_and_order_across_chunks(cli, saved, trained, notes, monkeypatch, kind):
    monkeypatch.setattr(predict, "CHUNK", 5)
    assert cli("predict", "--model", saved, notes, "--output", f"out.{kind}").status == 0
    rows = cli("predict", "--model", saved, f"out.{kind}", "--json").json
    assert [row["id"] for row in rows] == [f"00{n}" for n in range(len(parts.PAIRS))]
    assert (
        [row["prediction"] for row in rows]
        == [row["prediction_2"] for row in rows]
        == list(trained.predict(parts.PAIRS))
    )


def test_an_output_is_whole_or_absent_and_never_replaced_unasked(cli, saved, notes, monkeypatch):
    Path("out.csv").write_text("mine")
    assert "--overwrite" in cli("predict", "--model", saved, notes, "--output", "out.csv").error
    monkeypatch.setattr(predict, "CHUNK", 5)
    with open(notes, "a") as stream:
        stream.write("13,,A boy is asleep.\n")
    assert (
        "line 14: the hypothesis is empty"
        in cli("predict", "--model", saved, notes, "--output", "out.csv", "--overwrite").error
    )
    assert Path("out.csv").read_text() == "mine"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", notes]


def test_escape_codes_reach_a_file_but_no_pipe(cli, saved):
    text = "A boy \x1b[2J\x9b1m is\n\tasleep."
    words = ("predict", "--model", saved, table([["premise", "hypothesis"], [text, "=1+1"]]))
    for flags in ([], ["--json"]):
        assert not {"\x1b", "\x9b"} & set(cli(*words, *flags).out)
    assert cli(*words, "--json").json[0]["premise"] == text
    cli(*words, "--output", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as stream:
        assert list(csv.reader(stream))[1][:2] == [text, "'=1+1"]
    assert "\x1b" not in cli("predict", "--model", saved, "\x1b[2J.csv").error


def test_the_report_is_readable(cli, saved, pairs_file):
    report = cli("evaluate", "--model", saved, "--data", pairs_file, "--json").json
    text = cli("evaluate", "--model", saved, "--data", pairs_file).out
    assert text.startswith(f"Accuracy {report['accuracy']:.2%} on 64 pairs")
    assert text.splitlines()[-3].split()[:4] == ["contradiction", *map(str, report["confusion_matrix"][2])]


def test_errors_are_one_line(cli, saved, encoder, notes, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    for words, message in {
        ("predict", "--model", saved, "A boy is asleep.", " "): "the hypothesis is empty",
        ("predict", "--model", saved, "A", "boy", "sleeps"): "each in quotes",
        ("predict", "--model", saved, "A boy sleeps."): "each in quotes",
        ("predict", "--model", saved, "my pairs.csv"): "does not exist",
        ("predict", "--model", saved): "Standard input is empty",
        ("predict", "--model", saved, notes, "--device", "abacus"): "not available",
        ("predict", "--model", saved, notes, "--output", "out.xlsx"): "must end in",
        ("predict", "--model", encoder, notes): "no trained entailment head",
        ("predict", "--model", "./nowhere", notes): "does not exist",
        ("evaluate", "--model", saved, "--data", notes): "no label column",
    }.items():
        outcome = cli(*words)
        assert message in outcome.error
        assert (outcome.out, outcome.error.count("\n")) == ("", 1)
