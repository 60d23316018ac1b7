import copy

import numpy as np
import pytest
import torch

from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.texts import UnreadableTextWarning
from sbert_entail.search import document_vectors, most_probable, query_vectors, ramps
from tests import parts
from tests.search.conftest import TEXTS

QUERIES = parts.UNSEEN.premises[:20]
RELATIONS = ["contradicting", "entailing", "entailed_by"]


def truth(model, relation, queries, stored):
    if relation == "entailing":
        return model.proba_matrix(stored, queries)[..., 0].T
    return model.proba_matrix(queries, stored)[..., 2 if relation == "contradicting" else 0]


def pair_truth(model, kind, stored):
    matrix = model.proba_matrix(stored, stored)
    directed = matrix[..., 2 if kind == "conflicts" else 0]
    return np.triu(np.minimum(directed, directed.T), 1)


def assert_best(results, places, expected, count):
    """Near ties may come in either order."""
    found = [result.probability for result in results]
    assert len(set(places)) == count
    np.testing.assert_allclose(found, [expected[place] for place in places], atol=1e-4)
    np.testing.assert_allclose(found, np.sort(expected, axis=None)[::-1][:count], atol=1e-4)


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("exact", [False, True])
def test_hits_are_the_most_probable(large, relation, exact):
    index, stored = large
    expected, search = truth(index.model, relation, QUERIES, stored), getattr(index, relation)
    for hits, row in zip(search(QUERIES, exact=exact), expected, strict=True):
        assert_best(hits, [hit.id for hit in hits], row, 10)
    hits = search(index.model.encode(QUERIES[0]), top_k=3, exact=exact)
    assert_best(hits, [hit.id for hit in hits], expected[0], 3)


@pytest.mark.parametrize("kind", ["conflicts", "duplicates"])
@pytest.mark.parametrize("exact", [False, True])
def test_pairs_are_the_most_probable(large, kind, exact):
    index, stored = large
    pairs = getattr(index, kind)(exact=exact)
    assert_best(pairs, [(pair.first.id, pair.second.id) for pair in pairs], pair_truth(index.model, kind, stored), 100)


@pytest.fixture
def scanned(monkeypatch):
    """How many pairs each call has scored."""
    counts, score = [], most_probable.score_blocks

    def counted(premises, hypotheses, *more, **options):
        counts.append(len(premises) * len(hypotheses))
        return score(premises, hypotheses, *more, **options)

    monkeypatch.setattr(most_probable, "score_blocks", counted)
    return counts


def test_a_shortlist_spares_most_of_the_store(large, scanned):
    large[0].entailed_by(QUERIES, top_k=1)
    assert sum(scanned) < len(QUERIES) * len(large[0]) / 2
    scanned.clear()
    large[0].entailed_by(QUERIES, top_k=1, exact=True)
    assert sum(scanned) == len(QUERIES) * len(large[0])


def test_a_threshold_gives_all_that_reach_it(large):
    index, stored = large
    for expected, search in (
        (truth(index.model, "entailing", QUERIES[0], stored), lambda **given: index.entailing(QUERIES[0], **given)),
        (pair_truth(index.model, "duplicates", stored), index.duplicates),
    ):
        best = np.sort(expected, axis=None)[::-1][:200]
        count = 20 + np.argmin(np.diff(best[20:])) + 1
        threshold = best[count - 1 : count + 1].mean()
        assert len(search(top_k=None, threshold=threshold)) == count
        assert search(top_k=5, threshold=threshold).more == count - 5


def test_inner_products_of_our_vectors_shortlist_the_best(onnx_model):
    stored, queries = onnx_model.encode(sorted(set(parts.SEEN.hypotheses))[:400]), onnx_model.encode(QUERIES)
    for relation in RELATIONS:
        products = query_vectors(onnx_model, queries, relation) @ document_vectors(onnx_model, stored).T
        best = truth(onnx_model, relation, queries, stored).argmax(axis=1)
        assert (np.argsort(-products)[:, :30] == best[:, None]).any(axis=1).mean() >= 0.9


def test_document_vectors_never_change(trained):
    embedding = np.resize([7.0, -1, 1, 1, -7, -1, 1, -1], 64)
    unit = embedding / 13**0.5
    np.testing.assert_allclose(document_vectors(trained, embedding), [*unit.clip(0), *unit.clip(-0.6, 0.6)], atol=1e-6)


def test_small_and_empty_stores(trained):
    index = EntailmentIndex(trained)
    assert (index.contradicting("A query."), index.entailing(["A query."]), index.conflicts()) == ([], [[]], [])
    assert (index.add([]), index.add(TEXTS[0]), index.duplicates(), index.entailing([])) == ([], [0], [], [])
    index.add([TEXTS[1], TEXTS[0]])
    assert sorted(hit.id for hit in index.entailed_by(TEXTS[0], top_k=10**12)) == [0, 1, 2]
    assert sorted((pair.first.id, pair.second.id) for pair in index.conflicts(10**12)) == [(0, 1), (0, 2), (1, 2)]
    assert index.contradicting(TEXTS[0], top_k=0) == index.conflicts(0) == index.conflicts(threshold=1) == []


def test_adding_and_removing_encodes_only_what_is_new(index):
    encoded = []
    index.model[0].register_forward_hook(lambda _, inputs, __: encoded.append(len(inputs[0]["input_ids"])))
    index.remove(np.arange(2, 40))
    assert index.add([TEXTS[5]] * 2, ids=["x", np.int64(70)]) + index.add(TEXTS[6]) == ["x", 70, 71]
    assert encoded == [1, 1]
    texts = {0: TEXTS[0], 1: TEXTS[1], "x": TEXTS[5], 70: TEXTS[5], 71: TEXTS[6]}
    hits = index.contradicting(QUERIES[0])
    assert {hit.id: hit.text for hit in hits} == {one.id: one.text for one in index} == texts
    expected = index.model.predict_proba([(QUERIES[0], hit.text) for hit in hits])[:, 2]
    np.testing.assert_allclose([hit.probability for hit in hits], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.add(["Fine.", ""]), "Statement 1: the text is empty"),
        (lambda index: index.add(["One.", "Two."], ids=["a", "a"]), "'a' is used twice"),
        (lambda index: index.add(["One."], ids=[3]), "3 is used twice"),
        (lambda index: index.add(["One."], ids=[1.5]), "whole number"),
        (lambda index: index.add(["One."], ids=[]), "one id for each"),
        (lambda index: index.add(["One."], embeddings=np.ones((2, 64))), "one embedding for each text"),
        (lambda index: index.add(["One."], embeddings=np.ones((1, 32))), r"not \(64,\)"),
        (lambda index: index.add(np.ones((1, 64))), "embeddings="),
        (lambda index: index.remove([0, "0"]), "no id '0', so nothing was removed"),
        (lambda index: index.entailing(["Fine.", None]), "Query 1: the text is empty"),
        (lambda index: index.entailing("Fine.", top_k=-1), "top_k"),
        (lambda index: index.conflicts(threshold=80), "from 0 to 1"),
        (lambda index: index.entailing(np.ones(64), cross_encoder="any"), "reads text"),
        (lambda index: query_vectors(index.model, "Fine.", "near"), "Choose from contradicting"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(index, call, message):
    with pytest.raises(ValueError, match=message):
        call(index)
    assert [one.text for one in index] == TEXTS


def test_too_many_pairs_are_refused(index, monkeypatch):
    monkeypatch.setattr(most_probable, "MOST_PAIRS", 10)
    with pytest.raises(DataError, match="smaller top_k"):
        index.conflicts(None, threshold=1e-9)


def test_vectors_of_another_model_are_refused(index, encoder):
    other = EntailmentModel(encoder)
    other.add_projection(64)
    with pytest.raises(ModelError, match="another model"):
        index.add(TEXTS, embeddings=other.encode(TEXTS))
    with pytest.warns(UserWarning, match="order of the rows"):
        index.add(TEXTS, embeddings=index.model.encode(TEXTS[::-1]))
    with pytest.raises(ModelError, match="no trained"):
        EntailmentIndex(other)


def test_a_model_may_change_its_precision_but_not_its_weights(index):
    index.model.to(torch.bfloat16)
    assert len(index.entailing(TEXTS[0])) == 10
    torch.nn.init.normal_(index.model[1].linear.weight)
    for call in (lambda: index.entailing(TEXTS[0]), lambda: index.add("More."), lambda: index.save("index")):
        with pytest.raises(ModelError, match="has changed"):
            call()


@pytest.mark.parametrize("exact", [False, True])
def test_removed_statements_are_never_found(large, exact):
    index, stored = copy.deepcopy(large[0]), large[1]
    expected, both = truth(index.model, "entailed_by", QUERIES, stored), pair_truth(index.model, "conflicts", stored)
    gone = list({*expected.argmax(axis=1), *np.unravel_index(both.argmax(), both.shape)})
    index.remove(gone)
    expected[:, gone] = both[gone] = both[:, gone] = 0
    for hits, row in zip(index.entailed_by(QUERIES, exact=exact), expected, strict=True):
        assert_best(hits, [hit.id for hit in hits], row, 10)
    pairs = index.conflicts(10, exact=exact)
    assert_best(pairs, [(pair.first.id, pair.second.id) for pair in pairs], both, 10)


def test_exact_conflicts_score_no_pair_twice(large, scanned):
    large[0].conflicts(exact=True)
    assert sum(scanned) == len(large[0]) ** 2


def test_the_pairs_of_a_small_index_are_scanned(many, scanned, monkeypatch):
    monkeypatch.setattr(most_probable, "_LONGEST_SHORTLIST", 0.5)
    many[0].conflicts()
    assert sum(scanned) == len(many[0]) ** 2


def test_the_compiled_products_are_the_same(monkeypatch):
    queries, stored = np.random.default_rng(0).standard_normal((2, 16, 128), dtype=np.float32)
    stored = stored.reshape(-1, 64)
    monkeypatch.setattr(ramps, "worth_compiling", lambda *_: True)
    for threads in (0, 2):
        products = ramps.inner_products(queries, stored, threads)
        np.testing.assert_allclose(products, queries @ ramps.ramps(stored).T, atol=1e-4)


def test_statements_of_another_index_are_added_as_their_texts(index):
    new = EntailmentIndex(index.model)
    new.add(list(index))
    new.add(index.entailing(TEXTS[0])[0])
    assert [one.text for one in new] == [*TEXTS, index.entailing(TEXTS[0])[0].text]
    with pytest.raises(DataError, match="Statement 0"):
        new.add(index.conflicts(1))


def test_a_json_list_with_integers_is_one_embedding(index):
    embedding = [0, 1, *index.model.encode(QUERIES[0])[2:].tolist()]
    assert index.entailing(embedding) == index.entailing(np.array(embedding))
    assert document_vectors(index.model, embedding).shape == (128,)
    assert index.add(QUERIES[0], embeddings=[round(100 * x) for x in index.model.encode(QUERIES[0]).tolist()]) == [40]


def test_a_compiled_model_works_as_the_plain_one(index):
    compiled = EntailmentIndex(torch.compile(index.model, backend="eager"))
    compiled.add(TEXTS)
    compiled.save("index")
    assert EntailmentIndex.load("index", compiled.model).conflicts() == compiled.conflicts() == index.conflicts()
    assert query_vectors(compiled.model, TEXTS, "entailing").shape == (40, 128)


@pytest.mark.filterwarnings("ignore:.*distinct texts are longer")
def test_texts_that_differ_only_in_what_is_unread_are_never_duplicates(trained):
    index, long = EntailmentIndex(trained), "A boy is asleep. " * 10
    texts = ["A boy is \u2705", "A boy is \u274c", "A boy is \uf8ff", "A boy is", long + "A boy.", long + "A girl."]
    with pytest.warns(UnreadableTextWarning):
        index.add([*texts, texts[0]])
    assert [(pair.first.id, pair.second.id) for pair in index.duplicates(None)] == [(0, 6)]
