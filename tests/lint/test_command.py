"""``conflicts`` as a linter: real files, a real repository and the shipped models."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from sarif_pydantic import Sarif

from sbert_entail import Judge, OnnxEntailmentModel

pytestmark = pytest.mark.usefixtures("onnx_model", "judge")

ROOT = Path(__file__).parents[2]
ALLOWED, FORBIDDEN = "Dogs are allowed in the building.", "Dogs are not allowed in the building."
OPEN, CLOSED = "The canteen is open on Sundays.", "The canteen is not open on Sundays."
FILLER = "Our logo is a blue heron."


def write(name, *paragraphs):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n\n".join(paragraphs) + "\n")


def git(*words):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *who, *words], check=True, capture_output=True)


def places(outcome):
    pairs = outcome.json["conflicts"]
    return sorted([f"{pair[side]['file']}:{pair[side]['line']}" for side in ("first", "second")] for pair in pairs)


@pytest.fixture(autouse=True)
def repository():
    write("docs/office.md", "# Office", FILLER, ALLOWED, OPEN)
    write("docs/rules.md", "# Office", FORBIDDEN)
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")


def test_a_baseline_accepts_what_was_known_wherever_it_moves(cli):
    check = ["conflicts", "docs", "--fail", "--baseline", "docs/known [1].json"]
    assert "--update-baseline" in cli(*check).error
    assert cli(*check, "--update-baseline").status == 0
    git("mv", "docs/rules.md", "docs/a-renamed.md")
    write("docs/office.md", "# The office", OPEN, "Dogs are **allowed**\nin the building.", FILLER)
    outcome = cli(*check)
    assert (outcome.status, outcome.out.splitlines()[1:]) == (0, ["Accepted by the baseline: 1."])

    write("docs/new.md", CLOSED)
    outcome = cli(*check, "--top-k", 1, "--json")
    assert outcome.status == 3
    (pair,) = json.loads(outcome.out)["conflicts"]
    assert {pair["first"]["text"], pair["second"]["text"]} == {OPEN, CLOSED}


def test_updating_drops_what_was_mended_and_keeps_what_was_not_read(cli):
    def accepted(*sources):
        assert cli("conflicts", *sources, "--baseline", "known.json", "--update-baseline").status == 0
        return [pair["first"]["text"] for pair in json.loads(Path("known.json").read_text())["accepted"]]

    write("more/canteen.md", OPEN, CLOSED)
    assert accepted("docs") == [ALLOWED]
    assert accepted("more") == [ALLOWED, CLOSED]
    write("docs/rules.md", FILLER)
    assert accepted("docs") == [CLOSED]


def test_a_baseline_of_format_1_opens(cli):
    fixture = ROOT / "tests/fixtures/baseline-format-1.json"
    assert cli("conflicts", "docs", "--baseline", fixture, "--fail", "--json").json["accepted"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("My notes", "damaged"),
        ('{"format_version": 1, "accepted": [3]}', "damaged"),
        ('{"format_version": 9}', "newer"),
    ],
)
def test_what_is_no_baseline_is_neither_trusted_nor_replaced(cli, content, message):
    Path("known.json").write_text(content)
    assert message in cli("conflicts", "docs", "--baseline", "known.json", "--update-baseline").error
    assert Path("known.json").read_text() == content


def test_only_what_changed_is_checked_but_against_everything(cli):
    since = ["--since", "HEAD", "--json"]
    assert cli("conflicts", "docs", "--fail", *since).json["changed"] == 0
    write("docs/rules.md", "# Office", FILLER, FORBIDDEN)
    write("docs/a-new.md", CLOSED)
    outcome = cli("conflicts", "docs", *since)
    assert (outcome.json["changed"], places(outcome)) == (2, [["docs/office.md:7", "docs/a-new.md:1"]])

    write("docs/z-copy.md", "# Office", FORBIDDEN)
    os.chdir("docs")
    assert ["office.md:5", "z-copy.md:3"] in places(cli("conflicts", ".", *since))
    assert "not a commit" in cli("conflicts", ".", "--since", "mian", "--fail").error


def test_what_was_not_checked_never_passes(cli):
    write("docs/rules.md", FILLER)
    Path("docs/prices.pdf").write_bytes(b"%PDF-1.4 cut short")
    outcome = cli("conflicts", "docs", "--fail", "--github", "--sarif", "out.sarif")
    assert outcome.status == 4
    assert outcome.out.startswith("::error title=Not checked::docs/prices.pdf was skipped")
    (run,) = json.loads(Path("out.sarif").read_text())["runs"]
    assert not run["invocations"][0]["executionSuccessful"]
    assert cli("conflicts", "docs", "--fail", "--exclude", "*.pdf").status == 0
    assert cli("conflicts", "docs", "--fail", "--exclude", "*.pdf", "--budget", 1).status == 4


def test_annotations_name_both_sides_from_the_top_of_the_repository(cli):
    Path("docs/rules.md").unlink()
    write("docs/50%, a:b\n::stop-commands::x.txt", FORBIDDEN)
    os.chdir("docs")
    lines = cli("conflicts", ".", "--github").out.splitlines()
    assert [line.partition(",title")[0] for line in lines] == [
        "::warning file=docs/office.md,line=5",
        "::warning file=docs/50%25%2C a%3Ab%0A%3A%3Astop-commands%3A%3Ax.txt,line=1",
        "Found 1, among 4 statements.",
    ]
    assert ALLOWED in lines[1]


def test_sarif_holds_every_finding_under_a_fingerprint_that_outlasts_moves(cli):
    def results():
        assert cli("conflicts", "docs", "--sarif", "docs/out.sarif", "--top-k", 1, "--json").json["complete"]
        Sarif.model_validate_json(Path("docs/out.sarif").read_text())
        found = json.loads(Path("docs/out.sarif").read_text())["runs"][0]["results"]
        return sorted(found, key=lambda result: result["message"]["text"])

    write("docs/z [é] {0}.md", CLOSED)
    dogs, canteen = results()
    assert canteen["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "docs/z%20%5B%C3%A9%5D%20%7B0%7D.md"},
        "region": {"startLine": 1},
    }
    assert canteen["relatedLocations"][0]["physicalLocation"]["region"] == {"startLine": 7}
    assert r"z \[é\] {{0}}.md" in canteen["message"]["text"]
    write("docs/rules.md", "# Office", FILLER, FORBIDDEN)
    assert results()[0]["partialFingerprints"] == dogs["partialFingerprints"]
    write("notes.txt", FILLER)
    assert "--overwrite" in cli("conflicts", "docs", "--sarif", "notes.txt").error


def test_a_second_run_asks_the_models_only_about_what_is_new(cli, monkeypatch):
    asked = []
    for model, name in ((Judge, "predict_proba"), (OnnxEntailmentModel, "embed_texts")):

        def watched(self, inputs, method=getattr(model, name), **options):  # noqa: B008
            asked.extend(inputs)
            return method(self, inputs, **options)

        monkeypatch.setattr(model, name, watched)

    def run():
        asked.clear()
        return cli("conflicts", "docs", "--cache-dir", "docs/cache", "--json").json

    first = run()
    assert asked
    assert (run(), asked) == (first, [])
    write("docs/new.md", CLOSED)
    assert len(run()["conflicts"]) == 2
    assert all(CLOSED in str(one) for one in asked)
    monkeypatch.setattr(Judge, "fingerprint", lambda self: "new weights")
    run()
    assert any(FORBIDDEN in str(one) for one in asked)

    (file,) = Path("docs/cache").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"Dogs" not in file.read_bytes()


def test_the_cache_forgets_and_its_damage_changes_no_result(cli, caplog):
    check = ["conflicts", "docs/rules.md", "docs/office.md", "--cache-dir", "cache", "--json"]
    expected = places(cli(*check, "--no-cache"))
    assert not Path("cache").exists()
    cli(*check)
    (file,) = Path("cache").iterdir()
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("INSERT INTO answers VALUES ('unused for years', 700000, '')")
    cli(*check)
    assert database.execute("SELECT COUNT(*) FROM answers WHERE used = 700000").fetchone() == (0,)
    database.close()
    file.write_bytes(b"not a database" * 100)
    assert places(cli(*check)) == expected
    assert "without the cache" in caplog.text


@pytest.mark.parametrize("flags", [["--since", "HEAD"], ["--github"], ["--sarif", "out.sarif"]])
def test_a_store_has_no_files_to_point_at(cli, flags):
    cli("facts", "add", "facts.db", ALLOWED)
    assert "does not apply to a fact store" in cli("conflicts", "facts.db", *flags).error


def test_the_hook_fails_a_commit_under_pre_commit(tmp_path_factory):
    hooks = tmp_path_factory.mktemp("hooks")
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    for words in (["init"], ["add", "."], ["commit", "-m", "Hooks"]):
        git("-C", hooks, *words)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PRE_COMMIT_HOME": str(hooks / "home")}
    command = [sys.executable, "-m", "pre_commit", "try-repo", hooks, "conflicts", "--all-files"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "exit code: 3" in done.stdout
    assert "docs/rules.md:3" in done.stdout
