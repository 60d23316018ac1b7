"""A file of any format as sheets, and the choice of one among them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.data.binary import read_parquet, read_workbook
from sbert_entail.data.delimited import IsHeader, read_delimited
from sbert_entail.data.records import is_json_lines, json_lines, read_json, read_key_values
from sbert_entail.data.streams import File
from sbert_entail.data.table import Sheet, cell_names

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")


def read_sheets(file: File, format: str, separator: str | None, is_header: IsHeader) -> list[Sheet]:
    """The sheets that have rows, or else one empty sheet. Only workbooks and JSON documents can have several."""
    if format in ("pdf", "docx"):
        raise DataError(f"{file.name} is a document, not a table. Save its table as CSV.")
    if format in ("xlsx", "json", "jsonl"):
        sheets = read_workbook(file) if format == "xlsx" else read_json(file)
        return [sheet for sheet in sheets if sheet.head] or [Sheet(file.name, "row", [])]
    if format in ("parquet", "recast"):
        return [read_parquet(file) if format == "parquet" else read_key_values(file)]
    return [read_delimited(file, separator or ("\t" if format == "tsv" else None), is_header)]


def read_records(file: File) -> Iterator[tuple[str, Mapping[str, Any] | DataError]]:
    """Each record, or row under a header, with its place, as in "line 4". A bad one gives its error instead.

    Only a fault after which no row can be told from the next, such as an open quotation, is raised.
    """
    if file.format == "json" and (file.name.lower().endswith((".jsonl", ".ndjson")) or is_json_lines(file)):
        for number, value in json_lines(file, keep_going=True):
            fault = DataError(f"{file.name}, line {number}: not a record. Give an object with named fields.")
            yield f"line {number}", value if isinstance(value, (dict, DataError)) else fault
        return
    sheets = read_sheets(file, file.format, None, lambda cells: all(cell.isidentifier() for cell in cells[1:]))
    for sheet in sheets:
        top = 0 if sheet.has_records else sheet.first_wide_row() + 1
        header = cell_names(sheet.head[top - 1][1]) if top and sheet.head else []
        for number, row in itertools.chain(sheet.head[top:], sheet.rest):
            place = f"{sheet.title}, {sheet.unit} {number}" if len(sheets) > 1 else f"{sheet.unit} {number}"
            if sheet.has_records or sheet.ragged or len(row) == len(header):
                yield place, row if sheet.has_records else dict(zip(header, row, strict=False))
            else:
                yield place, DataError(f"{file.name}, {place}: found {len(row)} cells under {len(header)} names.")


def with_title(sheets: list[Sheet], title: str | None) -> list[Sheet]:
    return [one for one in sheets if title and (one.title or "").strip().casefold() == title.strip().casefold()][:1]


def titles(sheets: list[Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets if sheet.title)
