"""PDF, laid out by pdfplumber. Each block has its page."""

from __future__ import annotations

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pdfplumber
from pdfminer.layout import LTChar, LTCurve, LTFigure, LTImage, LTTextBox

from sbert_entail.core.progress import progress
from sbert_entail.core.terminal import printable
from sbert_entail.data.blocks import Block, could_be_header, table_row
from sbert_entail.data.markup.plain import text_blocks

_MARGIN = 0.1  # The share of a page's height, at its top and its bottom, where running heads and page numbers are.
_LARGER = 1.1  # A heading's letters, against those of the body.
_CONTENTS_LINE = re.compile(r"^.*(?:\. ?){6}.*$", re.MULTILINE)  # A title, and dots that lead to its page
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


class _Box(NamedTuple):
    """Lines that stand together on a page, or else the ``rows`` of a table."""

    page: int
    text: str
    size: float
    in_margin: bool = False
    is_monospaced: bool = False
    rows: list[list[str]] | None = None


def pdf_blocks(path: Path, name: str) -> tuple[list[Block], list[int]]:
    """Its blocks, and the pages that hold pictures in place of text, as scans do."""
    boxes: list[_Box] = []
    scanned = []
    with (
        pdfplumber.open(path, laparams={"all_texts": True}) as pdf,
        progress(printable(name), len(pdf.pages), "pages") as bar,
    ):
        for page in pdf.pages:
            parts = list(_parts(page.layout))
            found = _boxes(page, parts)
            pictured = sum(part.width * part.height for part in parts if isinstance(part, LTImage))
            if pictured > page.width * page.height / 2 and all(box.in_margin for box in found):
                scanned.append(page.page_number)
            boxes += found
            page.close()
            bar.update()
    sizes: Counter[float] = Counter()
    for box in boxes:
        sizes[box.size] += len(box.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    is_typewritten = 2 * sum(len(box.text) for box in boxes if box.is_monospaced) > sizes.total()
    repeats = Counter(re.sub(r"\d+", "0", box.text) for box in boxes if box.in_margin)
    blocks: list[Block] = []
    header: list[str] = []
    for box in boxes:
        is_sentence = box.text.endswith(".")
        if box.in_margin and not is_sentence and repeats[re.sub(r"\d+", "0", box.text)] > 1:
            continue
        if box.rows and could_be_header(box.rows[0]):
            header, made = box.rows[0], [table_row(box.rows[0], row) for row in box.rows[1:]]
        elif box.rows:  # It has no header, or goes on from the page before.
            goes_on = blocks and blocks[-1].kind == "table row" and len(header) == len(box.rows[0])
            made = [table_row(header if goes_on else [""] * len(row), row) for row in box.rows]
        elif box.is_monospaced and not is_typewritten:
            made = [Block("code", box.text, depth=1)]
        elif box.size > _LARGER * body_size and not is_sentence and len(box.text) < 150:
            made = [Block("heading", box.text, level=sum(size > box.size for size in sizes))]
        else:
            made = text_blocks(box.text)
        for block in made:
            _append(blocks, block, box.page)
    return blocks, scanned


def _append(blocks: list[Block], block: Block, page: int) -> None:
    """A sentence may go on in the next box, column or page."""
    above = blocks[-1] if blocks and blocks[-1].kind in ("paragraph", "list item") else None
    if above and block.kind == "paragraph" and block.plain[:1].islower() and not above.plain.endswith((".", ":")):
        above.numbers.append((len(above.plain) + 1, page))
        above.plain += "\n" + block.plain
    else:
        block.numbers = [(0, page)]
        blocks.append(block)


def _boxes(page: Any, parts: list[Any]) -> list[_Box]:
    """In reading order. A ruled table takes the place of the boxes within it."""
    has_rules = sum(isinstance(part, LTCurve) for part in parts) > 2  # Looking for tables is slow.
    tables = page.find_tables() if has_rules else []
    tables = [table for table in tables if len(table.rows) > 1 and len(table.rows[0].cells) > 1]
    boxes, placed = [], set()
    for box in (part for part in parts if isinstance(part, LTTextBox)):
        across, down = (box.x0 + box.x1) / 2, page.height - (box.y0 + box.y1) / 2
        table = next((one for one in tables if _holds(one.bbox, across, down)), None)
        if table is None and (text := _CONTENTS_LINE.sub("", box.get_text()).strip()):
            letters = [letter for line in box for letter in line if isinstance(letter, LTChar)]
            size = round(statistics.median_low(letter.size for letter in letters), 1)
            is_monospaced = all(re.search("Mono|Courier|Consol", letter.fontname) for letter in letters)
            in_margin = not _MARGIN < down / page.height < 1 - _MARGIN
            boxes.append(_Box(page.page_number, text.translate(_LIGATURES), size, in_margin, is_monospaced))
        elif table is not None and table.bbox not in placed:
            placed.add(table.bbox)
            rows = [[(cell or "").translate(_LIGATURES) for cell in row] for row in table.extract()]
            boxes.append(_Box(page.page_number, "", 0, rows=rows))
    return boxes


def _holds(bounds: tuple[float, ...], across: float, down: float) -> bool:
    left, top, right, bottom = bounds
    return left <= across <= right and top <= down <= bottom


def _parts(container: Any) -> Iterator[Any]:
    for part in container:
        yield from _parts(part) if isinstance(part, LTFigure) else [part]
