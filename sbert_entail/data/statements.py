"""Statements: the sentences of a document, the lines of a text file, or a column of a table."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sbert_entail.core.errors import DataError
from sbert_entail.core.texts import clean_text, is_blank
from sbert_entail.data.blocks import LIST_MARK
from sbert_entail.data.columns import name_key
from sbert_entail.data.documents import DOCUMENT_FORMATS, STATEMENT_SUFFIXES, Document, read_document
from sbert_entail.data.folders import Paths, Reading, SkippedFile, read_files
from sbert_entail.data.formats import FORMATS
from sbert_entail.data.markup.plain import is_prose
from sbert_entail.data.sentences import as_context, sentences_by_block
from sbert_entail.data.statement_tables import id_column, is_table, open_statement_table, statement_columns
from sbert_entail.data.streams import File, open_file
from sbert_entail.data.table import Skipped, Table, cell_names

STATEMENT_FORMATS = ("txt", *DOCUMENT_FORMATS, *FORMATS)

_HEADING_OR_RULE = re.compile(r"\s*(#+\s.*|[-=*_`~]{3,}\w*|[-*+]?)\s*", re.DOTALL)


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
    reader = _Reader(column, sheet, format, encoding, separator, keeps_items_whole=False)
    return read_files(paths, exclude, STATEMENT_SUFFIXES, reader.read)


def read_statements(
    source: str,
    column: str | None = None,
    sheet: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> Statements:
    """One file's statements, for a caller that takes their numbers as ids. Those that start on one line are joined."""
    skipped: list[SkippedFile] = []
    found = list(_Reader(column, sheet, format, encoding, separator, keeps_items_whole=True).read(source, skipped))
    if skipped:
        raise DataError(f"{source} {skipped[0].reason}")
    unit = found[0].unit if found else "line"
    if unit in ("page", "cell", "paragraph"):  # These hold too much for one statement.
        unit, numbered = "sentence", [(number, one.text) for number, one in enumerate(found, start=1)]
    else:
        runs = itertools.groupby(found, lambda one: one.number)
        numbered = [(number, " ".join(one.text for one in run)) for number, run in runs]
    first: dict[str, int] = {}
    repeats = [number for number, text in numbered if first.setdefault(text, number) != number]
    Skipped(repeats).report(source, unit, "a repeat of an earlier statement")
    return Statements(unit, {number: text for text, number in first.items()})


@dataclass(frozen=True)
class _Reader:
    column: str | None
    sheet: str | None
    format: str | None
    encoding: str | None
    separator: str | None
    keeps_items_whole: bool

    def read(self, path: str, skipped: list[SkippedFile]) -> Iterator[Statement]:
        file = open_file(path, self.encoding)
        format = self.format or file.format
        is_text = format == "text" and not (self.separator or is_table(file, self.column))
        if format in DOCUMENT_FORMATS or (is_text and is_prose(file.lines())):
            yield from self._of_document(read_document(file, skipped, format))
        elif format == "txt" or is_text:
            yield from _of_lines(file)
        elif found := open_statement_table(file, format, self.column, self.sheet, self.separator):
            yield from _of_column(file, *found)

    def _of_document(self, document: Document) -> Iterator[Statement]:
        """Its sentences and table rows. Headings name a subject and state nothing, so they are only context."""
        for block, sentences in sentences_by_block(document.text, document.blocks()):
            texts, names = [sentence.plain for sentence in sentences], [name for name, _ in block.cells]
            chosen, ids, own_id = statement_columns(names, self.column), id_column(names), None
            # Other tables have a column such as "Note" or "Text" too, and are read with all their cells.
            if chosen and (self.column or ids or name_key(names[chosen[0]]).startswith("statement")):
                texts, own_id = [block.cells[chosen[0]][1]], dict(block.cells)[ids] if ids else None
            elif self.keeps_items_whole and block.kind != "paragraph":
                texts = [" ".join(texts)]
            for text, sentence in zip(texts, sentences, strict=False):
                if block.kind not in ("heading", "code") and any(map(str.isalpha, text)):
                    yield Statement(text, sentence.context, document.name, sentence.line, document.unit, own_id or None)


def _of_lines(file: File) -> Iterator[Statement]:
    """A statement on each line. Its context is the heading above it, and a list's lead-in."""
    asides, heading, lead_in = Skipped(), "", ""
    for position, (number, line) in enumerate(_unwrapped_items(file)):
        mark = LIST_MARK.match(line)
        text = line[mark.end() :] if mark else line
        if is_blank(text) or _HEADING_OR_RULE.fullmatch(line) or (position == 0 and statement_columns([line], None)):
            asides.add(number)
            heading = line.strip().strip("# ") if line.lstrip().startswith("#") else heading
            continue
        text = clean_text(text, "statement", f"{file.name}, line {number}")
        yield Statement(text, as_context([heading, lead_in if mark else ""]), file.name, number, "line")
        if not mark:
            lead_in = text if text.endswith(":") else ""
    asides.report(file.name, "line", "a heading or a rule")


def _unwrapped_items(file: File) -> list[tuple[int, str]]:
    """The lines that are not blank. One that is indented under a list item, and starts in lower case, is part of it."""
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(file.lines(), start=1):
        if "\0" in line:
            raise DataError(f"{file.name}, line {number}: this is not text. Save the statements as text or CSV.")
        if lines and re.match(r"\s+[a-z]", line) and LIST_MARK.match(lines[-1][1]) and not LIST_MARK.match(line):
            lines[-1] = lines[-1][0], f"{lines[-1][1].rstrip()} {line.lstrip()}"
        elif not is_blank(line):
            lines.append((number, line))
    return lines


def _of_column(file: File, table: Table, column: str) -> Iterator[Statement]:
    ids, blank = id_column(table.columns), Skipped()
    for number, row in table.rows:
        if is_blank(row.get(column)) or str(row[column]).isspace():
            blank.add(number)
        else:
            own_id = cell_names([row.get(ids)])[0] if ids else ""
            text = clean_text(row[column], "statement", table.at(number))
            yield Statement(text, "", file.name, number, table.unit, own_id or None)
    blank.report(table.name, table.unit, "no statement")
