"""Facts as JSON Lines, with one object on each line. ``docs/formats.md`` describes its fields."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.core.files import atomic_file, refuse_input_as_output
from sbert_entail.core.migrations import add_context_to_exported_fact
from sbert_entail.core.texts import clean_text
from sbert_entail.core.versions import Format
from sbert_entail.data.records import json_lines
from sbert_entail.data.streams import File
from sbert_entail.facts.entries import Entry, check_distinct_ids, checked_entry, checked_namespace
from sbert_entail.facts.tables import Tables
from sbert_entail.memory.importers import read_foreign
from sbert_entail.search.results import checked_contexts, checked_ids

_FORMAT = Format("fact", "Correct that line.", (add_context_to_exported_fact,))
_OWNER_ONLY = 0o600
_OF_A_FACT = ("id", "text", "context", "metadata", "replaced_by")
_OF_THE_FILE = ("namespace", "next_id")


@dataclass
class Batch:
    """What is to be written to one namespace. No id below ``next_id`` may be given out there again."""

    entries: list[Entry] = field(default_factory=list)
    next_id: int = 0


def export(tables: Tables, path: Path, *, overwrite: bool, all_namespaces: bool) -> None:
    """Write a line for each fact. A namespace whose facts were all removed gets a line for its ``next_id`` alone."""
    database = tables.database
    refuse_input_as_output(path, [database.path] if database.path else [])
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass overwrite=True.")
    # Who may read a database cannot be told from here, so then only the file's owner may read the file.
    mode = database.path.stat().st_mode if database.path else _OWNER_ONLY
    with atomic_file(path, widest_mode=mode | _OWNER_ONLY) as stream, tables.reading():
        for name in tables.all_namespaces() if all_namespaces else [tables.namespace]:
            own = Tables(database, name)
            records = [{key: getattr(fact, key) for key in _OF_A_FACT} for fact in own.facts(retired=True)]
            shared: dict[str, object] = {"next_id": own.next_id(), "format_version": _FORMAT.version}
            shared |= {"namespace": name} if all_namespaces else {}
            stream.writelines(json.dumps(record | shared) + "\n" for record in records or [{}] * bool(own.next_id()))


def read_batches(path: Path, namespace: str) -> dict[str, Batch]:
    """The file's facts by namespace. A line needs only ``text``, and one that names no namespace goes to this one."""
    batches: dict[str, Batch] = defaultdict(Batch)
    for place, record in _records(path):
        _FORMAT.migrate(record, record.pop("format_version", _FORMAT.version), place)
        if unknown := record.keys() - {*_OF_A_FACT, *_OF_THE_FILE}:
            raise DataError(f"{place} has the field {min(unknown)!r}, which would be lost. Move it into metadata.")
        try:
            checked_ids([record[name] for name in ("id", "replaced_by") if record.get(name) is not None])
            (context,) = checked_contexts([record.get("context")], 1)
            batch = batches[checked_namespace(record.get("namespace", namespace))]
        except DataError as error:
            raise DataError(f"{place}: {error}") from error
        if not isinstance(next_id := record.get("next_id", 0), int):
            raise DataError(f"{place}: next_id is not a whole number. Correct it, or leave it out.")
        batch.next_id = max(batch.next_id, next_id)
        if not next_id or record.keys() & _OF_A_FACT:
            text = clean_text(record.get("text"), "text", place, "line")
            entry = checked_entry(place, text, record.get("id"), record.get("metadata"), None, context)
            batch.entries.append(replace(entry, replaced_by=record.get("replaced_by")))
    for batch in batches.values():
        check_distinct_ids(batch.entries)
    return batches


def _records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record, with the words that name it in an error."""
    if (foreign := read_foreign(path)) is not None:
        yield from ((f"{path}, memory {number}", record) for number, record in enumerate(foreign, 1))
        return
    for number, record in json_lines(File(path)):
        if not isinstance(record, dict):
            raise DataError(f'{path}, line {number} is not an object. Write each fact as {{"text": "..."}}.')
        yield f"{path}, line {number}", record
