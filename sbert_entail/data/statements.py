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
from sbert_entail.data.sentences import as_context, sentences_by_block, split_sentences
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


def read_sources(
    paths: Paths,
    *,
    column: str | None = None,
    sheet: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    exclude: Sequence[str] = (),
    whole_items: bool = False,
) -> Reading[Statement]:
    """The statements of documents, tables, folders, or ``-`` for standard input. Each file gives what it does alone.

    Folders are read as by ``read_documents``. ``column``, ``sheet`` and ``separator`` apply to every table. With
    ``whole_items``, a list item is one statement, and so are the sentences that start on one line.
    """

    def read(path: str, skipped: list[SkippedFile]) -> Iterator[Statement]:
        file = open_file(path, encoding)
        kind = format or file.format
        is_text = kind == "text" and not (separator or is_table(file, column))
        if kind in DOCUMENT_FORMATS or (is_text and is_prose(file.lines())):
            yield from _of_document(read_document(file, skipped, kind), column, whole_items)
        elif kind == "txt" or is_text:
            yield from _of_lines(file, whole=whole_items or kind == "txt")
        elif found := open_statement_table(file, kind, column, sheet, separator):
            yield from _of_column(file, *found)

    return read_files(paths, exclude, STATEMENT_SUFFIXES, read)


def _of_document(document: Document, column: str | None, whole_items: bool) -> Iterator[Statement]:
    """Its sentences and table rows. Headings name a subject and state nothing, so they are only context."""
    for block, sentences in sentences_by_block(document.text, document.blocks()):
        if block.kind in ("heading", "code"):
            continue
        runs, names = [[sentence] for sentence in sentences], [name for name, _ in block.cells]
        chosen, ids = statement_columns(names, column), id_column(names)
        # Other tables have a column such as "Note" or "Text" too, and are read with all their cells.
        is_list = chosen and (column or ids or name_key(names[chosen[0]]).startswith("statement"))
        if is_list or (whole_items and block.kind != "paragraph"):
            runs = [sentences]
        elif whole_items and document.unit == "line":
            runs = [list(run) for _, run in itertools.groupby(sentences, lambda sentence: sentence.line)]
        for run in runs:
            text = block.cells[chosen[0]][1] if is_list else " ".join(sentence.plain for sentence in run)
            own_id = dict(block.cells)[ids] if is_list and ids else None
            if any(map(str.isalpha, text)):
                yield Statement(text, run[0].context, document.name, run[0].line, document.unit, own_id or None)


def _of_lines(file: File, *, whole: bool) -> Iterator[Statement]:
    """Each line, ``whole`` or as its sentences. The context is the heading above it, and a list's lead-in."""
    asides, heading, lead_in = Skipped(), "", ""
    for position, (number, line) in enumerate(_unwrapped_items(file)):
        mark = LIST_MARK.match(line)
        text = line[mark.end() :] if mark else line
        if is_blank(text) or _HEADING_OR_RULE.fullmatch(line) or (position == 0 and statement_columns([line], None)):
            asides.add(number)
            heading = line.strip().strip("# ") if line.lstrip().startswith("#") else heading
            continue
        text = clean_text(text, "statement", f"{file.name}, line {number}")
        is_one = whole or not re.search(r"[.!?]\W* ", text)
        for part in [text] if is_one else [sentence.text for sentence in split_sentences(text)]:
            yield Statement(part, as_context([heading, lead_in if mark else ""]), file.name, number, "line")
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
