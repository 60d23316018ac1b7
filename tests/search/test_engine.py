"""What holds whether a store or an index asks the engine."""

import numpy as np
import pytest

from sbert_entail import EntailmentIndex, FactStore
from sbert_entail.search import neighbours
from sbert_entail.search.calibration import calibrate_search
from sbert_entail.search.judges import Judges
from tests import parts
from tests.facts.conftest import ALLOWED, EMAILED, EMAILED_AGAIN, FORBIDDEN, OTHERS, SCENES, Watched, id_pairs, ids
from tests.search.hashing import HashingModel

FILLER = [f"Shelf {number} of the archive was dusted in week {number + 2}." for number in range(45)]


class Scripted:
    """A judge that gives one probability of both contradiction and entailment for each text that it knows."""

    def __init__(self, name, probabilities):
        self.name, self.probabilities = name, probabilities

    def predict_proba(self, pairs, **options):
        known = np.array([max(self.probabilities.get(text, 0) for text in pair) for pair in pairs], float)
        return np.column_stack([known, 1 - known, known])


def test_a_store_and_an_index_give_the_same_answers(onnx_model, judge):
    texts = [ALLOWED, FORBIDDEN, EMAILED, EMAILED_AGAIN, *OTHERS]
    store, index = FactStore(model=onnx_model, judge=judge), EntailmentIndex(onnx_model)
    assert store.add(texts) == index.add(texts)
    for kind, places, query in (
        ("conflicts", id_pairs, ()),
        ("duplicates", id_pairs, ()),
        ("entailing", ids, [EMAILED]),
    ):
        ours = getattr(store, kind)(*query, threshold=0.5)
        theirs = getattr(index, kind)(*query, threshold=0.5, cross_encoder=judge)
        assert sorted(places(ours)) == sorted(places(theirs)) != []
        assert sorted(one.probability for one in ours) == pytest.approx(sorted(one.probability for one in theirs))


@pytest.mark.parametrize("with_judge", [True, False])
def test_a_threshold_only_filters(onnx_model, judge, with_judge):
    store = FactStore(model=onnx_model, judge=with_judge and judge)
    store.add([ALLOWED, FORBIDDEN, *OTHERS, *SCENES[:8]])
    for find in (
        lambda threshold: store.review(SCENES[9], top_k=20, threshold=threshold).conflicts,
        lambda threshold: store.entailed_by(SCENES[9], top_k=20, threshold=threshold),
        lambda threshold: store.conflicts(top_k=100, threshold=threshold),
    ):
        everything = find(0)
        for threshold in (float(np.median([one.probability for one in everything])), 0.1, 0.5):
            assert find(threshold) == [one for one in everything if one.probability >= threshold]


def test_the_second_judge_reads_every_conflict_and_what_is_in_doubt(onnx_model):
    dismissed, doubted, certain = OTHERS
    second = Watched(Scripted("second", {dismissed: 1, doubted: 0.8, certain: 0.1}))
    second.name = "second"
    store = FactStore(model=onnx_model, judge=Judges(Scripted("first", {doubted: 0.3, certain: 1}), second))
    store.add(OTHERS)
    found = {hit.text: (hit.probability, hit.judge) for hit in store.entailing(ALLOWED)}
    assert found == {certain: (1, "first"), doubted: (0.8, "second")}
    assert [(hit.text, hit.judge) for hit in store.review(ALLOWED).conflicts] == [(doubted, "second")]
    assert dismissed not in {text for pair in second.pairs for text in pair}


def test_a_small_store_is_read_in_full_and_a_larger_one_is_not(onnx_model):
    judge = Watched(Scripted("judge", {OTHERS[0]: 0.9}))
    store = FactStore(model=onnx_model, judge=judge)
    store.add([OTHERS[0], *FILLER[:24]])
    assert ids(store.review(FILLER[30]).conflicts) == [0]
    assert len(store.conflicts()) == 24
    store.add(SCENES[:100])
    judge.pairs.clear()
    store.contradicting(SCENES[100])
    assert len(judge.pairs) < 32


def test_a_changed_value_reaches_the_judge_among_look_alikes(onnx_model):
    judge, changed = Watched(Scripted("judge", {})), "Bin 133 holds 61 bolts."
    store = FactStore(model=onnx_model, judge=judge)
    store.add([f"Bin {number} holds {number + 20} bolts." for number in range(400)])
    store.review(changed)
    assert (changed, store.get(133).text) in judge.pairs
    store.add(changed)
    store.conflicts()
    assert (store.get(133).text, changed) in judge.pairs


def test_the_judge_reads_each_statement_in_its_context(onnx_model):
    judge = Watched(Scripted("judge", {}))
    store = FactStore(model=onnx_model, judge=judge)
    store.add(["It needs a key.", "It needs no key."], contexts=["Front door", None])
    store.conflicts()
    assert judge.pairs == [("[Front door] It needs a key.", "It needs no key.")]


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("sentences", [35, 500])
def test_a_long_fact_is_compared_sentence_by_sentence(onnx_model, judge, sentences):
    start = " ".join(f"Shelf {number} of the archive was dusted in week {number + 2}." for number in range(sentences))
    store = FactStore(model=onnx_model, judge=(watched := Watched(judge)))
    store.add([f"{start} {ALLOWED}", *OTHERS])
    assert ids(store.review(FORBIDDEN).conflicts) == [0]
    store.remove([1, 2, 3])
    watched.pairs.clear()
    review = store.review(f"{start} {FORBIDDEN}")
    assert (ids(review.conflicts), review.duplicates) == ([0], [])
    assert len(watched.pairs) <= 2 * 36
    assert ids(store.review(f"{ALLOWED} {start}").duplicates) == [0]


@pytest.mark.filterwarnings("ignore:The model cannot read")
@pytest.mark.parametrize(
    ("texts", "unreadable"),
    [
        (["The build is \u2705", "The build is \u274c"], 2),
        (["\u6e2f\u53e3\u4eca\u665a\u5173\u95ed", ALLOWED], 1),
        (["The launch went well \U0001f680", "The caf\xe9 is \u201copen\u201d."], 0),
    ],
)
def test_what_cannot_be_read_makes_a_result_incomplete(onnx_model, judge, texts, unreadable):
    store = FactStore(model=onnx_model, judge=judge)
    store.add(texts[0])
    review = store.review(texts[1])
    store.add(texts[1])
    assert store.conflicts().unreadable == review.conflicts.unreadable == unreadable
    assert store.conflicts().complete == review.complete == (not unreadable)


def test_clusters_find_nearly_all_neighbours(monkeypatch):
    random = np.random.default_rng(0)
    rows = random.normal(size=(2500, 10)) @ random.normal(size=(10, 64))
    exact = set(map(tuple, neighbours.nearest_pairs(rows, 5).tolist()))
    cosines = rows @ rows[7] / np.linalg.norm(rows, axis=1)
    assert {other for row, other in exact if row == 7} == set(np.argsort(-cosines)[:6].tolist())
    monkeypatch.setattr(neighbours, "APPROXIMATE_FROM", 0)
    assert len(exact & set(map(tuple, neighbours.nearest_pairs(rows, 5).tolist()))) > 0.97 * len(exact)


def test_calibration_sets_floors_that_the_true_pairs_reach_and_is_saved():
    model, labels = HashingModel(), ["entailment", "neutral", "contradiction"]
    pairs = [
        (*pair[:2], labels[pair[2]])
        for pair in zip(parts.SEEN.premises, parts.SEEN.hypotheses, parts.SEEN.labels, strict=True)
    ][:150]
    assert calibrate_search(model, pairs[:10]) == {}
    numbers = calibrate_search(model, pairs)
    assert {"floor/conflicts", "floor/duplicates"} <= numbers.keys()
    assert type(model.topic_map).from_bytes(model.topic_map.to_bytes(), "here").ranking == numbers
    identical = calibrate_search(model, [(premise, f"{premise}!", label) for premise, _, label in pairs])
    assert identical["floor/conflicts"] > numbers["floor/conflicts"]
