import itertools

import numpy as np
import pytest
from scipy.special import expit, logit
from sentence_transformers import CrossEncoder

from sbert_entail import EntailmentIndex
from sbert_entail.runtime.judge import Judge
from tests import parts
from tests.facts.conftest import Watched

QUERIES = parts.UNSEEN.premises[:2]


@pytest.fixture
def stock(encoder):
    """A cross-encoder whose opinion differs from pair to pair."""
    cross = CrossEncoder(parts.make_teacher(encoder, ["contradiction", "neutral", "entailment"], "neutral"))
    cross.model.classifier.weight.data *= 100
    return cross


def test_a_stock_cross_encoder_is_mixed_with_the_vectors(index, stock):
    def mixed(ours, theirs):
        return expit(0.8 * logit(ours) + 0.2 * logit(theirs))

    ours = index.entailing(QUERIES[0], 5)
    theirs = Judge(stock).predict_proba([(hit.text, QUERIES[0]) for hit in ours])[:, 0]
    expected = {hit.id: mixed(hit.probability, other) for hit, other in zip(ours, theirs, strict=True)}
    hits = index.entailing(QUERIES[0], 5, cross_encoder=stock)
    assert hits == sorted(hits, key=lambda hit: -hit.probability)
    assert {hit.id: hit.probability for hit in hits} == pytest.approx(expected, rel=1e-3)

    (ours,), (pair,) = index.conflicts(1), index.conflicts(1, cross_encoder=stock)
    both_ways = Judge(stock).predict_proba(list(itertools.permutations([pair.first.text, pair.second.text])))
    assert pair.probability == pytest.approx(mixed(ours.probability, both_ways[:, 2].min()), rel=1e-2)
    doubted = index.conflicts(threshold=0.9 * ours.probability, cross_encoder="teacher")
    assert doubted == index.duplicates(0, cross_encoder="teacher") == []


def test_a_judge_reads_past_top_k_and_decides(index, stock):
    watched = Watched(judge := Judge(stock))
    for query, hits in zip(QUERIES, index.contradicting(QUERIES, 2, cross_encoder=watched), strict=True):
        verdicts = judge.predict_proba([(query, hit.text) for hit in hits])[:, 2]
        assert [hit.probability for hit in hits] == pytest.approx(verdicts, rel=1e-3)
    assert len([pair for pair in watched.pairs if pair[0] == QUERIES[0]]) > 2
    for pair in index.duplicates(3, cross_encoder=judge):
        both_ways = judge.predict_proba(list(itertools.permutations([pair.first.text, pair.second.text])))
        assert pair.probability == pytest.approx(both_ways[:, 0].min(), rel=1e-3)
    assert index.entailing([], cross_encoder=judge) == index.entailing(QUERIES[0], 0, cross_encoder=judge) == []


def test_a_threshold_applies_to_the_judge_and_not_to_the_vectors(index, stock):
    judge = Judge(stock)
    verdicts = judge.predict_proba([(QUERIES[0], one.text) for one in index])[:, 0]
    threshold = float(np.median(verdicts))
    hits = index.entailed_by(QUERIES[0], None, threshold=threshold, cross_encoder=judge)
    assert {hit.id for hit in hits} == set(np.flatnonzero(verdicts >= threshold))


def test_the_ready_made_judge_has_a_name(onnx_model, judge):
    index = EntailmentIndex(onnx_model)
    index.add(["The lift is out of order.", "The canteen sells soup.", "The lift works."])
    (pair,) = index.conflicts(threshold=0.5, cross_encoder="ready-made")
    assert (pair.first.id, pair.second.id) == (0, 2)
    assert index.conflicts(threshold=0.5, cross_encoder=judge) == [pair]
