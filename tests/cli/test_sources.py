"""What `search` and `conflicts` share: which statements they read, and that a gate passes only what was checked."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sbert_entail import FactStore

pytestmark = pytest.mark.usefixtures("onnx_model", "judge")

LOCKED, OPEN = "The north gate is locked.", "The north gate is not locked."
OTHERS = ["Lunch is served at noon.", "The printer takes recycled paper.", "Invoices go out by post."]
SMALL = ("--judge-model", "ready-made")
both_commands = pytest.mark.parametrize("command", ["search", "conflicts"])


def gate(cli, command, *sources, flags=()):
    return cli(command, *sources, *[OPEN] * (command == "search"), *flags, *SMALL, "--fail")


def write(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


@both_commands
def test_a_skipped_file_fails_a_gate_until_it_is_excluded(cli, command):
    write("docs/a.txt", *OTHERS)
    assert gate(cli, command, "docs").status == 0
    Path("docs/scan.txt").write_bytes(bytes(range(256)) * 9)
    outcome = gate(cli, command, "docs", flags=["--html", "page.html"])
    assert outcome.status == 4
    assert "docs/scan.txt was skipped" in outcome.out
    assert "docs/scan.txt" in Path("page.html").read_text()
    found = json.loads(gate(cli, command, "docs", flags=["--json"]).out)
    assert (found["complete"], [one["name"] for one in found["skipped"]]) == (False, ["docs/scan.txt"])
    assert gate(cli, command, "docs", flags=["--exclude", "scan.*", "--json"]).json["complete"]
    write("docs/b.txt", LOCKED, OPEN)
    assert gate(cli, command, "docs").status == 3


@both_commands
def test_a_gate_with_nothing_to_check_is_an_error(cli, command):
    Path("folder").mkdir()
    with FactStore("empty.db"), FactStore("team.db") as store:
        store.add(OTHERS, metadata={"user": "ann"})
    for source in (write("blank.txt"), write("titles.md", "# Gates"), "folder", "empty.db"):
        assert "nothing to check" in gate(cli, command, source).error
    assert "nothing to check" in gate(cli, command, "team.db", flags=["--where", "user=bo"]).error
    assert "nothing to check" in gate(cli, command, "team.db", flags=["--namespace", "bo"]).error


@both_commands
def test_other_namespaces_do_not_pass_unseen(cli, command):
    with FactStore("team.db") as store:
        store.add(OTHERS)
        store.namespace("ann").add([LOCKED, OPEN])
    outcome = gate(cli, command, "team.db")
    assert (outcome.status, "--namespace" in outcome.out) == (4, True)
    assert gate(cli, command, "team.db", flags=["--namespace", ""]).status == 0
    assert gate(cli, command, "team.db", flags=["--namespace", "ann"]).status == 3


@both_commands
def test_text_that_the_model_cannot_read_does_not_pass(cli, command):
    assert gate(cli, command, write("a.txt", *OTHERS, "北门锁着。", "北门没有锁。")).status in (3, 4)


def test_a_scan_that_the_budget_stops_does_not_pass(cli):
    rooms = [f"The {name} room has a whiteboard." for name in ("red", "blue", "green", "north", "small")]
    outcome = gate(cli, "conflicts", write("a.txt", *rooms), flags=["--budget", 1, "--threshold", 1])
    assert (outcome.status, "--budget" in outcome.out) == (4, True)


@both_commands
def test_a_cut_list_says_how_many_more_there_are(cli, command):
    source = write("a.txt", LOCKED, OPEN, "The north gate is always locked.", "The north gate is locked at all times.")
    whole, cut = (json.loads(gate(cli, command, source, flags=["--json", "--top-k", k]).out) for k in (9, 1))
    count = len(whole["conflicts"] if command == "conflicts" else whole["results"][0]["hits"])
    assert (whole["more"], cut["more"], cut["complete"]) == (0, count - 1, True)
    assert count > 1
    assert f"{count - 1} more" in gate(cli, command, source, flags=["--top-k", 1]).out


@both_commands
def test_where_follows_the_store_s_rule(cli, command):
    with FactStore("team.db") as store:
        store.add([LOCKED, OPEN, OTHERS[0]], metadata=[{"user": 42}, {"user": "42"}, {"user": 7}])
    assert json.loads(gate(cli, command, "team.db", flags=["--where", "user=42", "--json"]).out)["statements"] == 2
    assert "'user'" in gate(cli, command, "team.db", flags=["--where", "usr=42"]).error


def test_a_mistyped_source_is_not_taken_for_a_query(cli):
    write("a.txt", *OTHERS)
    for mistyped in ("docs/b.md", "dcos"):
        assert "does not exist" in gate(cli, "search", "a.txt", mistyped).error
    assert "not a query" in cli("search", "a.txt", write("b.txt", LOCKED), "--fail").error


def test_each_of_several_tables_is_read_as_it_is_alone(cli):
    write("a.csv", "id,statement", f"R1,{OTHERS[0]}", f"R2,{LOCKED}")
    write("b.csv", "statement,owner", f"{OPEN},ann", f"{OTHERS[1]},bo")
    found = cli("conflicts", "a.csv", "b.csv", *SMALL, "--json").json
    ((first, second),) = [(pair["first"], pair["second"]) for pair in found["conflicts"]]
    assert (found["statements"], first["table_id"]) == (4, "R2")
    assert [(one["file"], one["line"], one["text"]) for one in (first, second)] == [
        ("a.csv", 3, LOCKED),
        ("b.csv", 2, OPEN),
    ]


def test_a_named_model_and_an_index_give_the_default_results(cli, onnx_model):
    source = write("a.md", "# Site", "", f"{LOCKED} {OTHERS[0]}", "", f"- {OTHERS[1]}", f"- {OPEN}")
    onnx_model.save("model")

    def conflicts(*words):
        pairs = cli("conflicts", *words, *SMALL, "--json").json["conflicts"]
        return [(pair["first"]["text"], pair["second"]["text"], round(pair["probability"], 3)) for pair in pairs]

    expected = conflicts(source)
    assert [pair[:2] for pair in expected] == [(LOCKED, OPEN)]
    for flags in (["--model", "ready-made"], ["--model", "model"], ["--exact"], ["--save", "index"]):
        assert conflicts(source, *flags) == expected
    assert conflicts("index") == expected
    assert "a.md:3" in cli("search", "index", OPEN, *SMALL).out


def test_the_large_judge_is_chosen_by_name(cli, large_judge):
    flags = ("--judge-model", "ready-made-large", "--json")
    (answer,) = cli("search", write("a.txt", LOCKED), OPEN, *flags).json["results"]
    assert [hit["judge"] for hit in answer["hits"]] == ["ready-made-large"]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-5000])


def spoil_metadata(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE entail_facts SET metadata = '{'")


@pytest.mark.parametrize("damage", [cut_short, spoil_metadata])
def test_a_damaged_store_gets_a_message(cli, damage):
    with FactStore("team.db") as store:
        store.add([LOCKED, OPEN, *OTHERS], metadata={"user": "ann"})
    damage(Path("team.db"))
    for words in (["conflicts", "team.db", *SMALL], ["search", "team.db", OPEN, *SMALL], ["facts", "list", "team.db"]):
        assert "damaged" in cli(*words).error


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.txt", "--where", "a=b"], "--where does not apply to files"),
        (["team.db", "--column", "a"], "--column does not apply to a fact store"),
        (["team.db", "--exact"], "--exact does not apply to a fact store"),
        (["a.txt", "team.db"], "searched alone"),
    ],
)
def test_flags_that_do_not_fit_the_source_are_refused(cli, words, message):
    write("a.txt", LOCKED)
    FactStore("team.db").close()
    assert message in cli("conflicts", *words).error
