"""``remember`` with the shipped judges."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sbert_entail import FactStore

pytestmark = pytest.mark.usefixtures("onnx_model", "judge", "large_judge")


@pytest.fixture
def store(tmp_path):
    with FactStore(tmp_path / "memory.db") as store:
        yield store


def test_a_memory_keeps_itself_current(store):
    store.namespace("bo").remember("Lives in Turin")
    memory = store.namespace("ada")
    steps = {
        "Lives in Turin": "added",
        "Has a tortoise": "added",
        "Has a ferret": "added",
        "Has a ferret named Pip": "refined",
        "Owns a tortoise": "known",
        "Lives in Dublin": "replaced",
    }
    outcomes = {text: memory.remember(text) for text in steps}
    assert {text: outcome.action for text, outcome in outcomes.items()} == steps
    assert outcomes["Owns a tortoise"].fact == outcomes["Has a tortoise"].fact
    assert [fact.text for fact in memory] == ["Has a tortoise", "Has a ferret named Pip", "Lives in Dublin"]
    assert [fact.text for fact in store.namespace("bo")] == ["Lives in Turin"]


def test_half_a_line_is_not_lost(store):
    store.remember("Lives in Turin and has a tortoise")
    assert store.remember("Lives in Dublin").action == "unsure"
    assert len(store) == 2


def test_writers_at_once_leave_one_chain(store):
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(store.remember, ["Lives in Turin", "Lives in Dublin", "Lives in Nairobi"]))
    assert sorted(outcome.action for outcome in outcomes) == ["added", "replaced", "replaced"]
    [current] = store
    assert len(store.history(current.id)) == 3


def test_a_document_is_refused(store):
    with pytest.raises(ValueError, match="Remember each fact alone"):
        store.remember("Rows at dawn. " * 400)
