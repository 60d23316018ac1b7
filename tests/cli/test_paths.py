"""No output may be an input. Each refusal comes before any model is loaded."""

import os
from pathlib import Path

import pytest

REFUSAL = "this command reads"
PAIRS = "premise,hypothesis,label\nA cat sleeps.,An animal sleeps.,entailment\n"


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files():
    Path("data").mkdir()
    Path("data/mine.csv").write_text(PAIRS)
    Path("link.csv").symlink_to("data/mine.csv")
    Path("linked").symlink_to("data")
    Path("data/loop").symlink_to(".")
    os.link("data/mine.csv", "twin.csv")


@pytest.mark.parametrize(
    "command",
    [
        "predict IN --output OUT",
        "predict --data IN --output OUT",
        "agreement IN --html OUT",
        "agreement other.csv --gold IN --html OUT",
        "search IN Query --html OUT",
        "search other.txt IN Query --html OUT",
        "search IN Query --save OUT",
        "conflicts other.txt IN --html OUT",
        "check IN --html OUT",
        "check answer.md --sources other.txt IN --html OUT",
        "facts export IN OUT",
        "train --train other.csv IN --output OUT",
        "export --model IN --output OUT",
    ],
)
def test_no_command_writes_over_what_it_reads(cli, files, command, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    before = everything()
    outputs = ["data/mine.csv", "./data/../data/mine.csv", "~/data/mine.csv", "link.csv", "linked/mine.csv", "twin.csv"]
    for source in ("data/mine.csv", "link.csv", "data", "linked/"):
        for output in outputs:
            words = [{"IN": source, "OUT": output}.get(word, word) for word in command.split()]
            assert REFUSAL in cli(*words, "--overwrite").error
    assert everything() == before


def test_a_model_is_not_replaced_by_what_is_made_from_it(cli, files):
    Path("data/checkpoints/step-5").mkdir(parents=True)
    for model in ("data", "linked", "data/checkpoints/step-5"):
        assert REFUSAL in cli("train", "--model", model, "--output", "data/", "--overwrite").error
        assert REFUSAL in cli("export", "--model", model, "--output", "data/", "--overwrite").error


def test_the_files_beside_a_store_are_part_of_it(cli):
    Path("team.db").touch()
    assert REFUSAL in cli("facts", "export", "team.db", "team.db-wal", "--overwrite").error


def test_standard_input_is_an_input(cli, files, monkeypatch):
    with open("link.csv") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert REFUSAL in cli("predict", "--output", "twin.csv", "--overwrite").error


def test_two_outputs_need_two_names(cli):
    assert "two outputs" in cli("search", "a.txt", "Query", "--html", "out", "--save", "./out").error


def test_an_output_may_lie_beside_its_input(cli, files):
    assert cli("sheets", "data/mine.csv", "--output", "data", "--annotators", "Ann").status == 0
    assert Path("data/mine.csv").read_text() == PAIRS
