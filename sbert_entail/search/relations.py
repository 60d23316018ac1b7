"""The relations that can be searched for, and the embeddings' log odds that one holds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sbert_entail.core.head import FoldedHead
from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, LABELS
from sbert_entail.core.scoring import (
    CACHED_VALUES,
    Features,
    feature_scores,
    log_odds,
    log_sigmoid,
    reversed_scores,
    spans,
    standardise,
)


class Relation(NamedTuple):
    """What is asked of a query and a statement.

    Attributes:
        label: the place in ``LABELS`` of the class whose probability is wanted.
        query_is_premise: whether the query is the premise, or the hypothesis.
        both_ways: the relation must hold in both directions, and its probability is the lesser of the two.
    """

    name: str
    label: int
    query_is_premise: bool = True
    both_ways: bool = False


CONFLICT = Relation("conflicts", LABELS.index(CONTRADICTION), both_ways=True)
DUPLICATE = Relation("duplicates", LABELS.index(ENTAILMENT), both_ways=True)
RELATIONS = {
    relation.name: relation
    for relation in (
        Relation("contradicting", LABELS.index(CONTRADICTION)),
        Relation("entailing", LABELS.index(ENTAILMENT), query_is_premise=False),
        Relation("entailed_by", LABELS.index(ENTAILMENT)),
    )
}


def named_relation(name: str) -> Relation:
    if name not in RELATIONS:
        raise ValueError(f"Unknown relation {name!r}. Choose from {', '.join(RELATIONS)}.")
    return RELATIONS[name]


def relation_odds(head: FoldedHead, relation: Relation, queries: np.ndarray, statements: np.ndarray) -> np.ndarray:
    """The log odds ``(n,)`` of the relation, for each query with the statement in its row.

    Each side is ``(n, d)`` embeddings of any length, or one embedding that stands in every row.
    """
    sides = np.atleast_2d(*((queries, statements) if relation.query_is_premise else (statements, queries)))
    count, width = np.broadcast_shapes(*(side.shape for side in sides))
    odds = np.empty(count, dtype=np.float32)
    for span in spans(count, CACHED_VALUES // width):
        pair = [Features.of(standardise(side if len(side) == 1 else side[span]), head.scale) for side in sides]
        odds[span] = log_odds(head.logits(scores := feature_scores(*pair)), relation.label)
        if relation.both_ways:
            odds[span] = np.minimum(odds[span], log_odds(head.logits(reversed_scores(scores, *pair)), relation.label))
    return odds


def to_probability(odds: np.ndarray) -> np.ndarray:
    return np.exp(log_sigmoid(np.asarray(odds, dtype=np.float64)))


def to_log_odds(probabilities: np.ndarray | float) -> np.ndarray:
    """The inverse of ``to_probability``. Certainty gives infinity."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities, dtype=np.float64) - np.log1p(np.negative(probabilities, dtype=np.float64))
