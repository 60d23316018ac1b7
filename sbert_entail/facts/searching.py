"""Hands a store's facts to the search engine, and turns its results back into facts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from sbert_entail.facts.filters import Filter, value_as_text
from sbert_entail.facts.results import Fact, FactHit, Recalled
from sbert_entail.facts.tables import Tables
from sbert_entail.search.engine import Engine
from sbert_entail.search.ranking import likeness
from sbert_entail.search.relations import DUPLICATE, Relation
from sbert_entail.search.results import Id, Pair, Results, Statement
from sbert_entail.search.vectors import Vectors


class Shortlist:
    """The facts that a query could be about, with each text listed once. It is made inside a transaction.

    Attributes:
        statements, vectors: those of the facts and then of the query, as the engine takes them.
    """

    def __init__(self, tables: Tables, engine: Engine, query: str, vectors: Vectors, where: Filter) -> None:
        tables.check_keys(where.wanted, "where")
        size = engine.limits.shortlist_size(tables.count() if engine.limits.wants_everything else 0)
        self.facts = list(map(_listed_once, _copies(tables.shortlist(query, vectors.topics[0], where, size))))
        self.statements = [*self.facts, Statement("query", query)]
        self.vectors = Vectors.joined([tables.vectors(self.facts), vectors]) if self.facts else vectors
        self._engine = engine

    def hits(self, relations: Sequence[Relation]) -> list[Results[FactHit]]:
        return [
            found.converted(lambda pair: FactHit(**vars(pair.second), probability=pair.probability, judge=pair.judge))
            for found in self._engine.search(relations, self.statements, self.vectors)
        ]

    def recalled(self) -> Results[Recalled]:
        scores = likeness(self.statements, self.vectors)
        best = np.argsort(-scores, kind="stable")[: self._engine.limits.top_k].tolist()
        found = (Recalled(**vars(self.facts[row]), score=float(scores[row])) for row in best)
        return Results(found, more=len(scores) - len(best))


def scan(
    tables: Tables,
    generation: int,
    engine: Engine,
    relation: Relation,
    where: Filter,
    within: str | None,
    involving: Sequence[Id] | None,
) -> Results[Pair]:
    """The pairs in which the relation holds. ``FactStore.conflicts`` describes the arguments."""
    with tables.reading(generation):
        tables.check_keys(where.wanted, "where")
        tables.check_keys([] if within is None else [within], "within")
        involved = None if involving is None else {fact.id for fact in tables.existing(involving, "scanned")}
        groups = [_copies(group) for group in _groups(tables.facts(where), within)]
        copies = [same for group in groups for same in group]
        facts = list(map(_listed_once, copies))
        vectors = tables.vectors(facts)
    rows = np.split(np.arange(len(facts)), np.cumsum([len(group) for group in groups[:-1]], dtype=int))
    is_wanted = np.array([involved is None or any(fact.id in involved for fact in same) for same in copies], bool)
    candidates = engine.promising_pairs(relation, facts, vectors, rows)
    found = engine.decide(relation, facts, candidates.select(is_wanted[candidates.pairs].any(axis=1)))
    if relation == DUPLICATE:
        repeated = (same for same, wanted in zip(copies, is_wanted, strict=True) if wanted and len(same) > 1)
        found[:0] = [Pair(same[0], _listed_once(same[1:]), 1.0) for same in repeated]
        found.cut(engine.limits.top_k)
    return found


def _groups(facts: list[Fact], within: str | None) -> Iterable[list[Fact]]:
    """The facts with each value of the key ``within``. Those without the key form one more group."""
    groups: dict[str | None, list[Fact]] = {}
    for fact in facts:
        groups.setdefault(value_as_text(fact.metadata[within]) if within in fact.metadata else None, []).append(fact)
    return groups.values()


def _copies(facts: list[Fact]) -> list[list[Fact]]:
    """The facts that have each context and text."""
    same: dict[tuple[str, str], list[Fact]] = {}
    for fact in facts:
        same.setdefault((fact.context, fact.text), []).append(fact)
    return list(same.values())


def _listed_once(copies: list[Fact]) -> Fact:
    return copies[0].with_copies(copies[1:]) if len(copies) > 1 else copies[0]
