from pathlib import Path

import pytest

from sbert_entail import EntailmentIndex
from tests import parts
from tests.search.conftest import TEXTS

QUERY = parts.UNSEEN.premises[0]


@pytest.fixture
def facts():
    Path("facts.txt").write_text("\n\n".join(TEXTS))
    return "facts.txt"


@pytest.fixture
def index(trained):
    index = EntailmentIndex(trained)
    index.add(TEXTS, ids=range(1, 2 * len(TEXTS), 2))
    return index


@pytest.mark.parametrize("relation", ["contradicting", "entailing", "entailed-by"])
def test_hits_have_their_lines(cli, saved, facts, index, relation):
    (answer,) = cli("search", facts, QUERY, "--model", saved, "--relation", relation, "--json").json["results"]
    expected = getattr(index, relation.replace("-", "_"))(QUERY)
    assert [(hit["line"], hit["text"]) for hit in answer["hits"]] == [(hit.id, hit.text) for hit in expected]


def test_a_saved_index_needs_no_model_and_is_not_overwritten(cli, saved, facts, index):
    words = ("conflicts", facts, "--model", saved, "--top-k", 2, "--save", "index")
    pair = index.conflicts(1)[0]
    header, first, second, *others = (line.split(maxsplit=2) for line in cli(*words).out.splitlines())
    assert (header[1], len(others), second[0]) == ("line", 2, str(pair.second.id))
    assert first == [f"{pair.probability:.3f}", str(pair.first.id), pair.first.text]
    assert "--overwrite" in cli(*words).error
    found = cli("conflicts", "index", "--duplicates", "--json").json["duplicates"]
    assert [pair["first"]["id"] for pair in found] == [pair.first.id for pair in index.duplicates(20)]
    Path("index/index.json").write_text("{")
    assert "damaged" in cli("search", "index", QUERY).error


def test_empty_results_and_unsafe_text(cli, saved):
    Path("facts.txt").write_text("")
    assert cli("conflicts", "facts.txt", "--model", saved).out == "No conflicts, among 0 statements.\n"
    Path("facts.txt").write_text("A boy \x1b[2J is asleep.")
    assert "A boy \\x1b[2J is asleep." in cli("search", "facts.txt", QUERY, "--model", saved, "--top-k", 99).out
    assert "Nothing" in cli("search", "facts.txt", QUERY, "--model", saved, "--threshold", 1).out
    assert "Query 1" in cli("search", "facts.txt", " ").error
    assert "does not exist" in cli("conflicts", "lost.txt").error
