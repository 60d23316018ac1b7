"""What a ``FactStore`` returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from sbert_entail.search.results import Hit, Id, Results, Statement

# The values are whatever JSON can hold.
Metadata: TypeAlias = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Fact(Statement):
    """A stored text.

    Attributes:
        replaced_by: the id of the fact that retired this one, or ``None`` if it is current.
        copies: a search lists each text once, under its earliest fact. These are the ids of the later ones.
    """

    metadata: Metadata = field(default_factory=dict, hash=False)
    replaced_by: Id | None = None
    copies: tuple[Id, ...] = ()

    def with_copies(self, later: Iterable[Fact]) -> Self:
        return replace(self, copies=tuple(fact.id for fact in later))


@dataclass(frozen=True)
class FactHit(Fact, Hit):
    """A fact that a search for a relation found."""


@dataclass(frozen=True)
class Recalled(Fact):
    """A fact that is about a query. Its ``score`` is the mean of their topic cosine and their overlap of words."""

    score: float


@dataclass(frozen=True)
class Review:
    """The stored facts that a new text conflicts with, and those that it repeats. Each list has the best first."""

    conflicts: Results[FactHit]
    duplicates: Results[FactHit]

    @property
    def complete(self) -> bool:
        return self.conflicts.complete and self.duplicates.complete
