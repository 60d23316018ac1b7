"""Single statements: the lines of a text file, the items and sentences of Markdown, or a column of a table."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.core.texts import clean_text, is_blank
from sbert_entail.data.blocks import LIST_MARK
from sbert_entail.data.columns import name_key, named_columns
from sbert_entail.data.delimited import NO_SEPARATOR, first_lines
from sbert_entail.data.documents import DOCUMENT_FORMATS, STATEMENT_SUFFIXES, Document, read_document
from sbert_entail.data.folders import Paths, Reading, SkippedFile, read_files
from sbert_entail.data.formats import FORMATS, read_sheets, titles, with_title
from sbert_entail.data.sentences import as_context, sentences_by_block
from sbert_entail.data.streams import File, open_file
from sbert_entail.data.table import Sheet, Skipped, cell_names

logger = logging.getLogger(__name__)

STATEMENT_FORMATS = ("txt", *DOCUMENT_FORMATS, *FORMATS)

# In order of preference.
_USUAL_NAMES = ("statement", "fact", "claim", "sentence", "text", "memory", "content", "note")
_HEADING_OR_RULE = re.compile(r"\s*(#+\s.*|[-=*_`~]{3,}\w*|[-*+\u2022])\s*", re.DOTALL)
# A separator as a program writes it. In prose, a comma has a space after it or stands within a number.
_SEPARATOR = re.compile(r'\t|\||;(?! )|,(?! |\d{3}\b)|^\w*\d[,;] |"[,;]? "|^""[,;]|[,;] ""$')

_ID_NAMES = ("id", "statementid", "factid", "reqid", "requirementid")
_WRAPPED_LINE, _LONGEST_LINE = 40, 400  # In characters


@dataclass(frozen=True)
class Statement:
    """A statement, and where it is: the ``number`` of a line, row, record, page, cell or paragraph (the ``unit``).

    ``context`` holds its headings and lead-ins. ``id`` is from a table's column of that name.
    """

    text: str
    context: str
    file: str
    number: int
    unit: str
    id: str | None = None


@dataclass
class Statements:
    """Distinct texts, each under the number of the first line, row or record (the ``unit``) that holds it."""

    unit: str
    by_number: dict[int, str]


def read_sources(
    paths: Paths,
    *,
    column: str | None = None,
    sheet: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    exclude: Sequence[str] = (),
) -> Reading[Statement]:
    """The statements of documents, tables, folders, or ``-`` for standard input. Each file gives what it does alone.

    Folders are read as by ``read_documents``. ``column``, ``sheet`` and ``separator`` apply to every table.
    """

    def read(path: str, skipped: list[SkippedFile]) -> Iterator[Statement]:
        return _statements(open_file(path, encoding), skipped, column, sheet, format, separator)

    return read_files(paths, exclude, STATEMENT_SUFFIXES, read)


def read_statements(
    source: str,
    column: str | None = None,
    sheet: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> Statements:
    """One file's statements, for a caller that takes their numbers as ids. Those with the same number are joined."""
    found = read_sources(source, column=column, sheet=sheet, format=format, encoding=encoding, separator=separator)
    if found.skipped or len(found.files) > 1:
        problem = found.skipped[0].reason if found.skipped else "is a folder. Give one file."
        raise DataError(f"{source} {problem}")
    if found and found[0].unit in ("page", "cell", "paragraph"):  # These hold too much for one statement.
        return Statements("sentence", {number: one.text for number, one in enumerate(found, start=1)})
    runs = itertools.groupby(found, lambda one: one.number)
    by_number = {number: " ".join(one.text for one in run) for number, run in runs}
    return Statements(found[0].unit if found else "line", by_number)


def _statements(
    file: File,
    skipped: list[SkippedFile],
    column: str | None,
    sheet: str | None,
    format: str | None,
    separator: str | None,
) -> Iterator[Statement]:
    kind = format or file.format
    is_text = kind == "text" and not (separator or _is_plainly_a_table(file, column))
    if kind in DOCUMENT_FORMATS or (is_text and _is_prose(file)):
        return _of_document(read_document(file, skipped, kind), column)
    if kind == "txt" or is_text:
        return _distinct(file.name, _lines(file))
    chosen = _only_sheet(file, kind, column, sheet, separator)
    return _distinct(chosen.name, _column(file, chosen, column))


def _distinct(name: str, statements: Iterator[Statement]) -> Iterator[Statement]:
    seen, repeated, unit = set(), Skipped(), ""
    for statement in statements:
        if (key := (statement.text, statement.context, statement.id)) in seen:
            repeated.add(statement.number)
            unit = statement.unit
        else:
            seen.add(key)
            yield statement
    repeated.report(name, unit, "a repeat of an earlier statement")


def _of_document(document: Document, column: str | None) -> Iterator[Statement]:
    """Its sentences and table rows. Headings name a subject and state nothing, so they are only context."""
    for block, sentences in sentences_by_block(document.text, document.blocks()):
        names, cells = [name for name, _ in block.cells], [cell for _, cell in block.cells]
        ids, chosen = _id_columns(names), _named(names, column)
        # Other tables have a column such as "Note" or "Text" too, and are read row by row.
        is_list = chosen and (column or ids or name_key(names[chosen[0]]).startswith("statement"))
        for sentence in sentences if block.kind not in ("heading", "code") else ():
            text = cells[chosen[0]] if is_list else sentence.plain
            if any(map(str.isalpha, text)):
                own_id = cells[ids[0]] if is_list and ids else None
                yield Statement(text, sentence.context, document.name, sentence.line, document.unit, own_id or None)


def _lines(file: File) -> Iterator[Statement]:
    """A statement on each line. Its context is the heading above it, and a list's lead-in."""
    asides, heading, lead_in = Skipped(), "", ""
    for position, (number, line) in enumerate(row for row in enumerate(file.lines(), 1) if not is_blank(row[1])):
        if "\0" in line:
            raise DataError(f"{file.name}, line {number}: this is not text. Save the statements as text or CSV.")
        text = _without_mark(line)
        if _HEADING_OR_RULE.fullmatch(line) or not text.strip() or (position == 0 and _named([line], None)):
            asides.add(number)
            heading = line.strip().strip("# ") if line.lstrip().startswith("#") else heading
            continue
        is_item, text = text != line, clean_text(text, "statement", f"{file.name}, line {number}")
        yield Statement(text, as_context([heading, lead_in if is_item else ""]), file.name, number, "line")
        if not is_item:
            lead_in = text if text.endswith(":") else ""
    asides.report(file.name, "line", "a heading or a rule")


def _is_prose(file: File) -> bool:
    """Whether its lines are wrapped, or are whole paragraphs, so that a line is not a statement."""
    lines = [line.rstrip() for line in itertools.islice(file.lines(), 1000)]
    filled = [line for line in lines if line]
    wrapped = sum(
        len(above) >= _WRAPPED_LINE and above[-1] not in ".!?" and _continues(above, below)
        for above, below in itertools.pairwise(lines)
    )
    has_full_stops = any(re.search(r"\w\.( |$)", line) for line in filled)
    paragraphs = sum(len(line) > _LONGEST_LINE for line in filled)
    return has_full_stops and 20 * (wrapped + paragraphs) > len(filled)


def _continues(above: str, below: str) -> bool:
    return not LIST_MARK.match(below) and (below.lstrip()[:1].islower() or above.endswith(","))


def _id_columns(names: list[str]) -> list[int]:
    return [at for at, name in enumerate(names) if name_key(name) in _ID_NAMES]


def _without_mark(line: str) -> str:
    return line[mark.end() :] if (mark := LIST_MARK.match(line)) else line


def _is_plainly_a_table(file: File, column: str | None) -> bool:
    """Sentences are full of commas, so only tabs or a header make a text file a table."""
    head = first_lines(file)
    if 2 * sum("\t" in _without_mark(line).strip() for line in head) > len(head):
        return True
    names = re.split("[,;|]", head[0]) if head else []
    if column and (column.isdecimal() or _named(names, column)):
        return True
    is_prose = re.search(r"[,;] ", head[0] if head else "") and (0 in _named(names, None) or _has_words(names, 2))
    return len(names) > 1 and bool(_named(names, None)) and not (is_prose or _has_words(names, 3) or head[0][-1] == ".")


def _is_one_column(head: list[str], column: str | None) -> bool:
    """Whether the commas in these lines belong to the statements."""
    if column and column.isdecimal() and int(column) > 1:
        return False
    top = [re.split("[,;|\t]", line) for line in head[:2]]
    if top and _named(top[0], column) and not _has_words(top[0], 3 if column else 2):
        # A name that stands alone above a wider header is a title.
        return len(top[0]) == 1 and '" "' not in "".join(head[:2]) and (len(top[-1]) == 1 or _has_sentence(top[-1]))
    return 2 * sum(bool(_SEPARATOR.search(re.sub(r'"[^"]*(""[^"]*)*"', '""', line))) for line in head) < len(head)


def _only_sheet(file: File, format: str, column: str | None, title: str | None, separator: str | None) -> Sheet:
    if format in ("text", "csv") and not separator and _is_one_column(head := first_lines(file), column):
        separator = NO_SEPARATOR
        if head and all("," in line for line in head):
            logger.warning("%s: read whole lines. If its commas separate columns, add --separator ','.", file.name)
    sheets = read_sheets(
        file, format, separator, lambda cells: bool(_named(cells, column)) and not _has_sentence(cells)
    )
    if not (chosen := sheets if title is None else with_title(sheets, title)):
        remedy = f"Choose one of: {titles(sheets)}." if titles(sheets) else "Leave out --sheet."
        raise DataError(f"{file.name} has no sheet {title!r}. {remedy}")
    if len(chosen) > 1:
        raise DataError(f"{file.name} has the sheets {titles(sheets)}. Choose one with --sheet.")
    return chosen[0]


def _column(file: File, sheet: Sheet, column: str | None) -> Iterator[Statement]:
    if not any(row for _, row in sheet.head):
        return
    start, has_header = (0, True) if sheet.has_records else _find_start(sheet, column)
    table = sheet.table(start, has_header=has_header)
    table.report_titles()
    names, body = table.header or table.columns, [row for _, row in sheet.head[start + bool(table.header) :]]
    values = _by_column([[row.get(name) for name in names] for row in body] if sheet.has_records else body)
    found = _named(names, column) if has_header else []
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
    if (column is None and len(names) > 1) or (table.header and not _named(names, column)):
        under = f", under the header on {sheet.unit} {sheet.head[start][0]}" if table.header else ""
        logger.warning("%s: read the column %r%s. To read another, use --column.", sheet.name, chosen, under)
    ids, blank = [table.columns[at] for at in _id_columns(names) if has_header], Skipped()
    for number, row in table.rows:
        if is_blank(row.get(chosen)) or str(row[chosen]).isspace():
            blank.add(number)
        else:
            text, own_id = (
                clean_text(row[chosen], "statement", table.at(number)),
                ids and cell_names([row.get(ids[0])])[0],
            )
            yield Statement(text, "", file.name, number, table.unit, own_id or None)
    blank.report(table.name, table.unit, "no statement")


def _find_start(sheet: Sheet, column: str | None) -> tuple[int, bool]:
    """The position in the sheet's head where the table starts, and whether that row is a header."""
    rows = [cell_names(cells) for _, cells in sheet.head]
    filled = [sum(map(bool, cells)) for cells in rows]
    top = next((at for at, count in enumerate(filled) if count > 1), 0) if 2 * filled.count(1) < len(rows) else 0
    for at, cells in enumerate(rows[top:], start=top):
        found = _named(cells, column)
        # Beside a sentence, the word "note" is more often a value than a column's name.
        below = _of_sentences(_by_column(rows[at + 1 :])) if at == top else []
        if found and (not _has_sentence(cells) or (at == top and (column or set(found) & set(below)))):
            return at, True
        if max(filled) == 1 and _has_full_stop(cells):
            break
    is_like_the_rest = _has_words(rows[top], 2) and not all(map(_has_full_stop, rows[top + 1 :]))
    is_short_statement = filled[top] == 1 and (sheet.unit == "record" or is_like_the_rest)
    return top, len(rows) > 1 and not (_has_sentence(rows[top]) or is_short_statement)


def _likely_columns(names: list[str], values: list[list[str]], named: list[int]) -> list[int]:
    """A usual name decides, unless it is "note" or stands above single words while another column has sentences."""
    of_sentences = _of_sentences(values)
    for at in named[:1] if of_sentences and len(values) > max(named, default=0) else ():
        if name_key(names[at]).startswith("note") or 2 * sum(" " in cell for cell in values[at]) <= len(values[at]):
            return of_sentences
    filled = [at for at, cells in enumerate(values) if any(cells)]
    return named or of_sentences or (filled if len(filled) == 1 else [0] * (len(names) == 1))


def _named(names: list[str], column: str | None) -> list[int]:
    """The positions of the names that match ``column``, or else of the usual name that comes first in preference."""
    if column is not None:
        matches = [] if column.isdecimal() and column not in names else named_columns(names, column)
        return [at for at, name in enumerate(names) if name in matches]
    keys = [name_key(name).removesuffix("s") if len(name.split()) == 1 else "" for name in names]
    return next((found for usual in _USUAL_NAMES if (found := [at for at, key in enumerate(keys) if key == usual])), [])


def _has_words(cells: Sequence[str], least: int) -> bool:
    return any(len(cell.split(maxsplit=least)) >= least for cell in cells)


def _has_full_stop(cells: Sequence[str]) -> bool:
    return any(cell.endswith((".", "!")) for cell in cells)


def _has_sentence(cells: Sequence[str]) -> bool:
    return any(_has_words([cell], 2 if _has_full_stop([cell]) else 3) for cell in cells)


def _by_column(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [cell_names(cells) for cells in itertools.zip_longest(*rows)]


def _of_sentences(columns: list[list[str]]) -> list[int]:
    return [at for at, cells in enumerate(columns) if 2 * sum(_has_sentence([cell]) for cell in cells) > len(cells)]
