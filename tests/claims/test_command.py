import io
import json
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "examples" / "data"


@pytest.fixture
def check(cli, onnx_model, judge):
    return lambda *words: cli("check", *words)


def test_an_answer_against_a_folder(check):
    words = (DATA / "answer.md", "--sources", DATA / "ferry", "--html", "page.html")
    shown = check(*words).out
    verdicts = [line.split()[0] for line in shown.splitlines() if line[:1].isalpha()]
    assert verdicts == ["supported", "contradicted", "disputed", "unsupported"]
    assert "timetable.md, line 7:" in shown
    assert "2 of 4 claims supported (50%), 1 contradicted, 1 unsupported, 1 disputed." in shown
    assert "notice.txt, line 3" in Path("page.html").read_text()
    assert check(*words, "--json").json["share_supported"] == 0.5


def test_a_long_path_stays_on_one_line(check, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    source = Path(f"{'a long name ' * 10}.txt")
    source.write_text("The crossing takes 40 minutes.")
    assert f"for: {source}, line 1:\n" in check("The crossing takes 40 minutes.", "--sources", source).out


def test_fail_sets_the_status_and_text_stays_text(check, monkeypatch):
    assert check("The crossing takes 40 minutes.", "--sources", DATA / "ferry", "--fail").status == 0
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Owls \x1b[2J hunt [bold]mice.")))
    outcome = check("-", "--sources", DATA / "ferry", "--fail")
    assert outcome.status == 3
    assert r"Owls \x1b[2J hunt [bold]mice." in outcome.out


def test_answers_in_bulk(check):
    outcome = check(DATA / "answers.jsonl", "--json", "--html", "page.html")
    found = [(one["place"], one["id"], one["passed"]) for one in outcome.json["answers"]]
    assert found == [("line 1", "q1", True), ("line 2", "q2", False)]
    assert outcome.json["share_supported"] == 0.5
    assert "2/2" in outcome.err
    assert "line 2, id q2" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"question": "Why?"}, "line 2: Expected an object with an answer"),
        ({"response": "It rains."}, "line 2: Expected an object with its contexts"),
        ({"answer": "", "contexts": ["It rains."]}, "line 2: The answer is empty"),
        ({"answer": "It rains.", "contexts": []}, "line 2: The sources are empty"),
    ],
)
def test_a_bad_record_is_named(cli, record, message):
    Path("all.jsonl").write_text(f"{json.dumps({'answer': 'It rains.', 'context': 'It rains.'})}\n{json.dumps(record)}")
    assert f"all.jsonl, {message}" in cli("check", "all.jsonl").error


def test_bad_files_are_refused_before_any_work(cli):
    Path("scan.txt").write_bytes(bytes(range(256)) * 9)
    Path("empty.txt").touch()
    Path("mine.html").write_text("<p>Mine</p>")
    assert "binary" in cli("check", "It rains.", "--sources", "scan.txt").error
    assert "sources are empty" in cli("check", "It rains.", "--sources", "empty.txt").error
    assert "answer is empty" in cli("check", "empty.txt", "--sources", "mine.html").error
    assert "my answer.txt does not exist" in cli("check", "my answer.txt", "--sources", "mine.html").error
    assert "--sources" in cli("check", "It rains.").error
    assert "--overwrite" in cli("check", "It rains.", "--sources", DATA / "ferry", "--html", "mine.html").error
    assert "this command reads" in cli("check", "It rains.", "--sources", "mine.html", "--html", "mine.html").error
