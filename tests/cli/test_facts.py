import re

import pytest

from sbert_entail import FactStore
from tests.facts.conftest import ALLOWED, EMAILED, EMAILED_AGAIN, FORBIDDEN, OTHERS, with_topic_map

pytestmark = pytest.mark.usefixtures("onnx_model", "judge")


def test_a_store_is_kept_from_the_command_line(cli):
    assert "does not exist" in cli("facts", "list", "team.db").error
    assert cli("facts", "add", "team.db", ALLOWED, EMAILED, "--metadata", "user=42").out == "0\n1\n"
    assert cli("facts", "add", "team.db", FORBIDDEN, "--id", "007", "--metadata", "user=bob").out == "007\n"
    review = cli("facts", "review", "team.db", FORBIDDEN, "--where", "user=42", "--json").json
    assert ([(hit["id"], hit["metadata"]) for hit in review["conflicts"]], review["duplicates"]) == (
        [(0, {"user": 42})],
        [],
    )
    assert re.search(f"says the same as.*{EMAILED}", cli("facts", "review", "team.db", EMAILED_AGAIN).out, re.S)
    assert len(cli("conflicts", "team.db", "--json").json["conflicts"]) == 1
    assert cli("conflicts", "team.db", "--within", "user", "--fail").out == "No conflicts, among 3 statements.\n"
    assert cli("facts", "--json", "add", "team.db", OTHERS[0], "--replaces", 0).json == {"ids": [2]}
    cli("facts", "remove", "team.db", "007", 1)
    cli("facts", "export", "team.db", "team.jsonl")
    cli("facts", "import", "other.db", "team.jsonl")
    listed = cli("facts", "list", "other.db", "--retired", "--json").json["facts"]
    assert [(fact["id"], fact["replaced_by"]) for fact in listed] == [(0, 2), (2, None)]
    assert cli("facts", "list", "other.db").out.splitlines()[1:] == [f' 2  {OTHERS[0]}  {{"user": 42}}']
    assert "no id 'cats'" in cli("facts", "remove", "team.db", "cats").error


def test_a_device_does_not_change_the_model_of_a_store(cli, trained):
    with FactStore("own.db", model=with_topic_map(trained)) as store:
        store.add(ALLOWED)
    assert "a model of your choice" in cli("facts", "search", "own.db", "dogs", "--device", "cpu:0").error


@pytest.mark.usefixtures("large_judge")
def test_a_memory_is_kept_from_the_command_line(cli):
    def facts(action, *words):
        return cli("facts", action, "memory.db", *words, "--namespace", "ada")

    cli("facts", "add", "memory.db", "Lives in Nairobi")
    lines = facts("remember", "Lives in Turin", "Has a tortoise", "Lives in Dublin").out.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["added", "0:"],
        ["added", "1:"],
        ["replaced", "2:"],
        ["retired", "0:"],
    ]
    [outcome] = facts("remember", "Has a tortoise", "--json").json["outcomes"]
    assert (outcome["action"], outcome["fact"]["id"]) == ("known", 1)
    assert re.search(r"Has a tortoise\s+1 more", facts("search", "pets", "--top-k", 1).out)
    assert [fact["id"] for fact in facts("history", 2, "--json").json["facts"]] == [0, 2]
    assert facts("restore", 0).out == "0\n"
    assert (facts("clear").status, len(facts("list", "--json").json["facts"])) == (2, 3)
    [outcome] = facts("remember", "Lives in Lima", "--json").json["outcomes"]
    assert {(one["id"], one["sure"]) for one in outcome["related"]} == {(0, True), (2, True)}
    facts("clear", "--yes")
    assert facts("list", "--retired", "--json").json["facts"] == []
    assert "Nairobi" in cli("facts", "list", "memory.db").out
