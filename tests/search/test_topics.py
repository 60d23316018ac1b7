import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from sentence_transformers import SentenceTransformer

from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.topic_map import TOPIC_FILE, TopicMap
from sbert_entail.search import fit_topic_map, rerank, topic_vectors
from tests import parts
from tests.search.conftest import TEXTS, bags_of_words
from tests.search.hashing import HashingModel, texts
from tests.search.test_index import QUERIES, RELATIONS, pair_truth, truth

FIXTURE = parts.ROOT / "tests" / "fixtures" / "topic-map-format-1"


def log_odds(probabilities):
    return np.log(probabilities.clip(1e-30)) - np.log1p(-probabilities.astype(float).clip(max=1 - 1e-9))


def test_a_linear_base_is_recovered_and_its_fit_is_not_flattered():
    model, seen, unseen = HashingModel(), texts(300), texts(300, "other")
    mixing = np.random.default_rng(0).standard_normal((32, 12))

    def base(some):
        return model.embed_texts(some) @ (mixing - mixing.mean(axis=0))

    reported, topics = fit_topic_map(model, seen, base(seen)), topic_vectors(model, unseen)
    np.testing.assert_allclose(np.linalg.norm(topics, axis=1), 1, atol=1e-5)
    cosine = np.mean(np.vecdot(topics, base(unseen)) / np.linalg.norm(base(unseen), axis=1))
    assert cosine > 0.99
    assert reported == pytest.approx(cosine, abs=0.005)
    assert fit_topic_map(model, seen[:5], base(seen[:5])) > 0.95  # The map that it has is the starting point.
    assert fit_topic_map(model, seen[:30], np.random.default_rng(1).standard_normal((30, 12))) < 0.3


def test_a_map_is_saved_with_its_model_and_with_an_index(index, encoder):
    fit_topic_map(index.model, TEXTS, encoder)
    expected = topic_vectors(index.model, TEXTS)
    index.model.save("model")
    np.testing.assert_array_equal(topic_vectors(EntailmentModel("model", device="cpu"), TEXTS), expected)
    np.testing.assert_allclose(topic_vectors(index.model, index.model.encode(TEXTS[0])), expected[0], atol=1e-4)
    index.save("index")
    assert EntailmentIndex.load("index").conflicts(by_topic=True) == index.conflicts(by_topic=True)


def test_a_missing_or_stale_map_is_refused(index):
    model = index.model
    for call in (lambda: topic_vectors(model, TEXTS), lambda: index.conflicts(by_topic=True)):
        with pytest.raises(ModelError, match="no topic map. Fit one"):
            call()
    fit_topic_map(model, TEXTS, bags_of_words(TEXTS))
    model[1].linear.weight.data += 0.01 * torch.randn(64, 32, generator=torch.manual_seed(0))
    model.save("tuned")
    tuned = EntailmentModel("tuned")
    for call in (
        lambda: topic_vectors(model, TEXTS),
        lambda: rerank(tuned, TEXTS[0], TEXTS),
        lambda: EntailmentIndex(tuned).entailing(TEXTS[0], by_topic=True),
    ):
        with pytest.raises(ModelError, match="changed since its topic map"):
            call()


@pytest.mark.parametrize(
    ("given", "base", "message"),
    [(["a", "a"], np.ones((2, 4)), "two distinct"), (["a", "b"], np.ones((3, 4)), "each of 2 texts")],
)
def test_bad_input_to_a_fit_is_named(given, base, message):
    with pytest.raises(DataError, match=message):
        fit_topic_map(HashingModel(), given, base)


@pytest.fixture
def without_words(large, monkeypatch):
    """A model whose own numbers rank by the log odds, less 7 times the squared distance of the topics."""
    model = large[0].model
    names = (*RELATIONS, "conflicts", "duplicates")
    weights = {f"{kind}_weight/{name}": weight for kind, weight in (("topic", 7), ("word", 0)) for name in names}
    monkeypatch.setattr(model, "topic_map", dataclasses.replace(model.topic_map, ranking=weights))
    return large


@pytest.mark.parametrize("relation", RELATIONS)
def test_hits_by_topic_are_ranked_by_the_models_numbers_and_keep_their_probabilities(without_words, relation):
    index, stored = without_words
    query = index.model.encode(QUERIES[0])
    probabilities = truth(index.model, relation, QUERIES[0], stored)
    cosines = topic_vectors(index.model, stored) @ topic_vectors(index.model, QUERIES[0])
    merit, nearest = log_odds(probabilities) - 7 * (1 - cosines) ** 2, np.argsort(-cosines)[:300]
    for exact, candidates in ((True, merit), (False, merit[nearest])):
        hits = getattr(index, relation)(query, exact=exact, by_topic=True)
        ids = [hit.id for hit in hits]
        np.testing.assert_allclose(merit[ids], np.sort(candidates)[::-1][:10], atol=0.01)
        np.testing.assert_allclose([hit.probability for hit in hits], probabilities[ids], atol=1e-4)
    positions, reranked = zip(*rerank(index.model, QUERIES[0], stored[nearest], relation)[:10], strict=True)
    np.testing.assert_allclose(merit[nearest[list(positions)]], merit[ids], atol=0.01)
    np.testing.assert_allclose(reranked, probabilities[nearest[list(positions)]], atol=1e-4)


@pytest.mark.parametrize("kind", ["conflicts", "duplicates"])
def test_pairs_by_topic_are_ranked_by_the_models_numbers(without_words, kind):
    index, stored = without_words
    topics = topic_vectors(index.model, stored)
    merit = log_odds(pair_truth(index.model, kind, stored)) - 7 * (1 - topics @ topics.T) ** 2
    exact, shortlisted = (
        [(pair.first.id, pair.second.id) for pair in getattr(index, kind)(20, exact=exact, by_topic=True)]
        for exact in (True, False)
    )
    np.testing.assert_allclose([merit[pair] for pair in exact], np.sort(merit, axis=None)[::-1][:20], atol=0.01)
    assert len(set(shortlisted)) == 20
    assert np.diff([merit[pair] for pair in shortlisted]).max() < 0.01


def test_format_1_opens():
    folder = shutil.copytree(parts.ROOT / "tests" / "fixtures" / "model-format-1", Path("model"))
    shutil.copy(FIXTURE.with_suffix(".safetensors"), folder / TOPIC_FILE)
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    np.testing.assert_allclose(topic_vectors(EntailmentModel(folder), expected["text"]), expected["vector"], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": np.array([2])}, "Upgrade"),
        ({"bias": np.zeros(1)}, "shapes"),
        ({"step": np.full(4, np.nan)}, "NaN"),
    ],
)
def test_a_damaged_file_is_named(change, message):
    content = FIXTURE.with_suffix(".safetensors").read_bytes()
    with pytest.raises(ModelError, match=f"topic_map.safetensors in here .*{message}"):
        TopicMap.from_bytes(safetensors.numpy.save(safetensors.numpy.load(content) | change), "here")
    with pytest.raises(ModelError, match="damaged"):
        TopicMap.from_bytes(content[:-9], "here")


def test_the_shipped_map_fits_the_shipped_weights(ready, real_base, onnx_model):
    facts = (parts.ROOT / "examples" / "data" / "facts.txt").read_text().splitlines()
    base = SentenceTransformer(str(real_base["folder"]), device="cpu").encode(facts)
    for model in (EntailmentModel.pretrained(device="cpu"), onnx_model):
        assert np.vecdot(topic_vectors(model, facts), base).mean() > 0.75


def test_a_map_is_fitted_from_texts_alone(trained, onnx_model):
    fit_topic_map(trained, TEXTS)
    assert np.vecdot(topic_vectors(trained, TEXTS), topic_vectors(onnx_model, TEXTS)).mean() > 0.7
