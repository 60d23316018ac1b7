"""`search` and `conflicts` with a model of the user's own, which has no topic map."""

from pathlib import Path

import pytest

from sbert_entail import EntailmentIndex
from tests import parts
from tests.search.conftest import TEXTS

QUERY = parts.UNSEEN.premises[0]
BY_VECTORS = ("--no-judge", "--threshold", 0)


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
    words = ("search", facts, QUERY, "--model", saved, "--relation", relation, *BY_VECTORS, "--json")
    (answer,) = cli(*words).json["results"]
    expected = getattr(index, relation.replace("-", "_"))(QUERY)
    assert [(hit["line"], hit["text"]) for hit in answer["hits"]] == [(hit.id, hit.text) for hit in expected]


def test_the_judge_decides_and_only_likely_hits_are_shown(cli, saved, judge):
    Path("facts.txt").write_text("The boy is asleep.\nThe boy is not asleep.\n")
    words = ("search", "facts.txt", "The boy is asleep.", "--model", saved, "--judge-model", "ready-made", "--json")
    (answer,) = cli(*words).json["results"]
    assert [(hit["line"], hit["judge"]) for hit in answer["hits"]] == [(2, "ready-made")]


def test_a_saved_index_needs_no_model_and_is_not_overwritten(cli, saved, facts, index):
    words = ("conflicts", facts, "--model", saved, "--top-k", 2, "--save", "index", *BY_VECTORS, "--json")
    found = [(pair["first"]["line"], pair["second"]["line"]) for pair in cli(*words).json["conflicts"]]
    assert found == [(pair.first.id, pair.second.id) for pair in index.conflicts(2)]
    assert "--overwrite" in cli(*words).error
    found = cli("conflicts", "index", "--duplicates", "--top-k", 20, *BY_VECTORS, "--json").json["duplicates"]
    assert [pair["first"]["id"] for pair in found] == [pair.first.id for pair in index.duplicates(20)]
    Path("index/index.json").write_text("{")
    assert "damaged" in cli("search", "index", QUERY).error


def test_empty_results_and_unsafe_text(cli, saved):
    Path("facts.txt").write_text("")
    words = ("search", "facts.txt", QUERY, "--model", saved, "--no-judge")
    assert "Nothing, among 0 statements." in cli(*words).out
    Path("facts.txt").write_text("A boy \x1b[2J is asleep.")
    assert "A boy \\x1b[2J is asleep." in cli(*words, "--threshold", 0).out
    assert "Nothing" in cli(*words, "--threshold", 1).out
    assert "Query 1" in cli("search", "facts.txt", " ").error
    assert "does not exist" in cli("conflicts", "lost.txt").error
