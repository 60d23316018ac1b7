"""A file of any format as sheets, and the choice of one among them."""

from __future__ import annotations

import functools
import itertools
import json
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.data.delimited import IsHeader, read_delimited
from sbert_entail.data.records import is_json_lines, json_lines, read_json, read_key_values
from sbert_entail.data.streams import File, reading_with
from sbert_entail.data.table import Cells, Sheet, cell_names

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")

_MAX_SHEET_ROWS = 1 << 20  # Excel's own limit
_without_style_warnings = functools.partial(warnings.catch_warnings, action="ignore", category=UserWarning)


def read_sheets(file: File, format: str, separator: str | None, is_header: IsHeader) -> list[Sheet]:
    """The sheets that have rows, or else one empty sheet. Only workbooks and JSON documents can have several."""
    if format in ("pdf", "docx"):
        raise DataError(f"{file.name} is a document, not a table. Save its table as CSV.")
    if format in ("xlsx", "json", "jsonl"):
        sheets = _read_workbook(file) if format == "xlsx" else read_json(file)
        return [sheet for sheet in sheets if sheet.head] or [Sheet(file.name, "row", [])]
    if format in ("parquet", "recast"):
        return [_read_parquet(file) if format == "parquet" else read_key_values(file)]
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


def _read_parquet(file: File) -> Sheet:
    class_names: dict[str, list[str]] = {}

    def records() -> Iterator[dict[str, Any]]:
        with reading_with(file.name, "Parquet", "pyarrow"), file.path.open("rb") as stream:
            import pyarrow.parquet

            parquet = pyarrow.parquet.ParquetFile(stream)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            file.check_unpacked_size(sum(group.total_byte_size for group in groups))
            # `datasets` keeps the names of a ClassLabel here, and they decide what the integers mean.
            written = json.loads((parquet.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            for name, feature in written.get("info", {}).get("features", {}).items():
                feature = feature.get("feature", feature) if isinstance(feature, dict) else feature  # A list of labels
                if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                    class_names[name] = feature["names"]
            for batch in parquet.iter_batches(batch_size=1024):
                yield from batch.to_pylist()

    return Sheet(file.name, "row", enumerate(records(), start=1), class_names=class_names)


def _read_workbook(file: File) -> list[Sheet]:
    def rows(sheet: Any) -> Iterator[Cells]:
        sheet.reset_dimensions()  # Some writers record a wrong size, which would cut the sheet short.
        numbered = enumerate(sheet.iter_rows(values_only=True), start=1)
        for _ in range(_MAX_SHEET_ROWS // 256 + 1):
            with reading_with(file.name, "xlsx", "openpyxl"), _without_style_warnings():
                batch = list(itertools.islice(numbered, 256))
            yield from batch
            if not batch:
                return
        raise DataError(f"{file.name} has a sheet of over {_MAX_SHEET_ROWS:,} rows. Save it as CSV.")

    with reading_with(file.name, "xlsx", "openpyxl"), _without_style_warnings():
        import openpyxl

        sheets = openpyxl.load_workbook(file.open_archive(), read_only=True, data_only=True).worksheets
        return [Sheet(f"{file.name}, sheet {one.title!r}", "row", rows(one), one.title, ragged=True) for one in sheets]
