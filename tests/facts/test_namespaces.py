import json
from pathlib import Path

import pytest

from sbert_entail import FactStore
from tests.facts.conftest import ALLOWED, EMAILED, FORBIDDEN, OTHERS, ids


@pytest.fixture
def ann(store):
    ann = store.namespace("ann")
    ann.add([EMAILED, ALLOWED], ids=[0, "dogs"], metadata={"secret": 1})
    ann.add(OTHERS[0], replaces=0)
    return ann


@pytest.mark.parametrize("name", [None, "bob", "Ann", "ann ", "%", "' OR ''='"])
def test_no_call_sees_or_changes_another_namespace(store, ann, name):
    other, before = store if name is None else store.namespace(name), ann.facts(retired=True)
    assert (len(other), other.get("dogs"), other.facts(retired=True), other.facts({"secret": 1})) == (0, None, [], [])
    for call in (other.remove, other.restore, other.history, lambda id_: other.add(FORBIDDEN, replaces=id_)):
        with pytest.raises(ValueError, match="no id 'dogs'"):
            call("dogs")
    assert other.add([FORBIDDEN, ALLOWED], ids=["dogs", "same"]) + other.add(OTHERS[1]) == ["dogs", "same", 0]
    with pytest.raises(ValueError, match="None has any"):
        other.facts({"secret": 1})
    other.remove("same", history=True)
    assert other.conflicts() == other.review(FORBIDDEN).conflicts == []
    assert sorted(fact.text for fact in other.search(ALLOWED)) == sorted([FORBIDDEN, OTHERS[1]])
    other.clear()
    assert (len(other), other.add(OTHERS[2])) == (0, [1])
    assert ann.facts(retired=True) == before
    assert ids(ann.review(FORBIDDEN).conflicts) == ["dogs"]


def test_a_namespace_has_no_way_to_the_others(store, ann):
    Path("bob.jsonl").write_text(json.dumps({"text": FORBIDDEN, "namespace": "bob"}))
    for call in (
        ann.namespaces,
        lambda: ann.namespace("bob"),
        lambda: ann.export_jsonl("all.jsonl", all_namespaces=True),
        lambda: ann.import_jsonl("bob.jsonl"),
    ):
        with pytest.raises(ValueError, match="Ask the store itself"):
            call()
    ann.close()
    assert store.namespaces() == ["ann"]


def test_an_export_holds_one_namespace_or_all(store, ann, memory, caplog):
    store.add(FORBIDDEN)
    store.export_jsonl("own.jsonl")
    assert ALLOWED not in Path("own.jsonl").read_text()
    assert "1 other namespaces are left out" in caplog.text
    ann.export_jsonl("ann.jsonl")
    store.export_jsonl("all.jsonl", all_namespaces=True)
    memory.namespace("copy").import_jsonl("ann.jsonl")
    memory.import_jsonl("all.jsonl")
    assert (memory.namespaces(), memory.facts()) == (["", "ann", "copy"], store.facts())
    for name in ("ann", "copy"):
        assert memory.namespace(name).facts(retired=True) == ann.facts(retired=True)


@pytest.mark.parametrize("name", [42, None, "a\0b", "x" * 201])
def test_a_bad_name_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        FactStore().namespace(name)


def test_a_call_does_no_more_work_beside_many_other_namespaces(memory):
    """SQLite counts the steps of its own machine, which is exact where a time would not be."""

    def steps_of_some_calls():
        steps, own = [], memory.namespace(f"user {len(memory.namespaces())}")
        memory._database._connection.set_progress_handler(lambda: steps.append(1), 1)
        own.add([ALLOWED, FORBIDDEN], metadata={"day": 1})
        own.add(EMAILED, replaces=0)
        assert len(own) == len(own.search(ALLOWED, where={"day": 1})) == len(own.history(0)) == 2
        assert own.conflicts() == []
        return len(steps)

    alone = steps_of_some_calls()
    lines = ({"text": ALLOWED, "namespace": str(number), "metadata": {"day": 1}} for number in range(1000))
    Path("many.jsonl").write_text("\n".join(map(json.dumps, lines)))
    memory.import_jsonl("many.jsonl")
    assert steps_of_some_calls() < 1.5 * alone
