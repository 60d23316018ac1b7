"""Choosing the numbers with which a model's results are ranked, from labelled pairs that it was not trained on."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections.abc import Iterable, Sequence

import numpy as np

from sbert_entail.core.head import require_trained
from sbert_entail.core.inputs import unwrapped
from sbert_entail.core.labels import LABELS
from sbert_entail.core.protocols import Encoder
from sbert_entail.search.neighbours import largest
from sbert_entail.search.ranking import Ranker
from sbert_entail.search.relations import CONFLICT, DUPLICATE, RELATIONS, Relation, relation_odds
from sbert_entail.search.results import Statement
from sbert_entail.search.topics import checked_topic_map
from sbert_entail.search.vectors import Vectors, encode
from sbert_entail.search.words import WordIndex

_TOPIC_WEIGHTS, _WORD_WEIGHTS = (0, 3, 5, 8, 12, 20, 30), (0, 3, 6, 12)
_LEAST_PAIRS, _MOST_PAIRS, _RIVALS = 20, 1500, 50
# Other weights are taken only if they raise the mean reciprocal rank by this much, since less may be chance.
_LEAST_GAIN = 0.01
# A floor lies this far below the rank score that all but this percentage of the true pairs reach.
_MARGIN, _PERCENTILE = 1.0, 2


def calibrate_search(model: Encoder, pairs: Iterable[Sequence[str]]) -> dict[str, float]:
    """Store new numbers in the model's topic map, and return them. A relation with too few pairs keeps its own.

    Args:
        pairs: a premise, a hypothesis and the name of their label, for each.
    """
    model, labelled = unwrapped(model), list(pairs)
    topic_map, head = checked_topic_map(model), require_trained(model.folded_head())
    labelled = random.Random(0).sample(labelled, min(len(labelled), _MOST_PAIRS))
    row_of = {text: row for row, text in enumerate(dict.fromkeys(text for pair in labelled for text in pair[:2]))}
    vectors, numbers = encode(model, topic_map, list(row_of)), dict(topic_map.ranking)
    statements, ranker = [Statement(row, text) for text, row in row_of.items()], Ranker(head, numbers)
    for relation in (*RELATIONS.values(), CONFLICT, DUPLICATE):
        true = np.array(
            [[row_of[one], row_of[other]] for one, other, label in labelled if label == LABELS[relation.label]]
        )
        if len(true) < _LEAST_PAIRS:
            continue
        if relation != DUPLICATE:  # An entailment need not hold both ways, so it says little about their order.
            searched = true if relation.query_is_premise else true[:, ::-1]
            numbers |= _best_weights(ranker, relation, WordIndex(row_of), vectors, searched)
        if relation.both_ways:
            scores = ranker.of_pairs(relation, statements, vectors, true).scores
            numbers[f"floor/{relation.name}"] = round(float(np.percentile(scores, _PERCENTILE)) - _MARGIN, 2)
    model.topic_map = dataclasses.replace(topic_map, ranking=numbers)
    return numbers


def _best_weights(
    ranker: Ranker, relation: Relation, index: WordIndex, vectors: Vectors, true: np.ndarray
) -> dict[str, float]:
    """The change, if any, under which each query's true partner best outranks the query's nearest other texts."""
    contests = []
    for query, partner in true.tolist():
        cosines = vectors[[query]].cosines(vectors)
        excluded = {query, *true[true[:, 0] == query, 1].tolist()}
        rows = [partner, *(row for row in largest(cosines, _RIVALS).tolist() if row not in excluded)]
        contests.append((query, rows, cosines[rows]))
    overlaps = index.overlaps((query, row) for query, rows, _ in contests for row in rows)
    embeddings, cosines = vectors.embeddings, np.concatenate([cosines for *_, cosines in contests])
    odds = [relation_odds(ranker.head, relation, embeddings[query], embeddings[rows]) for query, rows, _ in contests]
    ends = np.cumsum([len(rows) for _, rows, _ in contests])[:-1]

    def merit(change: dict[str, float]) -> float:
        scores = Ranker(ranker.head, {**ranker.numbers, **change}).scores(relation, np.hstack(odds), cosines, overlaps)
        reciprocal_ranks = [1 / np.count_nonzero(own >= own[0]) for own in np.split(scores, ends)]
        return float(np.mean(reciprocal_ranks)) - _LEAST_GAIN * bool(change)

    changes = [
        {f"topic_weight/{relation.name}": float(topic), f"word_weight/{relation.name}": float(word)}
        for topic, word in itertools.product(_TOPIC_WEIGHTS, _WORD_WEIGHTS)
    ]
    return max([{}, *changes], key=merit)
