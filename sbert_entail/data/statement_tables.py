"""Which column of a table holds its statements, and whether a text or CSV file has columns at all."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Sequence
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.data.blocks import LIST_MARK
from sbert_entail.data.columns import name_key, named_columns
from sbert_entail.data.delimited import NO_SEPARATOR, first_lines
from sbert_entail.data.formats import read_sheets, titles, with_title
from sbert_entail.data.streams import File
from sbert_entail.data.table import Sheet, Table, cell_names

logger = logging.getLogger(__name__)

# In order of preference.
_USUAL_NAMES = ("statement", "fact", "claim", "requirement", "sentence", "text", "memory", "content", "note")
_ID_NAMES = {"id", "reqid", *(f"{name}id" for name in _USUAL_NAMES)}
# A separator as a program writes it. In prose, a comma has a space after it or stands within a number.
_SEPARATOR = re.compile(r'\t|\||;(?! )|,(?! |\d{3}\b)|^\w*\d[,;] |"[,;]? "|^""[,;]|[,;] ""$')
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')


def statement_columns(names: Sequence[str], column: str | None) -> list[int]:
    """The positions of the names that match ``column``, or else of the usual name that comes first in preference."""
    if column is not None:
        matches = [] if column.isdecimal() and column not in names else named_columns(names, column)
        return [at for at, name in enumerate(names) if name in matches]
    keys = [name_key(name).removesuffix("s") if len(name.split()) == 1 else "" for name in names]
    usual = next((name for name in _USUAL_NAMES if name in keys), None)
    return [at for at, key in enumerate(keys) if key == usual]


def id_column(names: Sequence[str]) -> str | None:
    return next((name for name in names if name_key(name) in _ID_NAMES), None)


def is_table(file: File, column: str | None) -> bool:
    """For a text file. Sentences are full of commas, so only tabs or a header make it a table."""
    head = first_lines(file)
    # A tab that indents a line, or follows a list's mark, separates nothing.
    if 2 * sum("\t" in LIST_MARK.sub("", line, count=1).strip() for line in head) > len(head):
        return True
    names = re.split("[,;|]", head[0]) if head else []
    found = statement_columns(names, column)
    if column:
        return bool(found) or column.isdecimal()
    if len(names) < 2 or not found or _most_words(names) > 2 or head[0].endswith("."):
        return False
    return not (re.search("[,;] ", head[0]) and (found[0] == 0 or _most_words(names) > 1))  # As in "Notes, read me"


def open_statement_table(
    file: File, format: str, column: str | None, title: str | None, separator: str | None
) -> tuple[Table, str] | None:
    """The table, and the name of its column of statements. An empty file has none."""
    sheet = _only_sheet(file, format, column, title, separator)
    if not any(row for _, row in sheet.head):
        return None
    start, has_header = (0, True) if sheet.has_records else _find_start(sheet, column)
    table = sheet.table(start, has_header=has_header)
    table.report_titles()
    names, body = table.header or table.columns, [row for _, row in sheet.head[start + bool(table.header) :]]
    values = _by_column([[row.get(name) for name in names] for row in body] if sheet.has_records else body)
    found = statement_columns(names, column) if has_header else []
    if column is None:
        found = _likely_columns(names, values[: len(names)], found)
    elif not found and column.isdecimal() and 0 < int(column) <= len(names):
        found = [int(column) - 1]
    if len(found) != 1:
        problem = f"no column {column!r}" if column else "no column that plainly holds the statements"
        shown = ", ".join(repr(name[:40]) for name in (names if has_header else cell_names(body[0]))[:20])
        raise DataError(
            f"{sheet.name} has {f'{len(found)} columns that could hold the statements' if found else problem}. Found: "
            f"{shown}. Give its name or its position from 1 with --column, or read whole lines with --format txt."
        )
    chosen = table.columns[found[0]]
    if (column is None and len(names) > 1) or (table.header and not statement_columns(names, column)):
        under = f", under the header on {sheet.unit} {sheet.head[start][0]}" if table.header else ""
        logger.warning("%s: read the column %r%s. To read another, use --column.", sheet.name, chosen, under)
    return table, chosen


def _only_sheet(file: File, format: str, column: str | None, title: str | None, separator: str | None) -> Sheet:
    def is_header(cells: list[str]) -> bool:
        return bool(statement_columns(cells, column)) and not _has_sentence(cells)

    if format in ("text", "csv") and not separator and _is_one_column(head := first_lines(file), column):
        separator = NO_SEPARATOR
        if head and all("," in line for line in head):
            logger.warning("%s: read whole lines. If its commas separate columns, add --separator ','.", file.name)
    sheets = read_sheets(file, format, separator, is_header)
    if not (chosen := sheets if title is None or format not in ("xlsx", "json") else with_title(sheets, title)):
        remedy = f"Choose one of: {titles(sheets)}." if titles(sheets) else "Leave out --sheet."
        raise DataError(f"{file.name} has no sheet {title!r}. {remedy}")
    if len(chosen) > 1:
        raise DataError(f"{file.name} has the sheets {titles(sheets)}. Choose one with --sheet.")
    return chosen[0]


def _is_one_column(head: list[str], column: str | None) -> bool:
    """Whether the commas in these lines belong to the statements."""
    if column and column.isdecimal() and int(column) > 1:
        return False
    top = [re.split("[,;|\t]", line) for line in head[:2]]
    if top and statement_columns(top[0], column) and _most_words(top[0]) <= (2 if column else 1):
        # A name that stands alone above a wider header is a title.
        return len(top[0]) == 1 and '" "' not in "".join(head[:2]) and (len(top[-1]) == 1 or _has_sentence(top[-1]))
    return 2 * sum(bool(_SEPARATOR.search(_QUOTED.sub('""', line))) for line in head) < len(head)


def _find_start(sheet: Sheet, column: str | None) -> tuple[int, bool]:
    """The position in the sheet's head where the table starts, and whether that row is a header."""
    rows = [cell_names(cells) for _, cells in sheet.head]
    widths = [sum(map(bool, cells)) for cells in rows]
    top = sheet.first_wide_row() if 2 * widths.count(1) < len(rows) else 0
    for at, cells in enumerate(rows[top:], start=top):
        found = statement_columns(cells, column)
        # Beside a sentence, the word "note" is more often a value than a column's name.
        below = _columns_of_sentences(_by_column(rows[at + 1 :])) if at == top else []
        if found and (not _has_sentence(cells) or (at == top and (column or set(found) & set(below)))):
            return at, True
        if max(widths) == 1 and _has_full_stop(cells):
            break
    is_like_the_rest = _most_words(rows[top]) > 1 and not all(map(_has_full_stop, rows[top + 1 :]))
    is_short_statement = widths[top] == 1 and (sheet.unit == "record" or is_like_the_rest)
    return top, len(rows) > 1 and not (_has_sentence(rows[top]) or is_short_statement)


def _likely_columns(names: list[str], values: list[list[str]], named: list[int]) -> list[int]:
    """A usual name decides, unless it is "note" or stands above single words while another column has sentences."""
    of_sentences = _columns_of_sentences(values)
    if named and of_sentences and named[0] < len(values):
        cells = values[named[0]]
        if name_key(names[named[0]]).startswith("note") or 2 * sum(" " in cell for cell in cells) <= len(cells):
            return of_sentences
    filled = [0] if len(names) == 1 else [at for at, cells in enumerate(values) if any(cells)]
    return named or of_sentences or (filled if len(filled) == 1 else [])


def _most_words(cells: Sequence[str]) -> int:
    return max((len(cell.split(maxsplit=3)) for cell in cells), default=0)


def _has_full_stop(cells: Sequence[str]) -> bool:
    return any(cell.endswith((".", "!")) for cell in cells)


def _has_sentence(cells: Sequence[str]) -> bool:
    return any(_most_words([cell]) >= (2 if _has_full_stop([cell]) else 3) for cell in cells)


def _by_column(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [cell_names(cells) for cells in itertools.zip_longest(*rows)]


def _columns_of_sentences(columns: list[list[str]]) -> list[int]:
    return [at for at, cells in enumerate(columns) if 2 * sum(_has_sentence([cell]) for cell in cells) > len(cells)]
