"""Parquet files and Excel workbooks."""

from __future__ import annotations

import functools
import itertools
import json
import warnings
from collections.abc import Iterator
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.data.streams import File, reading_with
from sbert_entail.data.table import Cells, Sheet

_MAX_SHEET_ROWS = 1 << 20  # Excel's own limit
_without_style_warnings = functools.partial(warnings.catch_warnings, action="ignore", category=UserWarning)


def read_parquet(file: File) -> Sheet:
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


def read_workbook(file: File) -> list[Sheet]:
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
