"""Files of any format as named documents."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sbert_entail.core.errors import DataError
from sbert_entail.data.blocks import Block, table_row
from sbert_entail.data.folders import Paths, Reading, SkippedFile, read_files
from sbert_entail.data.formats import read_sheets
from sbert_entail.data.markup.plain import text_blocks
from sbert_entail.data.sentences import Sentence, sentences_by_block
from sbert_entail.data.streams import File, open_file, reading_with
from sbert_entail.data.table import cell_names

MAX_DOCUMENT = 10 << 20
DOCUMENT_FORMATS = ("md", "mdx", "rst", "html", "ipynb", "pdf", "docx")
# The files of a folder that may hold statements.
STATEMENT_SUFFIXES = (
    *(*DOCUMENT_FORMATS, "markdown", "htm", "xhtml", "txt", "text"),
    *("csv", "tsv", "jsonl", "ndjson", "xlsx", "parquet"),
)

_MAX_NOTEBOOK = 200 << 20  # Its outputs, which are not read, hold pictures.
_UNITS = {"ipynb": "cell", "pdf": "page", "docx": "paragraph", "xlsx": "row", "parquet": "row"}
_TERMINAL_STYLE = re.compile(r".\x08|\x1b\[[\d;]*m")  # How `man` writes bold and underlined letters.


@dataclass(frozen=True)
class Document:
    """A text, and the name under which to report it. A file's name is its path, as the user would type it.

    For plain text, Markdown, CSV and JSON, ``text`` is the file as it is. For any other ``format`` it is what a reader
    would see, and ``extracted`` holds its blocks.
    """

    name: str
    text: str
    format: str = "text"
    extracted: Sequence[Block] | None = field(default=None, repr=False, compare=False)

    @property
    def unit(self) -> str:
        """What a sentence's ``line`` counts."""
        return _UNITS.get(self.format, "line")

    def blocks(self) -> Iterable[Block]:
        from sbert_entail.data.markup.markdown import markdown_blocks

        if self.format in ("md", "mdx"):
            return markdown_blocks(self.text, mdx=self.format == "mdx")
        return text_blocks(self.text) if self.extracted is None else self.extracted

    def sentences(self, *, code: bool = False) -> list[Sentence]:
        """Its sentences, whose offsets are in ``text``. With ``code``, each line of a code block is one too."""
        by_block = sentences_by_block(self.text, self.blocks())
        return [one for block, found in by_block if code or block.kind != "code" for one in found]


def read_documents(paths: Paths, *, encoding: str | None = None, exclude: Sequence[str] = ()) -> Reading[Document]:
    """Read files, folders, or ``-`` for standard input. A file that is named twice is read once.

    A folder gives its documents at any depth, in order of name, without hidden files and those that match a
    ``.gitignore`` or a pattern of ``exclude``. Its other files that could hold prose or data are in ``skipped``.
    """

    def read(path: str, skipped: list[SkippedFile]) -> list[Document]:
        return [read_document(open_file(path, encoding), skipped)]

    documents = read_files(paths, exclude, (*STATEMENT_SUFFIXES, "json", "yaml", "yml"), read)
    if not documents:
        but = "".join(f" Skipped {one.name}: {one.reason}" for one in documents.skipped[:3])
        raise DataError(f"{paths} holds no document. Give text files or any of: {', '.join(DOCUMENT_FORMATS)}.{but}")
    return documents


def read_document(file: File, skipped: list[SkippedFile], format: str | None = None) -> Document:
    """A part that cannot be read, such as a scanned page, is added to ``skipped``."""
    format = format or file.format
    if format == "pdf":
        blocks = _pdf(file, skipped)
    elif format == "docx":
        with reading_with(file.name, "DOCX", "mammoth"):
            from sbert_entail.data.markup.docx import docx_blocks

            blocks = docx_blocks(file.open_archive())
    elif format == "ipynb":
        blocks = _notebook(file)
    elif format in ("xlsx", "parquet"):
        blocks = _rows(file, format)
    else:
        text = _TERMINAL_STYLE.sub("", file.text(MAX_DOCUMENT, "Split it into smaller files."))
        if format == "html":
            return html_document(file.name, text)
        if format != "rst":
            return Document(file.name, text, format if format in ("md", "mdx", "csv", "json") else "text")
        with reading_with(file.name, "reStructuredText", "docutils"):
            from sbert_entail.data.markup.rst import rst_blocks

            blocks = rst_blocks(text)
    return _extracted(file.name, format, blocks)


def html_document(name: str, html: str) -> Document:
    """The visible text of a page."""
    with reading_with(name, "HTML", "lxml"):
        from sbert_entail.data.markup.html import html_blocks

        return _extracted(name, "html", html_blocks(html))


def _extracted(name: str, format: str, blocks: list[Block]) -> Document:
    """The blocks as one text, with a blank line between them."""
    start = 0
    for block in blocks:
        block.start, block.end, block.anchors = start, start + len(block.plain), []
        start = block.end + 2
    if start > MAX_DOCUMENT:
        raise DataError(f"{name} has over {MAX_DOCUMENT >> 20} MB of text, which is the limit. Split it.")
    return Document(name, "\n\n".join(block.plain for block in blocks), format, blocks)


def _pdf(file: File, skipped: list[SkippedFile]) -> list[Block]:
    with reading_with(file.name, "PDF", "pdfplumber"):
        from sbert_entail.data.markup.pdf import pdf_blocks

        blocks, scanned = pdf_blocks(file.path, file.name)
    if not any(block.plain.strip() for block in blocks):
        raise DataError(f"{file.name} has no text, and may be a scan. Run OCR on it first.")
    if scanned:
        pages = ", ".join(map(str, scanned))
        skipped.append(SkippedFile(file.name, f"has pages that are pictures with no text: {pages}. Run OCR on it."))
    return blocks


def _notebook(file: File) -> list[Block]:
    """Its Markdown cells, and its other cells as code. Outputs are left out."""
    text, blocks = file.text(_MAX_NOTEBOOK, "Clear its outputs."), []
    with reading_with(file.name, "notebook", "markdown-it-py"):
        for number, cell in enumerate(json.loads(text)["cells"], start=1):
            source = "".join(cell["source"])
            is_prose = cell["cell_type"] == "markdown"
            for block in Document("", source, "md").blocks() if is_prose else [Block("code", source, depth=1)]:
                block.numbers = [(0, number)]
                blocks.append(block)
    return blocks


def _rows(file: File, format: str) -> list[Block]:
    """The rows of every sheet. The header is a sheet's first row with several cells."""
    blocks = []
    for sheet in (sheet for sheet in read_sheets(file, format, None, lambda _cells: False) if sheet.head):
        top = 0 if sheet.has_records else sheet.first_wide_row()
        table = sheet.table(top, has_header=sum(map(bool, cell_names(sheet.head[top][1]))) > 1)
        blocks.append(Block("heading", sheet.title or "", level=1, numbers=[(0, 1)]))
        blocks += [Block("paragraph", " ".join(cell_names(row)), numbers=[(0, at)]) for at, row in table.above]
        for number, row in table.rows:
            blocks.append(table_row(row, cell_names(row.values())))
            blocks[-1].numbers = [(0, number)]
    return blocks
