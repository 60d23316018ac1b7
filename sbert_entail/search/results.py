"""Statements and their ids, and what a search returns."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sbert_entail.core.errors import DataError
from sbert_entail.core.texts import clean_text, in_context, is_blank

Id = int | str
Contexts = str | Iterable[str | None] | None
Item = TypeVar("Item")
Other = TypeVar("Other")

# Who decided, when no judge was asked.
EMBEDDINGS = "embeddings"


@dataclass(frozen=True)
class Statement:
    """A text under an id. ``context`` says what it is about, such as the headings above it."""

    id: Id
    text: str
    context: str = field(default="", kw_only=True)

    @property
    def in_context(self) -> str:
        """The statement as a judge reads it."""
        return in_context(self.text, self.context)

    @property
    def with_heading(self) -> str:
        """What its words are taken from. The nearest part of the context often names what the text leaves out."""
        return f"{self.context.rpartition(' > ')[2]} {self.text}"


@dataclass(frozen=True)
class Hit(Statement):
    """A statement that a search found. ``judge`` names who gave the ``probability`` that the relation holds."""

    probability: float
    judge: str = EMBEDDINGS


@dataclass(frozen=True)
class Pair:
    """Two statements that a scan found. ``first`` was added before ``second``."""

    first: Statement
    second: Statement
    probability: float
    judge: str = EMBEDDINGS


class Results(list[Item], Generic[Item]):
    """Hits or pairs, best first, and what was left out.

    Attributes:
        more: how many more results there are, which ``top_k`` cut off.
        unjudged: how many candidates the judge did not read, because its budget ran out.
        unreadable: how many of the texts could not be checked, because the model cannot read what they say.
    """

    def __init__(self, items: Iterable[Item] = (), *, more: int = 0, unjudged: int = 0, unreadable: int = 0) -> None:
        super().__init__(items)
        self.more, self.unjudged, self.unreadable = more, unjudged, unreadable

    @property
    def complete(self) -> bool:
        """Whether everything was checked. If not, an empty list does not mean that there is nothing to find."""
        return not (self.unjudged or self.unreadable)

    def cut(self, count: int | None) -> None:
        """Keep the first ``count``, and count the rest in ``more``."""
        if count is not None:
            self.more += len(self[count:])
            del self[count:]

    def converted(self, convert: Callable[[Item], Other]) -> Results[Other]:
        return Results(map(convert, self), more=self.more, unjudged=self.unjudged, unreadable=self.unreadable)


def checked_ids(given: object) -> list[Id]:
    """One id or several, as a list of plain integers and strings."""
    given = given.tolist() if hasattr(given, "tolist") else given
    ids: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, (str, bytes)) else [given]
    for id_ in ids:
        if isinstance(id_, bool) or not isinstance(id_, (str, numbers.Integral)):
            raise DataError(f"The id {repr(id_)[:60]} is neither a whole number nor a string. Convert it with str().")
    return [str(id_) if isinstance(id_, str) else int(id_) for id_ in ids]


def checked_contexts(given: Contexts, count: int) -> list[str | None]:
    """One context for all of ``count`` texts, or one for each, as a list."""
    contexts = [given] * count if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if len(contexts) != count:
        raise DataError(f"contexts does not fit the {count:,} texts. Give a list with one item for each text.")
    return [
        None if context is None else "" if is_blank(context) else clean_text(context, "context", f"Text {row}")
        for row, context in enumerate(contexts)
    ]
