import re

import pytest

from tests.facts.conftest import ALLOWED, EMAILED, EMAILED_AGAIN, FORBIDDEN, OTHERS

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
    assert cli("facts", "list", "other.db").out.splitlines()[1:] == [f" 2  {OTHERS[0]}"]
    assert "no id 'cats'" in cli("facts", "remove", "team.db", "cats").error
