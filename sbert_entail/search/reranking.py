"""``rerank``: the engine's ranking, for a shortlist that comes from any other database."""

from __future__ import annotations

from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.core.inputs import TextOrEmbedding, TextsOrEmbeddings, as_batch, embed, unwrapped
from sbert_entail.core.protocols import Encoder
from sbert_entail.search.engine import Engine, Limits
from sbert_entail.search.relations import named_relation
from sbert_entail.search.results import Statement
from sbert_entail.search.topics import checked_topic_map
from sbert_entail.search.vectors import Vectors


def rerank(
    model: Encoder,
    query: TextOrEmbedding,
    statements: TextsOrEmbeddings,
    relation: str = "contradicting",
    **encode_options: Any,
) -> list[tuple[int, float]]:
    """Order a shortlist, such as a database's nearest topic vectors, by topic and by the relation together.

    Args:
        model: a model with a topic map.
        query: a text, or an embedding from ``model.encode``.
        statements: texts, or their embeddings. Where both sides are texts, their shared words count too.
        relation: ``"contradicting"``, ``"entailing"`` or ``"entailed_by"``, as in ``EntailmentIndex``.

    Returns:
        Each statement's position in ``statements`` and the model's probability of the relation, best first. Since
        topic counts too, the probabilities need not fall.
    """
    model, asked = unwrapped(model), named_relation(relation)
    topic_map, shortlist = checked_topic_map(model), as_batch(statements, "statement")[0]
    if len(queries := as_batch(query, "query")[0]) != 1:
        raise DataError(f"rerank takes one query, not {len(queries):,}. Call it for each.")
    parts = embed(model, shortlist, "statement", **encode_options), embed(model, queries, "query", **encode_options)
    vectors = Vectors.joined([Vectors(embeddings, topic_map(embeddings)) for embeddings in parts])
    texts = [Statement(row, item if isinstance(item, str) else "") for row, item in enumerate([*shortlist, *queries])]
    (found,) = Engine(model, None, Limits(None, None)).search([asked], texts, vectors)
    return [(int(pair.second.id), pair.probability) for pair in found]
