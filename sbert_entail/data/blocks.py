"""The block: a heading, list item, table row, paragraph or piece of code, in a document of any format."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

BlockKind = Literal["heading", "list item", "table row", "paragraph", "code"]

LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")

# Dots, Unicode's geometric shapes, arrowheads, and the private characters that Word's symbol fonts leave behind.
_BULLETS = r"\u00b7\u2022\u2023\u2043\u204c\u204d\u2219\u25a0-\u25ff\u2756\u2794-\u27be\u2981\u2b24-\u2b2a\uf000-\uf0ff"
# Dashes, arrows, stars and check boxes have other uses, so they are marks only before a space.
_SIGNS = r"-*+\u2013\u2014\u2192\u21d2\u2605\u2606\u2610-\u2612\u2713\u2714"
BULLET = re.compile(rf"\s*[{_BULLETS}]\s*")
LIST_MARK = re.compile(rf"\s*(?:[{_BULLETS}]\s*|(?:[{_SIGNS}]|(\d{{1,4}})[.)]|\(?[a-z]\))\s+)(?:\[[ xX]\]\s+)?")


@dataclass
class Block:
    """A part of a document. ``plain`` is its words without markup, and keeps its line breaks.

    Attributes:
        depth: grows with nesting. A block is introduced by the nearest one above it that is less deep.
        level: a section heading's level. A heading with none is a term or a title for the deeper blocks below it.
        start, end: where it is in the document's text.
        anchors: pairs of an offset in ``plain`` and the same place in the text.
        numbers: pairs of an offset in ``plain`` and the line or page there, if the text is not the file as it is.
        cells: a table row's cells, each with its column's header.
        masked: ``plain`` with letters in place of its inline code, where no sentence ends.
    """

    kind: BlockKind
    plain: str
    depth: int = 0
    level: int | None = None
    start: int = 0
    end: int = 0
    anchors: list[tuple[int, int]] = field(default_factory=list)
    numbers: list[tuple[int, int]] = field(default_factory=list)
    cells: list[tuple[str, str]] = field(default_factory=list)
    masked: str = ""


def verbatim(kind: BlockKind, text: str, start: int, end: int, depth: int = 0, level: int | None = None) -> Block:
    """A block that has no markup."""
    return Block(kind, text[start:end], depth, level, start, end)


def could_be_header(cells: Iterable[str]) -> bool:
    """For a first row that is not marked as a header: names are short, and have no figures or full stops."""
    return not any(re.search(r"\d|\.$", cell) or len(cell.split()) > 4 for cell in cells)


def table_row(header: Iterable[str], row: Iterable[str], depth: int = 1) -> Block:
    """A cell means little without its header, so a row reads as in "Plan: Team; Seats: 10"."""
    cells = [(" ".join(name.split()), " ".join(cell.split())) for name, cell in zip(header, row, strict=False)]
    plain = "; ".join(f"{name}: {cell}" if name and len(cells) > 1 else cell for name, cell in cells if cell)
    return Block("table row", plain, depth, cells=cells)
