"""What ``FactStore.remember`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from sbert_entail.search.results import Hit, Id, Statement

Action: TypeAlias = Literal["added", "known", "refined", "replaced", "unsure"]
Bearing: TypeAlias = Literal["says as much", "says less", "conflicts", "partly conflicts"]
Stored = TypeVar("Stored", bound=Statement)


@dataclass(frozen=True, kw_only=True)
class Related(Hit):
    """A stored fact that bears on a new text.

    Attributes:
        relation: what the stored fact does, beside the new text. It ``"partly conflicts"`` if it holds several facts,
            of which some may still be true.
        sure: whether the judge was confident enough to act on it.
    """

    relation: Bearing
    sure: bool


@dataclass(frozen=True)
class Outcome(Generic[Stored]):
    """What was done with a text.

    Attributes:
        action: ``"added"``, ``"known"``, ``"refined"``, ``"replaced"`` or ``"unsure"``.
        fact: the fact that now stands for the text. It is an older one if the text was known.
        related: the stored facts behind the decision, the most probable first.
        retired: the ids of those that the text retired.
        message: what to do if the model could not read the text. Otherwise it is empty.
    """

    action: Action
    fact: Stored
    related: list[Related]
    retired: list[Id]
    message: str = ""
