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
    assert verdicts == ["supported", "contradicted", "disputed", "unsupported", "Unfaithful:"]
    assert "timetable.md, line 7:" in shown
    assert "Unfaithful: 1 of 4 claims supported, 1 contradicted, 1 unsupported, 1 disputed." in shown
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
    assert "2 answers" in outcome.err
    assert "line 2, id q2" in Path("page.html").read_text()


GOOD = {"answer": "It rains in Bergen.", "contexts": ["It rains in Bergen."]}


def test_a_short_answer_with_its_question(check):
    words = ("--question", "How long is the crossing?", "--sources", DATA / "ferry", "--fail")
    assert [check(answer, *words).status for answer in ("40 minutes.", "14 minutes.")] == [0, 3]


def test_bad_rows_are_unchecked_and_the_run_goes_on(check):
    bad = [{"question": "Why?"}, {"response": "It rains."}, {"answer": "It rains.", "contexts": [3]}, [1]]
    Path("all.jsonl").write_text("\n".join([*map(json.dumps, bad), "{cut", json.dumps(GOOD)]))
    outcome = check("all.jsonl", "--json", "--fail")
    result = json.loads(outcome.out)
    *unchecked, last = result["answers"]
    reasons = [answer["unchecked"][0]["reason"] for answer in unchecked]
    for reason, words in zip(
        reasons, ("no answer", "no contexts", "not text", "not a record", "not valid JSON"), strict=True
    ):
        assert words in reason
    assert (last["verdict"], result["verdicts"]["unchecked"], outcome.status) == ("faithful", 5, 4)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "lists.csv",
            """response,retrieved_contexts\nThe tug is red [2].,"['It rains.', ""The tug is red, and it's old.""]"\n""",
        ),
        ("arrays.csv", """response,retrieved_contexts\nThe tug is red [2].,"['It rains.'\n 'The tug is red.']"\n"""),
        ("run.json", '{"testCases": [{"actualOutput": "The tug is red.", "retrievalContext": ["The tug is red."]}]}'),
        (
            "documents.json",
            '[{"answer": "The tug is red.", "documents": [{"content": "The tug is red.", "meta": {}}]}]',
        ),
    ],
)
def test_exports_load_as_they_are(check, name, content):
    Path(name).write_text(content)
    assert check(name, "--json").json["verdicts"]["faithful"] == 1


def test_a_stopped_run_goes_on_where_it_was(check):
    rows = [GOOD | {"id": number} for number in range(3)]
    Path("all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    words, saved = ("all.jsonl", "--output", "out.jsonl", "--json"), Path("out.jsonl")
    check(*words)
    first, second, _ = saved.read_text().splitlines()
    saved.write_text(f"{json.dumps(json.loads(first) | {'risk': 0.123})}\n{second[:40]}")
    answers = check(*words).json["answers"]
    assert [answer["risk"] == 0.123 for answer in answers] == [True, False, False]
    assert list(map(json.loads, saved.read_text().splitlines())) == answers
    assert "--overwrite" in check(*words, "--threshold", "0.9").error
    assert len(check(*words, "--threshold", "0.9", "--overwrite").json["answers"]) == 3
    saved.write_text("My own notes.")
    assert "add --overwrite" in check(*words).error
    assert saved.read_text() == "My own notes."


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
