import io
import json
import re
from pathlib import Path

import pytest

from sbert_entail.cli import findings
from sbert_entail.facts.results import Fact
from sbert_entail.search.results import Pair, Results
from tests.facts.conftest import ALLOWED, FORBIDDEN, OTHERS

pytestmark = pytest.mark.usefixtures("onnx_model", "judge")


@pytest.fixture
def docs():
    Path("docs/team").mkdir(parents=True)
    Path("docs/office.md").write_text(f"# Office rules\n\n{OTHERS[0]}\nDogs are **allowed** in the building.\n")
    Path("docs/team/<b>.txt").write_text(f"{OTHERS[1]} {FORBIDDEN}\n")
    Path("docs/index.json").write_text("{}")
    return "docs"


def test_a_plain_file_keeps_its_json_keys(cli):
    Path("facts.txt").write_text("\n\n".join([ALLOWED, *OTHERS, FORBIDDEN]))
    found = cli("conflicts", "facts.txt", "--json").json
    assert found["conflicts"][0].pop("probability") > 0.5
    (pair,) = found["conflicts"]
    assert (found["statements"], found["complete"]) == (5, True)
    assert pair["first"].items() >= {"line": 1, "id": 1, "text": ALLOWED}.items()
    assert pair["second"].items() >= {"line": 9, "id": 9, "text": FORBIDDEN}.items()
    flags = ["--top-k", 3, "--threshold", 0, "--no-judge", "--json"]
    (answer,) = cli("search", "facts.txt", FORBIDDEN, *flags).json["results"]
    assert [hit.keys() >= {"line", "id", "text", "probability"} for hit in answer["hits"]] == [True] * 3
    assert answer["hits"][0]["line"] == 1


def test_documents_are_reported_by_file_and_line(cli, docs):
    (pair,) = cli("conflicts", docs, "--json").json["conflicts"]
    assert pair["first"].items() >= {"file": "docs/office.md", "line": 4, "id": 4, "text": ALLOWED}.items()
    assert pair["first"]["context"] == "Office rules"
    assert cli("conflicts", docs, "--within", "file", "--json").json["conflicts"] == []
    lines = cli("search", "docs/office.md", "docs/team", ALLOWED, "--threshold", 0.5).out.splitlines()
    assert [line.split(maxsplit=2)[1:] for line in lines[2:]] == [["docs/team/<b>.txt:1", FORBIDDEN]]


def test_the_page_marks_differences_and_fail_sets_the_status(cli, docs):
    outcome = cli("conflicts", docs, "--html", "report.html", "--fail", "--json")
    assert outcome.status == 3
    assert json.loads(outcome.out)["conflicts"]
    page = Path("report.html").read_text()
    assert "Dogs are <mark>not</mark> allowed" in page
    assert "docs/team/&lt;b&gt;.txt:1" in page
    assert cli("search", docs, OTHERS[2], "--html", "report.html", "--fail").status == 4  # For index.json.
    assert "Nothing was found in what was checked" in Path("report.html").read_text()
    assert "--overwrite" in cli("conflicts", "docs/team", "--html", "docs/office.md").error


def test_a_terminal_gets_the_differences_in_colour(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    pair = Pair(Fact(0, "It opens at 9.\x1b[2J"), Fact(1, "It opens at 8.\x1b[2J"), 0.9)
    findings.print_pairs(Results([pair]), "id", screen := io.StringIO())
    assert re.findall("\x1b\\[[\\d;]+m(\\S)\x1b", screen.getvalue()) == ["9", "8"]
    assert "\x1b[2J" not in screen.getvalue()


def test_a_password_reaches_no_output(cli, postgres_url):
    url = postgres_url.replace("tester", "tester:hunter2")
    outcomes = [cli("conflicts", url, "--html", "report.html"), cli("conflicts", url, "notes.md")]
    assert [outcome.status for outcome in outcomes] == [0, 1]
    assert "hunter2" not in f"{outcomes}{Path('report.html').read_text()}"
