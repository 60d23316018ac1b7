"""A relation as one inner product, between a query's vector and a stored statement's.

Each score is a mean over the coordinates, of a function of the query's value and the stored one. For a given query,
that function is close to a sum of two fixed ramps of the stored value. The ramps are the document vector. Their
coefficients, weighted as the head weighs the scores, are the query vector. The product estimates how far the
relation's logit leads the neutral one, up to a constant for each query.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sbert_entail.core.head import FoldedHead, require_trained
from sbert_entail.core.inputs import TextsOrEmbeddings, as_batch, embed, unwrapped
from sbert_entail.core.labels import LABELS, NEUTRAL
from sbert_entail.core.matrix import worth_compiling
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import CACHED_VALUES, Features, feature_scores, log_included, spans, standardise
from sbert_entail.search.relations import Relation, named_relation

# Users keep document vectors in their databases, so the ramps can never change.
CLIP = 0.6

# Values are in standard deviations.
_GRID_END, _GRID_POINTS = 8.0, 801
# The fit matters most for the best hits, whose values resemble the query's by about this correlation.
_RESEMBLANCE = 0.7
# Up to this many queries, reading the stored rows takes longer than multiplying them.
_FEW_QUERIES = 16
_ROWS_FOR_MANY_QUERIES = 1024


def document_vectors(model: Encoder, statements: TextsOrEmbeddings, **encode_options: Any) -> np.ndarray:
    """Return ``(n, 2 d)`` vectors, to store in any database that searches by inner product.

    They serve all three relations. ``statements`` are texts, or embeddings from ``model.encode``. One alone gives one
    vector.
    """
    return _vectors(model, statements, "statement", ramps, encode_options)


def query_vectors(model: Encoder, queries: TextsOrEmbeddings, relation: str, **encode_options: Any) -> np.ndarray:
    """Return ``(n, 2 d)`` vectors whose largest inner products with ``document_vectors`` are a shortlist.

    ``queries`` are texts or embeddings. ``relation`` is ``"contradicting"``, ``"entailing"`` or ``"entailed_by"``, as
    in ``EntailmentIndex``. Let the model score the shortlist.
    """
    asked, head = named_relation(relation), require_trained(unwrapped(model).folded_head())
    return _vectors(model, queries, "query", functools.partial(coefficients, head, asked), encode_options)


def ramps(standardised: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The document vectors of standardised embeddings."""
    count, width = standardised.shape
    out = np.empty((count, 2 * width), dtype=standardised.dtype) if out is None else out[:count]
    standardised.clip(0, np.inf, out=out[:, :width])
    standardised.clip(-CLIP, CLIP, out=out[:, width:])
    return out


def coefficients(head: FoldedHead, relation: Relation, standardised: np.ndarray) -> np.ndarray:
    """The query vectors of standardised embeddings."""
    lead = head.weight[relation.label] - head.weight[LABELS.index(NEUTRAL)]
    to_entailment, to_neutral, to_contradiction, to_product, to_difference = lead.astype(np.float32)
    # Two scores are exponentials of their means. Their slopes are taken where the query meets itself.
    features, (count, width) = Features.of(standardised, head.scale), standardised.shape
    entailed, neutral, contradicted = feature_scores(features, features).T[:3, :, None]
    hinge = to_neutral * (neutral > 0)
    included, compatible, product, difference = _tables(head.scale, relation.query_is_premise)
    place = np.rint((standardised.clip(-_GRID_END, _GRID_END) / _GRID_END + 1) * (_GRID_POINTS // 2)).astype(np.intp)
    terms = (to_entailment - hinge) * entailed * included.take(place, axis=1)
    terms -= (to_contradiction - hinge) * (1 - contradicted) * compatible.take(np.roll(place, width // 2, 1), axis=1)
    terms += (to_product * product + to_difference * difference).take(place, axis=1)
    return terms.swapaxes(0, 1).reshape(count, 2 * width) / width


def inner_products(queries: np.ndarray, stored: np.ndarray, threads: int) -> np.ndarray:
    """Query vectors times the document vectors of ``stored``, which are made on the way and not kept."""
    products, few = np.empty((len(queries), len(stored)), dtype=np.float32), len(queries) <= _FEW_QUERIES
    if few and threads and worth_compiling("inner products", stored.size):
        from sbert_entail.core import kernel

        kernel.on_all_cores(
            kernel.inner_products(CLIP), (queries, stored, products), len(stored), queries.size, threads
        )
        return products
    rows = max(1, CACHED_VALUES // stored.shape[1]) if few else _ROWS_FOR_MANY_QUERIES
    documents = np.empty((rows, queries.shape[1]), dtype=np.float32)
    for span in spans(len(stored), rows):
        np.matmul(queries, ramps(stored[span], documents).T, out=products[:, span])
    return products


@functools.cache
def _tables(scale: float, query_is_premise: bool) -> tuple[np.ndarray, ...]:
    """For each of the four means, ``(2, grid points)``: the ramps' coefficients at each value of the query."""
    grid = np.linspace(-_GRID_END, _GRID_END, _GRID_POINTS)
    basis = np.hstack([np.ones((_GRID_POINTS, 1)), ramps(grid[:, None])])
    alike = np.exp(-(((grid - _RESEMBLANCE * grid[:, None]) / _RESEMBLANCE) ** 2) / 2)
    apart = np.broadcast_to(np.exp(-(grid**2) / 2), alike.shape)  # Contradiction pairs a coordinate with another one.

    def least_squares(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        normal = np.tensordot(weights, basis[:, :, None] * basis[:, None, :], axes=1) + np.diag([0, 1e-3, 1e-3])
        solution = np.linalg.solve(normal, ((weights * values) @ basis)[..., None])
        return solution[:, 1:, 0].T.astype(np.float32, order="C")

    query, stored = scale * grid[:, None], scale * grid
    known = (1 + np.tanh(stored / 2)) / 2
    return (
        least_squares(log_included(query, stored) if query_is_premise else log_included(stored, query), alike),
        least_squares(log_included(-query, stored), apart),
        least_squares(known[:, None] * known, alike),
        least_squares(np.abs(known[:, None] - known), alike),
    )


def _vectors(
    model: Encoder,
    items: TextsOrEmbeddings,
    role: str,
    from_standardised: Callable[[np.ndarray], np.ndarray],
    encode_options: dict[str, Any],
) -> np.ndarray:
    batch, alone = as_batch(items, role)
    embeddings = embed(unwrapped(model), batch, role, **encode_options)
    vectors = np.empty((len(embeddings), 2 * embeddings.shape[1]), dtype=np.float32)
    for rows in spans(len(embeddings), CACHED_VALUES // embeddings.shape[1]):
        vectors[rows] = from_standardised(standardise(embeddings[rows]))
    return vectors[0] if alone else vectors
