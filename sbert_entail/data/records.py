"""Formats whose rows carry their own field names: JSON, JSON Lines, and ``key: value`` records."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.data.streams import File
from sbert_entail.data.table import Row, Sheet, Skipped

MAX_JSON, MAX_DEPTH = 1 << 29, 100


def read_json(file: File) -> list[Sheet]:
    """JSON Lines as a stream, or one JSON document whole, with a sheet for each list of records in it."""
    if is_json_lines(file):
        return [Sheet(file.name, "line", json_lines(file))]
    document = _parse(file.text(MAX_JSON, "Save it as JSON Lines or Parquet.").rstrip() or "[]", file.name, 1)
    parts = _lists_of_records(document, file.name)
    return [Sheet(file.name, "record", enumerate(records, start=1), title) for title, records in parts.items()]


def read_key_values(file: File) -> Sheet:
    """Records of ``key: value`` lines with a blank line between them."""

    def records() -> Iterator[Row]:
        for is_record, lines in itertools.groupby(enumerate(file.lines(), 1), lambda line: bool(line[1].strip())):
            record: dict[str, Any] = {}
            for number, line in lines if is_record else ():
                key, colon, value = (part.strip() for part in line.partition(":"))
                if not colon or key in record:
                    raise DataError(f"{file.name}, line {number}: expected a new 'key: value', or a blank line.")
                record[key] = value
            if record:
                yield number - len(record) + 1, record

    return Sheet(file.name, "line", records())


def records_from_columns(name: str, columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    lengths = {field: len(column) for field, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"{name}: the columns have unequal lengths, {lengths}. Give one value of each for every pair.")
    lists = (column.tolist() if hasattr(column, "tolist") else column for column in columns.values())
    return (dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True))


def is_json_lines(file: File) -> bool:
    """It is if a whole value on the first line has more lines after it."""
    try:
        first, _ = itertools.islice(filter(_is_content, file.lines()), 2)
        json.loads(first.rstrip().rstrip(","))
    except (ValueError, RecursionError):
        return False
    return True


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "//", "```"))


def json_lines(file: File, *, keep_going: bool = False) -> Iterator[tuple[int, Any]]:
    """With ``keep_going``, a bad line gives its ``DataError`` in place of a value."""
    comments = Skipped()
    for number, line in enumerate(file.lines(), start=1):
        if _is_content(line):
            try:
                yield number, _parse(line.rstrip().rstrip(","), file.name, number)
            except DataError as error:
                if not keep_going:
                    raise
                yield number, error
        elif line.strip():
            comments.add(number)
    comments.report(file.name, "line", "a comment")


def _parse(text: str, name: str, line: int) -> Any:
    too_deep = f"{name}, line {line}: the JSON is too deep (over {MAX_DEPTH} levels) or has a huge number. Mend it."
    try:
        level = [value := json.loads(text, strict=False)]
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise DataError(f"{name}, {where}: not valid JSON ({error.msg}). Mend or remove it.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(too_deep) from error
    for _ in range(MAX_DEPTH + 1):
        if not (level := [outer for outer in level if isinstance(outer, (dict, list))]):
            return value
        level = [inner for outer in level for inner in (outer.values() if isinstance(outer, dict) else outer)]
    raise DataError(too_deep)


def _lists_of_records(document: Any, name: str) -> dict[str | None, list[Any]]:
    """By their keys, if they have any. Also reads a dictionary of columns, the layouts of pandas, and one record."""
    if not isinstance(document, dict) or not document:
        return {None: document if isinstance(document, list) else [document]}
    if "columns" in document and isinstance(document.get("data"), list):  # orient="split"
        return {None: [document["columns"], *document["data"]]}
    if lists := {key: part for key, part in document.items() if isinstance(part, list) and dict in map(type, part[:1])}:
        return lists
    if all(isinstance(column, list) for column in document.values()):
        return {None: list(records_from_columns(name, document))}
    if not all(isinstance(column, dict) for column in document.values()):
        return {None: [document]}
    index = dict.fromkeys(key for column in document.values() for key in column)
    if all(key.isdigit() for key in index):  # orient="columns"
        return {None: [{field: column.get(key) for field, column in document.items()} for key in index]}
    return {None: list(document.values())}
