"""Reading the memories that other tools keep: the reference MCP memory server's file, and mem0's ``get_all``."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from sbert_entail.core.errors import DataError
from sbert_entail.data.records import is_json_lines, json_lines
from sbert_entail.data.streams import File

logger = logging.getLogger(__name__)

Record: TypeAlias = dict[str, Any]

# The memory server's own prompt tells a model to file the user under this name.
_THE_USER = "default user"


def read_foreign(path: Path) -> list[Record] | None:
    """The facts of another tool's file, or ``None`` if it is no such file.

    Each has ``id``, ``text`` and ``metadata``. If the file holds several users' memories, each has a ``namespace`` too.
    """
    file = File(path)
    first = _parsed(next(filter(str.strip, file.lines()), ""))
    if isinstance(first, dict) and first.get("type") in ("entity", "relation"):
        return _graph([(f"{path}, line {number}", item) for number, item in json_lines(file)])
    document = None if is_json_lines(file) else _parsed("".join(file.lines()))
    if isinstance(document, list):
        return _mem0(path, {"results": document})
    if isinstance(document, dict) and "results" in document:
        return _mem0(path, document)
    if isinstance(document, dict) and "entities" in document:
        items = [*_list(document, "entities", str(path)), *_list(document, "relations", str(path))]
        return _graph([(f"{path}, item {number}", item) for number, item in enumerate(items, 1)])
    return None


def _graph(items: list[tuple[str, object]]) -> list[Record]:
    """Ids are digests, so that importing a file twice adds nothing."""
    records = {}
    for place, item in items:
        for text, metadata in _graph_facts(item, place):
            id_ = "graph-" + hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
            records[id_] = {"id": id_, "text": text, "metadata": metadata}
    return list(records.values())


def _graph_facts(item: Any, place: str) -> Iterator[tuple[str, Record]]:
    """An observation is prefixed with its entity. Otherwise all would seem to be about one person."""
    if isinstance(item, dict) and "relationType" in item:
        text = " ".join(_words(item, key, place) for key in ("from", "relationType", "to"))
        yield text, _other_fields(item, "type")
        return
    name = _words(item, "name", place)
    metadata = {"entity": item["name"]} | _other_fields(item, "type", "name", "observations")
    for observation in _list(item, "observations", place) or [_words(item, "entityType", place)]:
        if not (isinstance(observation, str) and observation.strip()):
            raise DataError(f"{place} has an observation that is empty or no text. Fill it in, or remove it.")
        needs_name = name != _THE_USER and not observation.startswith((f"{name} ", f"{name}'"))
        yield f"{name}: {observation}" if needs_name else observation, metadata


def _mem0(path: Path, document: Record) -> list[Record]:
    if document.get("next"):
        logger.warning("%s is one page of mem0's answer. Import the other pages too.", path)
    records = []
    for number, item in enumerate(_list(document, "results", str(path)), 1):
        text = _text(item, "memory", place := f"{path}, memory {number}")
        if not isinstance(own := item.get("metadata") or {}, dict):
            raise DataError(f"{place}: its metadata is not an object. Save mem0's answer as it is, with json.dump.")
        metadata = _other_fields(item, "id", "memory", "metadata", "hash") | own
        records.append({"id": item.get("id"), "text": text, "metadata": metadata})
    records.sort(key=lambda record: str(record["metadata"].get("created_at", "")))

    relations = _list(document, "relations", str(path))
    owners = [str(record["metadata"].get("user_id") or record["metadata"].get("agent_id", "")) for record in records]
    if len(set(owners)) <= 1:
        return records + _graph([(f"{path}, relation {n}", _as_edge(item)) for n, item in enumerate(relations, 1)])
    if relations:
        raise DataError(f"{path} has several users, and relations that name none. Export each user alone.")
    return [record | {"namespace": owner} for record, owner in zip(records, owners, strict=True)]


def _as_edge(relation: Any) -> object:
    """One of mem0's relations, as the memory server writes it."""
    names = {"source": "from", "relationship": "relationType", "target": "to", "destination": "to"}
    return {names.get(key, key): value for key, value in relation.items()} if isinstance(relation, dict) else relation


def _parsed(content: str) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _text(item: Any, key: str, place: str) -> str:
    if not (isinstance(item, dict) and isinstance(item.get(key), str) and item[key].strip()):
        raise DataError(f"{place} has no text under {key!r}. Fill it in, or remove the item.")
    return item[key]


def _words(item: Any, key: str, place: str) -> str:
    return _text(item, key, place).replace("_", " ")


def _list(item: Record, key: str, place: str) -> list[Any]:
    if not isinstance(items := item.get(key) or [], list):
        raise DataError(f"{place}: {key!r} is not a list. Put its items in square brackets.")
    return items


def _other_fields(item: Record, *used: str) -> Record:
    return {key: value for key, value in item.items() if key not in used and value is not None}
