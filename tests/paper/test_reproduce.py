import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sbert_entail import EntailmentModel
from sbert_entail.paper import printed
from sbert_entail.paper.markdown import to_markdown
from sbert_entail.paper.plan import SCALES, TABLES, Row
from tests import parts

OWN = ["--train", "pairs.parquet", "--eval", "pairs.parquet"]


@pytest.fixture
def tiny(encoder):
    Path("data/mnli").mkdir(parents=True)
    for name in ("train", "dev_matched", "dev_mismatched"):
        parts.dataset(40).to_parquet(f"data/mnli/{name}.parquet")
    parts.dataset(30).to_parquet("data/sick_test.parquet")
    return ["--output", "out", "--data", "data", "--vectors", encoder, "--encoder", encoder, "--hidden", "4"]


def test_every_table(cli, tiny):
    command = ["reproduce", "all", "--corpus", "mnli", "--epochs", 1, *tiny]
    first, second, third, fourth = tables = cli(*command, "--json").json
    assert [row["model"] for row in first["rows"]] == ["Random", "p,h", "HM", "Ours", "HM+attn", "Ours+attn"]
    assert [row["parameters"]["head"] for row in second["rows"]] == [18, 12, 9, 9, 6, 6]
    assert first["rows"][3]["accuracy"] == second["rows"][0]["accuracy"]
    assert third["rows"][1]["accuracy"]["MNLI mismatched"]["paper"] == "73.7"
    assert [row["set"] for row in fourth["rows"] if "missing" not in row] == ["SICK"]
    assert [mean["paper_over_all"] for mean in fourth["means"]] == ["-0.4", "+2.1"]

    head = EntailmentModel("out/mnli/ecn/model").head
    assert second["weights"]["mnli"][2] == [*head.weight[2, :3].tolist(), head.bias[2].item()]
    for name, row in zip(("hm-attn", "ours-attn"), first["rows"][-2:], strict=True):
        report = cli(
            "evaluate", "--model", f"out/mnli/{name}/model", "--data", "data/mnli/dev_matched.parquet", "--json"
        )
        assert report.json["accuracy"] == row["accuracy"]["MNLI matched"]["value"]

    shutil.rmtree("out/mnli/random/model")  # A table needs only the records.
    again = cli(*command)
    assert "training" not in again.err
    assert "scoring" not in again.err
    for number, table in enumerate(tables, 1):
        assert json.loads(Path(f"out/table-{number}.json").read_text()) == table
        assert Path(f"out/table-{number}.md").read_text() in again.out
    assert "**FN+ is missing.**" in again.out

    parts.dataset(20).to_parquet("data/mpe_test.parquet")
    later = cli(*command)
    assert (later.err.count("scoring"), later.err.count("training")) == (2, 0)
    assert "hidden was 4 and is now 6" in cli(*command, "--hidden", 6).error
    Path("out/mnli/ph/record.json").write_text("{")
    assert "record.json is damaged" in cli(*command).error
    Path("out/mnli/ph/record.json").unlink()
    assert "no record of its run" in cli(*command).error


def test_two_processes_share_the_runs_and_a_stopped_one_goes_on(cli, tiny, pairs_file):
    command = ["reproduce", "3", *OWN, *tiny, "--epochs", "20"]
    with open("log", "w") as log:
        other = subprocess.Popen([sys.executable, "-m", "sbert_entail", *command], stderr=log)
        while other.poll() is None and not list(Path("out").glob("own/hm-sbert/*/checkpoints/checkpoint-*")):
            time.sleep(0.01)
        other.send_signal(signal.SIGINT)
        (resumed,) = (outcome := cli(*command, "--json")).json
        assert other.wait(60) == 130
    assert "The same command goes on" in Path("log").read_text()
    assert "Resuming from out/own/hm-sbert" in outcome.err
    shutil.rmtree("out")
    (unbroken,) = cli(*command, "--json").json
    assert [row["accuracy"] for row in resumed["rows"]] == [row["accuracy"] for row in unbroken["rows"]]


def test_the_best_rate_is_kept(cli, tiny, pairs_file, monkeypatch):
    monkeypatch.setitem(TABLES, 3, tuple(Row(row.name, row.title) for row in TABLES[3]))
    (table,) = cli("reproduce", 3, *OWN, *tiny, "--rates", 1e-9, 0.3, "--epochs", 4, "--json").json
    for row, shown in zip(TABLES[3], table["rows"], strict=True):
        trials = json.loads(Path("out/own", row.name, "record.json").read_text())["trials"]
        assert trials["0.3"]["dev_accuracy"] > trials["1e-09"]["dev_accuracy"]
        assert shown["accuracy"]["Dev"]["value"] == trials["0.3"]["dev_accuracy"]
        assert [path.name for path in Path("out/own", row.name).iterdir() if path.is_dir()] == ["model"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["4", "--corpus", "snli"], "trained on MultiNLI"),
        (["1", "--train", "pairs.parquet"], "both --train and --eval"),
        (["1"], "snli_train.jsonl"),
        (["1", "--corpus", "mnli", "--vectors", "glove.txt"], "glove.txt does not exist"),
    ],
)
def test_refusals(cli, tiny, words, message):
    assert message in cli("reproduce", words[0], *tiny, *words[1:]).error


def test_the_papers_scale():
    scale, (baseline, ours) = SCALES["paper"], TABLES[3]
    assert scale.rates_for(TABLES[1][-1]) == (0.06, 0.08, 0.1, 0.3, 0.5)
    lstm = scale.recipe(TABLES[1][3], "snli", "folder", 0.1)
    assert (lstm.optimizer, lstm.batch_size, lstm.epochs, lstm.init, lstm.max_train) == ("sgd", 64, 20, "paper+1", 0)
    recipes = [scale.recipe(row, corpus, "bert", 0) for row in (baseline, ours) for corpus in ("snli", "mnli")]
    assert [(one.learning_rate, one.head_learning_rate, one.batch_size) for one in recipes] == [
        (2e-5, 2e-5, 8),
        (2e-5, 2e-5, 4),
        (2e-5, 0.006, 8),
        (2e-6, 0.006, 4),
    ]


def test_the_printed_gains_follow_from_the_printed_accuracies():
    for baseline, ours, gain in printed.TRANSFER.values():
        assert float(ours) - float(baseline) == pytest.approx(float(gain))


@pytest.mark.parametrize("number", TABLES)
def test_the_docs_show_the_recorded_tables(number):
    table = json.loads((parts.ROOT / "benchmarks" / "results" / f"table-{number}.json").read_text())
    page = (parts.ROOT / "docs" / "research" / "paper-results.md").read_text(encoding="utf-8").splitlines()
    rows = [line for line in to_markdown(table).splitlines() if line.startswith(("|", "#"))]
    assert len(rows) > 5
    assert [row for row in rows if row not in page] == []


def test_records_of_format_1_give_their_table_with_no_training(cli):
    shutil.copytree(parts.ROOT / "tests" / "fixtures" / "record-format-1", "out")
    words = ("--train", "out/pairs.csv", "--eval", "out/pairs.csv", "--encoder", "encoder", "--output", "out")
    (table,) = cli("reproduce", 3, *words, "--json").json
    assert table["rows"][1]["accuracy"]["Dev"]["value"] == 8 / 12
    record = Path("out/own/ours-sbert/record.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    assert "newer release" in cli("reproduce", 3, *words).error
