"""Checks what a user gives a store, and puts it in the form that the database keeps."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sbert_entail.core.errors import DataError, first_line
from sbert_entail.core.inputs import as_batch, as_texts
from sbert_entail.facts.results import Metadata
from sbert_entail.search.results import Contexts, Id, checked_contexts, checked_ids

MAX_METADATA = 1_000_000
MAX_ID = 200

Ids: TypeAlias = Id | Iterable[Id]


@dataclass(frozen=True)
class Entry:
    """A fact to write. With no ``id`` it gets the next number. It inherits a missing ``metadata`` or ``context``."""

    text: str
    id: Id | None = None
    metadata: Metadata | None = None
    replaces: Sequence[Id] = ()
    context: str | None = None
    replaced_by: Id | None = None


def checked_entries(texts: object, ids: object, metadata: object, replaces: object, contexts: Contexts) -> list[Entry]:
    """The arguments of ``FactStore.add``, as one entry for each text."""
    batch, alone = as_batch(texts, "text")
    clean = as_texts(batch, "text")
    count = len(clean)
    if metadata is None or isinstance(metadata, Mapping):
        metadata = [metadata] * count
    if replaces is None:
        replaces = [None] * count
    elif alone or count == 1:
        nested = isinstance(replaces, list) and len(replaces) == 1
        replaces = replaces if nested else [replaces]
    columns = zip(
        clean,
        _one_for_each_text([None] * count if ids is None else checked_ids(ids), "ids", count),
        _one_for_each_text(metadata, "metadata", count),
        _one_for_each_text(replaces, "replaces", count),
        checked_contexts(contexts, count),
        strict=True,
    )
    entries = [checked_entry(f"Text {row}", *values) for row, values in enumerate(columns)]
    check_distinct_ids(entries)
    return entries


def checked_entry(
    place: str, text: str, id_: Id | None, metadata: object, replaces: object, context: str | None
) -> Entry:
    """``place`` names the fact in errors."""
    if "\0" in f"{text}{context}":
        raise DataError(f"{place} holds a NUL character, which a database cannot keep. Remove it.")
    if len(str(id_)) > MAX_ID:
        raise DataError(f"{place} has an id of over {MAX_ID} characters. Use a shorter one, and put this in metadata.")
    if metadata is not None and not isinstance(metadata, Mapping):
        raise DataError(f"{place}: the metadata is a {type(metadata).__name__}. Give a dict, such as {{'user': 'u1'}}.")
    plain = None if metadata is None else as_json(metadata, f"{place}: the metadata")
    return Entry(text, id_, plain, () if replaces is None else checked_ids(replaces), context)


def check_distinct_ids(entries: Iterable[Entry]) -> None:
    seen: set[Id | None] = set()
    for entry in entries:
        if entry.id is not None and entry.id in seen:
            raise DataError(f"The id {entry.id!r} is given twice, so nothing was stored. Give each fact its own.")
        seen.add(entry.id)


def checked_namespace(name: object) -> str:
    if not isinstance(name, str):
        raise DataError(f"A namespace's name is a string, not a {type(name).__name__}. Convert it with str().")
    if len(name) > MAX_ID or not name.isprintable():
        raise DataError(f"The namespace {name[:60]!r} needs a name of at most {MAX_ID} printable characters.")
    return name


def _one_for_each_text(values: object, name: str, count: int) -> list:
    if isinstance(values, str) or not isinstance(values, Iterable) or len(items := list(values)) != count:
        raise DataError(f"{name} does not fit the {count:,} texts. Give a list with one item for each text.")
    return items


def as_json(values: Mapping[str, object], what: str) -> Metadata:
    """A copy as it will be read back: a tuple becomes a list, and a NumPy number a plain one."""
    if not all(isinstance(key, str) for key in values):
        raise DataError(f"{what} has a key that is not a string. Convert it with str().")
    try:
        encoded = json.dumps(dict(values), allow_nan=False, default=_plain)
        if len(encoded) > MAX_METADATA:
            raise ValueError(f"it is over {MAX_METADATA:,} characters long")
        return json.loads(encoded)
    except (TypeError, ValueError, RecursionError) as error:
        raise DataError(
            f"{what} cannot be kept as JSON: {first_line(error)}. Use strings, numbers, booleans, lists and dicts."
        ) from error


def _plain(value: object) -> object:
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if isinstance(value, (set, frozenset, range)):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")
