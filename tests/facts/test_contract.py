"""What holds for a store in either database."""

import json
import logging
import multiprocessing
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sbert_entail import FactStore
from sbert_entail.facts import encoding
from sbert_entail.facts.results import Fact
from sbert_entail.search import engine
from tests.facts.conftest import ALLOWED, EMAILED, EMAILED_AGAIN, FORBIDDEN, OTHERS, SCENES, id_pairs, ids


def everything(store, **arguments):
    return sorted(ids(store.contradicting(SCENES[0], top_k=None, threshold=None, **arguments)), key=str)


def test_facts_are_added_updated_and_removed(store, location):
    assert store.add(OTHERS, metadata={"user": "ann"}) == [0, 1, 2]
    assert store.add([ALLOWED, EMAILED], ids=["1", 7], metadata=[{"tags": ("a", np.int64(2))}, None]) == ["1", 7]
    store.remove([7, 2])
    assert store.add(FORBIDDEN) == [8]
    store.add(EMAILED, ids=0)
    store.add(OTHERS[1], ids=1, metadata={})
    with FactStore(location) as again:
        assert list(again) == [
            Fact(0, EMAILED, metadata={"user": "ann"}),
            Fact(1, OTHERS[1]),
            Fact("1", ALLOWED, metadata={"tags": ["a", 2]}),
            Fact(8, FORBIDDEN),
        ]
        assert (len(again), again.get(7), 8 in again, ids(again.facts({"user": "ann"}))) == (4, None, True, [0])
    assert ids(store.review(EMAILED_AGAIN).duplicates) == [0]
    assert not store.review(OTHERS[0]).duplicates


def test_a_change_that_fails_changes_nothing(store):
    store.add([ALLOWED, EMAILED], ids=["dogs", "mail"])
    before = store.facts(retired=True)
    with pytest.raises(ValueError, match="no id 'cats'"):
        store.add(FORBIDDEN, ids="mail", replaces=["dogs", "cats"])
    with pytest.raises(ValueError, match="both added and replaced"):
        store.add(FORBIDDEN, ids="dogs", replaces="dogs")
    with pytest.raises(ValueError, match="no id 3"):
        store.remove(["dogs", 3])
    assert store.facts(retired=True) == before
    assert everything(store) == ["dogs", "mail"]


def test_a_replaced_fact_leaves_every_search_and_stays_readable(store):
    old, *_ = store.add([ALLOWED, *OTHERS])
    review = store.review(FORBIDDEN)
    assert (ids(review.conflicts), review.duplicates, len(store)) == ([old], [], 4)
    (new,) = store.add(FORBIDDEN, replaces=ids(review.conflicts))
    assert (store.get(old).replaced_by, store.get(old).text, len(store)) == (new, ALLOWED, 4)
    assert old not in everything(store) + ids(store.facts())
    assert store.conflicts() == store.review(FORBIDDEN).conflicts == []
    with pytest.raises(ValueError, match=f"replaced by {new} already"):
        store.add(EMAILED, replaces=old)
    store.add(ALLOWED, ids=old)
    assert id_pairs(store.conflicts()) == [(old, new)]


def test_the_three_searches_have_their_directions(store):
    specific, general, opposite = "A woman is playing the violin.", "A woman is making music.", "No woman makes music."
    store.add([specific, opposite, *OTHERS], ids=["specific", "opposite", 1, 2, 3], metadata={"n": 1})
    assert ids(store.entailing(general)) == ["specific"]
    assert store.entailed_by(general) == []
    ((hit,), nothing) = store.contradicting([general, OTHERS[0]])
    assert (hit.id, hit.text, hit.metadata, nothing) == ("opposite", opposite, {"n": 1}, [])


@pytest.mark.filterwarnings("ignore:The model cannot read")
def test_where_compares_values_as_text_and_keys_stay_text(location, tiny):
    key = "a\"b'); DROP TABLE entail_facts; -- %s ? $.x\0"
    values = [1, "1", True, None, 2.5, ["x"], "\U0001f600"]
    with FactStore(location, model=tiny, judge=False) as store:
        store.add(SCENES[:7], metadata=[{key: value, "even": row % 2 == 0} for row, value in enumerate(values)])
        store.add(f"{SCENES[7]} ' %s ?", ids=key)
        for row, value in enumerate(values):
            expected = [0, 1] if row < 2 else [row]
            assert everything(store, where={key: [value]}) == ids(store.facts({key: [value]})) == expected
        assert everything(store, where={key: 1.0}) == [0, 1]
        assert everything(store, where={key: {"1", "2.5"}, "even": "true"}) == [0, 4]
        assert everything(store, where={key: []}) == everything(store, where={key: "01"}) == []
        assert store.get(key).text.endswith("' %s ?")


def test_a_filter_applies_before_the_shortlist(store, monkeypatch):
    monkeypatch.setattr(engine, "NEAREST_BY_TOPIC", 3)
    store.add([f"Dogs are not allowed in building {number}." for number in range(12)], metadata={"user": "bob"})
    own = store.add([ALLOWED, *OTHERS[:2]], metadata={"user": "ann"})
    assert sorted(ids(store.contradicting(FORBIDDEN, 3, {"user": "ann"}, threshold=None))) == own


def test_within_never_pairs_two_users(store):
    users = ["ann", "bob", "cat", "cat", "dan", "dan"]
    store.add([ALLOWED, FORBIDDEN] * 3, metadata=[{"user": user} for user in users])
    store.add(FORBIDDEN)
    assert id_pairs(store.conflicts(within="user")) == [(2, 3), (4, 5)]
    assert id_pairs(store.conflicts(where={"user": ["bob", "dan"]})) == [(1, 4)]
    assert store.duplicates(within="user") == []
    with pytest.raises(ValueError, match="No fact has the key 'usr'"):
        store.conflicts(within="usr")


def test_copies_are_listed_once_and_judged_once(store, watched):
    copies = store.add([ALLOWED] * 1000)
    (other,) = store.add(FORBIDDEN)
    (pair,) = store.conflicts()
    assert (pair.first.id, pair.first.copies, pair.second.id) == (0, tuple(copies[1:]), other)
    assert len(watched.pairs) == 2
    assert [(pair.first.id, pair.second.id, pair.probability) for pair in store.duplicates()] == [(0, 1, 1.0)]
    store.remove(0)
    assert [(hit.id, len(hit.copies)) for hit in store.review(FORBIDDEN).conflicts] == [(1, 998)]


def test_each_connection_sees_the_others_commits(store, location, onnx_model, judge):
    with FactStore(location, model=onnx_model, judge=judge) as other:
        assert other.review(FORBIDDEN).conflicts == []
        for _ in range(2):
            added = store.add([ALLOWED, OTHERS[0]])
            assert ids(other.review(FORBIDDEN).conflicts) == added[:1]
            store.remove(added)
            assert everything(other) == []


def test_threads_share_a_store(location, tiny):
    def work(text):
        (id_,) = store.add(text)
        return id_ in everything(store), store.get(id_).text

    with FactStore(location, model=tiny, judge=False) as store, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, SCENES[:24])) == [(True, text) for text in SCENES[:24]]
        assert sorted(ids(store)) == list(range(24))


@pytest.mark.parametrize("opened_before_the_fork", [False, True])
def test_processes_write_at_once(location, onnx_model, opened_before_the_fork):
    inherited = FactStore(location, model=onnx_model) if opened_before_the_fork else None

    def write(texts):
        store = FactStore(location, model=onnx_model) if inherited is None else inherited
        for text in texts:
            store.add(text)

    writers = [multiprocessing.get_context("fork").Process(target=write, args=[SCENES[n:24:3]]) for n in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    with FactStore(location) if inherited is None else inherited as store:
        assert sorted(fact.text for fact in store) == sorted(SCENES[:24])


def test_a_new_model_encodes_again_and_resumes(store, location, tiny, monkeypatch, caplog):
    current = store.add(SCENES[:10], replaces=[store.add(ALLOWED), *[None] * 9])
    monkeypatch.setattr(encoding, "TEXTS_AT_ONCE", 4)
    encoded, encode = [], encoding.encode

    def interrupted_once(model, topic_map, texts, **options):
        encoded.append(len(texts))
        if len(encoded) == 2:
            raise KeyboardInterrupt
        return encode(model, topic_map, texts, **options)

    monkeypatch.setattr(encoding, "encode", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        FactStore(location, model=tiny)
    with caplog.at_level(logging.WARNING), FactStore(location, model=tiny, judge=False) as moved:
        assert encoded == [4, 4, 4, 2]
        assert "Encoding 6 texts again" in caplog.text
        assert everything(moved) == sorted(current, key=str)
    for use in (store.add, store.review):
        with pytest.raises(ValueError, match="moved to another model"):
            use(ALLOWED)
    with FactStore(location) as forgetful, pytest.raises(ValueError, match="Name that model again"):
        forgetful.add(ALLOWED)


def test_json_lines_carry_everything_to_another_store(store, memory):
    memory.add([ALLOWED, "Caf\xe9\u2028is open.\nSo is the bar."], ids=[5, "5"], metadata={"user": {"id": 1}})
    memory.add(FORBIDDEN, replaces=5)
    memory.export_jsonl("facts.jsonl")
    for _ in range(2):
        assert store.import_jsonl("facts.jsonl") == [5, "5", 6]
    assert store.facts(retired=True) == memory.facts(retired=True)
    assert everything(store) == ["5", 6]
    with pytest.raises(FileExistsError):
        store.export_jsonl("facts.jsonl")
    Path("other.jsonl").write_text(json.dumps({"text": OTHERS[0]}) + "\n\n" + json.dumps({"id": 6, "text": EMAILED}))
    with pytest.raises(ValueError, match="id 6 belongs to another fact"):
        store.import_jsonl("other.jsonl")
    assert store.import_jsonl("other.jsonl", overwrite=True) == [7, 6]


def test_a_newer_format_and_a_closed_store_are_refused(store, location):
    with store._tables.writing():
        store._tables.set_about(format_version=99)
    with pytest.raises(ValueError, match="format 99.*Upgrade"):
        FactStore(location)
    store.close()
    with pytest.raises(ValueError, match="closed"):
        len(store)


def test_a_mistyped_key_is_refused_by_every_call_that_filters(store):
    assert store.facts({"usr": 1}) == store.review(ALLOWED, {"usr": 1}).conflicts == []
    store.add(ALLOWED, metadata={"user": 1, "team": "a"})
    for call in (store.facts, lambda where: store.conflicts(where=where), lambda where: store.review(ALLOWED, where)):
        with pytest.raises(ValueError, match="No fact has the key 'usr'.*in use are 'team', 'user'"):
            call({"team": "a", "usr": 1})
    assert store.search(ALLOWED, where={"user": 2}) == []


def test_a_replacement_inherits_what_the_replaced_facts_share(store):
    old = store.add(OTHERS[:2], metadata=[{"user": 7, "day": 1}, {"user": "7", "day": 2}], contexts="Office")
    (new,) = store.add(ALLOWED, replaces=old)
    assert store.facts({"user": 7}) == [Fact(new, ALLOWED, context="Office", metadata={"user": 7})]
    (newer,) = store.add(FORBIDDEN, metadata={}, replaces=new)
    assert store.get(newer).metadata == {}


def test_a_history_is_listed_restored_and_removed(store):
    store.add(OTHERS, ids=["a", "b", "aside"])
    for text, id_, replaces in ((ALLOWED, "c", ["a", "b"]), (FORBIDDEN, "d", "c"), (EMAILED, "e", "d")):
        store.add(text, ids=id_, replaces=replaces)
    assert [ids(store.history(id_)) for id_ in ("a", "e", "aside")] == [list("abcde"), list("abcde"), ["aside"]]
    store.remove("c")
    assert ids(store.history("b")) == list("abde")
    assert store.restore("a") == store.get("a") == Fact("a", OTHERS[0])
    assert everything(store) == ["a", "aside", "e"]
    store.remove("e", history=True)
    assert ids(store.facts(retired=True)) == ["a", "aside"]
    for call in (store.history, store.restore):
        with pytest.raises(ValueError, match="no id 'e'"):
            call("e")


def test_words_find_the_one_among_look_alikes(location, onnx_model, monkeypatch):
    monkeypatch.setattr(engine, "NEAREST_BY_TOPIC", 2)
    with FactStore(location, model=onnx_model) as store:
        store.add([f"Locker {number} belongs to the night shift." for number in range(70)], metadata={"site": 1})
        store.namespace("other").add("Locker 41 is empty.")
        for where in (None, {"site": 1}):
            assert [store.search(f"Who has locker {number}?", 1, where)[0].id for number in (3, 41, 68)] == [3, 41, 68]


@pytest.mark.parametrize("left", [0, 1])
def test_an_id_is_not_used_again_after_an_export_and_an_import(store, memory, left):
    memory.remove(memory.add(OTHERS)[left:])
    memory.export_jsonl("facts.jsonl")
    store.import_jsonl("facts.jsonl")
    assert store.add(ALLOWED) == [3]
    assert stat.S_IMODE(Path("facts.jsonl").stat().st_mode) == 0o600
