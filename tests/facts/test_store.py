"""What does not depend on the database: the checks on input, and how the judge is spent."""

import datetime
import json
from pathlib import Path

import numpy as np
import pytest

from sbert_entail import FactStore
from tests import parts
from tests.facts.conftest import (
    ALLOWED,
    EMAILED,
    EMAILED_AGAIN,
    FORBIDDEN,
    OTHERS,
    SCENES,
    id_pairs,
    ids,
    with_topic_map,
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store: store.add([ALLOWED, " "]), "Text 1.*empty"),
        (lambda store: store.add("a\0b"), "NUL"),
        (lambda store: store.add(OTHERS, ids=[1, 2]), "ids does not fit the 3 texts"),
        (lambda store: store.add(OTHERS, ids=[1, 2, 1]), "id 1 is given twice"),
        (lambda store: store.add(ALLOWED, ids=1.5), "neither a whole number"),
        (lambda store: store.add(ALLOWED, ids="x" * 201), "over 200"),
        (lambda store: store.add(OTHERS, replaces=0), "replaces does not fit"),
        (lambda store: store.add(OTHERS, metadata=[{}, "ann", {}]), "Text 1: the metadata is a str"),
        (lambda store: store.add(ALLOWED, metadata={1: 2}), "not a string"),
        (lambda store: store.add(ALLOWED, metadata={"at": datetime.date.min}), "holds a date"),
        (lambda store: store.add(ALLOWED, metadata={"score": float("nan")}), "cannot be kept as JSON"),
        (lambda store: store.review([ALLOWED]), "one text"),
        (lambda store: store.review(ALLOWED, where="ann"), "where is a str"),
        (lambda store: store.review(ALLOWED, where={"user": {"$in": [1]}}), "no operators"),
        (lambda store: store.contradicting(np.ones(1536)), "words are needed"),
        (lambda store: store.contradicting(ALLOWED, top_k=-1), "top_k"),
        (lambda store: store.conflicts(threshold=50), "threshold"),
        (lambda store: store.conflicts(within=["user"]), "within is a list"),
        (lambda store: store.conflicts(budget=-1), "budget"),
    ],
)
def test_bad_input_is_named(memory, call, message):
    with pytest.raises(ValueError, match=message):
        call(memory)
    assert len(memory) == 0


@pytest.mark.parametrize(
    "line",
    [b"{", b"[]", b"\xff", b"{}", b'{"text": "a", "id": [1]}', b'{"text": "a", "user": 1}', b'{"format_version": 99}'],
)
def test_a_bad_line_is_named_and_nothing_is_imported(memory, line):
    Path("facts.jsonl").write_bytes(b'{"text": "The shop is open."}\n' + line)
    with pytest.raises(ValueError, match="facts.jsonl, line 2"):
        memory.import_jsonl("facts.jsonl")
    assert len(memory) == 0


def test_an_empty_store_finds_nothing(memory):
    assert memory.add([]) == memory.contradicting([]) == memory.contradicting(ALLOWED, None, threshold=None) == []
    assert memory.conflicts() == memory.duplicates(within="user") == memory.review(ALLOWED).conflicts == []


def test_the_probability_is_the_judges_lesser_direction(memory, judge):
    memory.add([ALLOWED, FORBIDDEN, EMAILED, EMAILED_AGAIN, *OTHERS])
    for (pair,), label in ((memory.conflicts(), 2), (memory.duplicates(), 0)):
        texts = pair.first.text, pair.second.text
        assert pair.probability == pytest.approx(judge.predict_proba([texts, texts[::-1]])[:, label].min(), abs=1e-5)
    (hit,) = memory.contradicting(FORBIDDEN)
    assert hit.probability == pytest.approx(judge.predict_proba((FORBIDDEN, ALLOWED))[2], abs=1e-5)


def test_without_a_judge_the_probability_is_the_models(onnx_model):
    with FactStore(model=onnx_model, judge=False) as store:
        store.add([ALLOWED, *OTHERS])
        hits = store.contradicting(FORBIDDEN, threshold=None)
    expected = onnx_model.predict_proba([(FORBIDDEN, hit.text) for hit in hits])[:, 2]
    assert ids(hits)[0] == 0
    np.testing.assert_allclose([hit.probability for hit in hits], expected, atol=0.03)


def test_the_floors_let_the_dev_stores_true_pairs_reach_the_judge(onnx_model):
    class Credulous:
        def predict_proba(self, pairs, **options):
            return np.ones((len(pairs), 3))

    dev = json.loads((parts.ROOT / "benchmarks" / "data" / "dev-store.json").read_text())
    with FactStore(model=onnx_model, judge=Credulous()) as store:
        store.add(dev["statements"])
        for kind in ("conflicts", "duplicates"):
            judged = id_pairs(getattr(store, kind)(top_k=None))
            assert np.mean([tuple(pair) in judged for pair in dev[kind]]) >= 0.95


def test_a_search_reads_on_while_it_finds_and_counts_what_it_cuts(memory):
    memory.add([*(f"A woman is playing the violin in room {number}." for number in range(13)), *SCENES[:40]])
    whole, cut = (memory.entailing("A woman is playing the violin.", top_k) for top_k in (None, 2))
    assert (len(whole), whole.more, len(cut)) == (13, 0, 2)
    assert 6 <= cut.more <= 11


def test_a_scan_knows_what_it_left_out(memory):
    memory.add([ALLOWED, FORBIDDEN, "The shop is open today.", "The shop is not open today."])
    whole, stopped, cut = memory.conflicts(), memory.conflicts(budget=1), memory.conflicts(top_k=1)
    assert (sorted(id_pairs(whole)), whole.complete, whole.more) == ([(0, 1), (2, 3)], True, 0)
    assert (len(stopped), stopped.complete, stopped.unjudged) == (1, False, 5)
    assert (cut, cut.complete, cut.more) == (whole[:1], True, 1)
    assert id_pairs(memory.conflicts(involving=3)) == [(2, 3)]


@pytest.mark.filterwarnings("ignore:The model cannot read", "ignore:.*longer than")
@pytest.mark.parametrize("with_judge", [True, False])
def test_texts_that_differ_in_what_cannot_be_read_are_never_duplicates(onnx_model, judge, with_judge):
    long = "The build is fine. " * 60
    with FactStore(model=onnx_model, judge=with_judge and judge) as store:
        store.add(["The build is \u2705", "The build is \u274c"])
        assert store.duplicates(threshold=None) == []
        assert ids(store.review("The build is \u274c", threshold=None).duplicates) == [1]
        store.add(long + "It passed.")
        assert store.review(long + "It failed.").duplicates == []


def test_a_model_needs_a_topic_map_and_must_not_change(trained, saved, onnx_model):
    with pytest.raises(ValueError, match="no topic map"):
        FactStore("facts.db", model=saved)
    with FactStore("facts.db", model=with_topic_map(trained)) as store:
        for weight in trained[0].parameters():
            weight.data += 0.1
        with pytest.raises(ValueError, match="has been trained since"):
            store.add(ALLOWED)


def test_a_judge_of_two_classes_cannot_find_conflicts(tiny, encoder):
    with FactStore(
        model=tiny, judge=parts.make_teacher(encoder, ["entailment", "not_entailment"], "entailment")
    ) as store:
        store.add(SCENES[:2])
        assert len(store.entailing(SCENES[2], threshold=None)) == 2
        with pytest.raises(ValueError, match="no label for contradiction"):
            store.conflicts(threshold=None)


def test_the_qdrant_example_finds_the_conflict(onnx_model, judge):
    facts = parts.ROOT / "tests" / "fixtures" / "facts.txt"
    done = parts.python(parts.ROOT / "examples" / "qdrant_facts.py", facts, ALLOWED)
    assert done.stdout.splitlines()[0].endswith(FORBIDDEN)
