"""Rows as a format stores them (``Sheet``), and rows under the names of their columns (``Table``)."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.core.texts import is_blank

logger = logging.getLogger(__name__)

HEAD_ROWS = 50
MAX_COLUMNS = 16_384

_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|count)\s*:?\s*", re.IGNORECASE)
_FIGURE = re.compile(r"[\d\s.,%]+")

Row = tuple[int, dict[str, Any]]
Cells = tuple[int, Sequence[Any]]


class Skipped:
    """Counts rows that were passed over, and remembers where the first few were."""

    def __init__(self, numbers: Sequence[int] = ()) -> None:
        self.count, self.first = len(numbers), list(numbers[:5])

    def add(self, number: int) -> None:
        self.count += 1
        if len(self.first) < 5:
            self.first.append(number)

    def report(self, name: str, unit: str, why: str) -> None:
        if self.count:
            where = ", ".join(map(str, self.first)) + (", ..." if self.count > len(self.first) else "")
            rows = "row" if self.count == 1 else "rows"
            logger.warning("%s: skipped %s %s (%s %s): %s.", name, f"{self.count:,}", rows, unit, where, why)


@dataclass
class Table:
    """Rows that are read once, in order. Each has the number of the line, row or record (its ``unit``) that it is."""

    name: str
    unit: str
    columns: list[str]
    rows: Iterator[Row]
    class_names: Mapping[str, list[str]] = field(default_factory=dict)
    # The header as it is written, where names may be blank or repeated, and the rows above it.
    header: list[str] = field(default_factory=list)
    above: list[Cells] = field(default_factory=list)
    sheet: str | None = None
    # For a table with no header: the columns that are plainly the premise, the hypothesis and the label.
    guessed: dict[str, str] = field(default_factory=dict)

    def at(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def report_titles(self) -> None:
        Skipped([number for number, _ in self.above]).report(self.name, self.unit, "above the table")


@dataclass
class Sheet:
    """Numbered rows, which are all lists of cells or all records. ``head`` holds the first few, ``rest`` the others.

    ``title`` tells the sheets of a file apart. ``ragged`` says that the format leaves out empty cells at a row's end.
    """

    name: str
    unit: str
    rest: Iterable[tuple[int, Any]]
    title: str | None = None
    ragged: bool = False
    class_names: Mapping[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.has_records = False
        self.rest = self._checked(self.rest)
        self.head = list(itertools.islice(self.rest, HEAD_ROWS))

    def table(self, start: int = 0, *, has_header: bool = False) -> Table:
        """The table that begins at this position in ``head``. With no header, columns are named by their positions."""
        table = Table(self.name, self.unit, [], iter(()), self.class_names, sheet=self.title)
        if self.has_records:
            table.columns = list(dict.fromkeys(key for _, record in self.head for key in record))
            table.rows = itertools.chain(self.head, self.rest)
            return table
        table.above, top = self.head[:start], self.head[start:]
        used = max(at for _, cells in top for at, cell in enumerate(cells, start=1) if not is_blank(cell))
        width = used if self.ragged else min(used, len(top[0][1]))
        table.header = [*cell_names(top[0][1]), *[""] * width][:width] if has_header else []
        table.columns = unique_names(table.header) or [str(position) for position in range(1, width + 1)]
        table.rows = self._named_rows(table, itertools.chain(top[has_header:], self.rest))
        return table

    def first_wide_row(self) -> int:
        """The position in ``head`` of the first row with several cells. Those above it are titles."""
        return next((at for at, (_, cells) in enumerate(self.head) if sum(map(bool, cell_names(cells))) > 1), 0)

    def _checked(self, rows: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        for position, (number, row) in enumerate(rows):
            is_record = isinstance(row, Mapping)
            if position and is_record != self.has_records:
                raise DataError(f"{self.name}, {self.unit} {number}: it is not of the same form as the rows above it.")
            self.has_records = is_record
            row = _flatten(row) if is_record else row if isinstance(row, (list, tuple)) else [row]
            if len(row) > MAX_COLUMNS:
                raise DataError(f"{self.name}, {self.unit} {number}: over {MAX_COLUMNS:,} columns, which is the limit.")
            if is_record or not all(map(is_blank, row)):
                yield number, row

    def _named_rows(self, table: Table, body: Iterable[Cells]) -> Iterator[Row]:
        width, asides = len(table.columns), Skipped()
        for number, cells in body:
            if _is_aside(cells, table.header, width):
                asides.add(number)
                continue
            row = dict(itertools.zip_longest(table.columns, cells[:width]))
            beyond = {f"column #{at}": cell for at, cell in enumerate(cells[width:], width + 1) if not is_blank(cell)}
            if not self.ragged and (beyond or len(cells) < width):
                raise DataError(
                    f"{table.at(number)}: found {len(cells)} cells, but the table has {width} columns. Put quotes "
                    "around any text that holds the separator, or name the separator with separator= or --separator."
                )
            yield number, row | beyond
        asides.report(self.name, self.unit, "a comment, a total or a repeat of the header")


def cell_names(cells: Iterable[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip().strip("\ufeff") for cell in cells]


def unique_names(names: list[str]) -> list[str]:
    """Blank and repeated names get their position, so that no column hides another."""
    first: dict[str, int] = {"": 0}
    return [
        name if first.setdefault(name, at) == at else f"{name or 'column'} #{at}" for at, name in enumerate(names, 1)
    ]


def _is_aside(cells: Sequence[Any], header: list[str], width: int) -> bool:
    """Whether a row is a comment, a total with nothing but numbers, or a repeat of the header."""
    first, others = str(cells[0]).strip(), (cell for cell in cells[1:] if not is_blank(cell))
    if first.startswith("# ") or (first.startswith("#") and width > 1):
        return not any(others)
    if _TOTAL.fullmatch(first):
        return all(_FIGURE.fullmatch(str(cell)) for cell in others)
    return bool(header) and cell_names(cells[:1]) == header[:1] and cell_names(cells[:width]) == header


def _flatten(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Lift the fields of a nested record that holds text, as ``outer.inner``. Others, such as counts, stay whole."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, Mapping) and sum(isinstance(inner, str) for inner in value.values()) > 1:
            flat.update({f"{key}.{name}": inner for name, inner in value.items()})
        else:
            flat[str(key)] = value
    return flat
