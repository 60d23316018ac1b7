"""The visible text of HTML, parsed by lxml. Other formats are read by turning them into such a tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from sbert_entail.data.blocks import Block, BlockKind, could_be_header, table_row

Element = Any

LAST_KNOWN_LINE = 65_534  # lxml holds no greater number for an element. From there on, line breaks are counted.

_UNSEEN = {"head", "script", "style", "template", "noscript", "del", "s", "strike", "svg", "iframe", "nav", "select"}
_UNSEEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|line-through", re.IGNORECASE)
_SHOWN_ON_SOME_SCREENS = re.compile(r"[:-](?:block|flex|grid|inline|table)\b")  # As in class="hidden md:block"
_CODE = {"code", "kbd", "samp", "tt"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_TERMS = {"dt", "summary", "caption", "legend"}
_SHOWN_AS = {"br": "\n", "sup": "^"}
_NESTED = {"li", "dd", "blockquote", "details", "fieldset"}
_BLOCKS = {
    *("address", "article", "aside", "body", "button", "center", "dialog", "div", "dl", "figcaption"),
    *("figure", "footer", "form", "header", "hr", "main", "ol", "p", "pre", "section", "table", "td", "th", "tr", "ul"),
    *(*_HEADINGS, *_TERMS, *_NESTED),
}
_MAX_SPAN = 1000  # HTML's own limit on colspan


def html_blocks(html: str) -> list[Block]:
    """Each block has its lines. Comments, scripts, menus, and deleted or hidden elements are left out."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    html = re.sub(r"(?i)</(body|html)>", "", re.sub(r"\r\n?", "\n", html))  # Browsers read on, and lxml would stop.
    root = etree.fromstring(html.encode(), parser)
    if fatal := parser.error_log.filter_from_fatals():  # The rest of the page would be lost.
        raise ValueError(f"line {fatal[0].line}: {fatal[0].message}")
    return [] if root is None else tree_blocks(root)


def tree_blocks(root: Element) -> list[Block]:
    reader = _Reader(_hidden_selectors(root))
    reader.read(root, "paragraph", 0)
    reader.end_block()
    return reader.blocks


def _hidden_selectors(root: Element) -> set[str]:
    """The classes and ids that hide an element, by custom or by the page's own style on every screen."""
    css = re.sub(r"/\*.*?\*/", "", " ".join(root.xpath("//style[not(@media)]/text()")), flags=re.DOTALL)
    hidden, depth, selectors = {".hidden", ".d-none", ".headerlink"}, 0, ""
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", css):
        depth += 1 if brace == "{" else -1
        if brace == "}" and depth == 0 and _UNSEEN_STYLE.search(text):
            hidden.update(map(str.strip, selectors.split(",")))
        selectors = text
    return hidden


class _Reader:
    """Walks a tree in order, and gathers the text between block elements."""

    def __init__(self, hidden: set[str]) -> None:
        self.hidden, self.line, self.in_code = hidden, 1, 0
        self.blocks: list[Block] = []
        self.open: Block | None = None
        self.pieces: list[
            tuple[str, str]
        ] = []  # The open block's text so far, as it is shown and with its code masked.
        self.length, self.starts_item = 0, False

    def read(self, element: Element, kind: BlockKind, depth: int, level: int | None = None) -> None:
        if self._is_unseen(element):
            self.line += etree.tostring(element, with_tail=False).count(b"\n")
            return
        tag = element.tag
        self._move_to(element)
        if tag in _BLOCKS:
            self.end_block()
        if tag == "table" and _holds_data(element):
            self._read_table(element, depth + 1)
            return
        if tag in _HEADINGS or tag in _TERMS or tag == "pre":
            kind, level = "code" if tag == "pre" else "heading", _HEADINGS.get(tag)
        depth += 2 * (tag in _NESTED) + (tag in ("pre", "dt")) - (tag in ("summary", "legend"))
        self.starts_item |= tag == "li"
        self.in_code += tag in _CODE
        if tag in _SHOWN_AS and self.open:
            self._append(_SHOWN_AS[tag])
        self._add_text(element.text, kind, depth, level)
        for child in element:
            self.read(child, kind, depth, level)
            self._add_text(child.tail, kind, depth, level)
        self.in_code -= tag in _CODE
        if tag in _BLOCKS:
            self.end_block()
            self.starts_item &= tag != "li"
        if tag in ("ul", "ol", "dl"):  # An empty block, since the list's lead-in ends here.
            self.blocks.append(Block("paragraph", "", depth, numbers=[(0, self.line)]))

    def end_block(self) -> None:
        if self.open:
            self.open.plain, self.open.masked = map("".join, zip(*self.pieces, strict=True))
            self.blocks.append(self.open)
        self.open, self.pieces, self.length = None, [], 0

    def _move_to(self, element: Element) -> None:
        line = element.sourceline or self.line
        self.line = line if line < LAST_KNOWN_LINE else max(line, self.line)

    def _is_unseen(self, element: Element) -> bool:
        if not isinstance(element.tag, str):  # A comment
            return True
        classes = "" if _SHOWN_ON_SOME_SCREENS.search(element.get("class", "")) else element.get("class", "")
        selectors = [f"#{element.get('id')}", *(f".{name}" for name in classes.split())]
        return (
            element.tag in _UNSEEN
            or element.get("hidden") not in (None, "until-found")
            or element.get("role") == "navigation"
            or (element.tag == "dialog" and element.get("open") is None)
            or (element.tag == "sup" and element.find("a") is not None)  # The mark of a footnote
            or bool(_UNSEEN_STYLE.search(element.get("style", "")))
            or any(name in self.hidden or element.tag + name in self.hidden for name in selectors)
        )

    def _add_text(self, text: str | None, kind: BlockKind, depth: int, level: int | None) -> None:
        for position, line in enumerate((text or "").split("\n")):
            self.line += bool(position)
            if self.open is None and line.strip():
                is_item = self.starts_item and kind == "paragraph"
                self.open = Block("list item", "", depth - 1) if is_item else Block(kind, "", depth, level)
                self.starts_item = False
            if self.open:
                piece = "\n" * bool(position) + line
                if kind != "code":
                    piece = re.sub(r"\s+", " ", piece)
                    piece = piece if self.pieces and not self.pieces[-1][0][-1].isspace() else piece.lstrip()
                self.open.numbers.append((self.length + piece.startswith("\n"), self.line))
                self._append(piece)

    def _append(self, piece: str) -> None:
        if piece:
            self.pieces.append((piece, "x" * len(piece) if self.in_code else piece))
            self.length += len(piece)

    def _read_table(self, table: Element, depth: int) -> None:
        for caption in table.findall("caption"):
            self.read(caption, "heading", depth)
            depth += 1
        header: list[str] = []
        rows = list(self._grid(table))
        for position, (row, cells) in enumerate(rows):
            if position == 0 and len(rows) > 1 and _is_header(row, cells):
                header = cells
            elif row.getparent().tag == "thead":
                header = [
                    " ".join(dict.fromkeys(names)) for names in zip(header + [""] * len(cells), cells, strict=False)
                ]
            else:
                is_labelled = not header and len(cells) == 2 and all(cells)  # As in "Colour | red"
                names = [cells[0].rstrip(": "), ""] if is_labelled else header + [""] * len(cells)
                block = table_row(names, [cells[1], ""] if is_labelled else cells, depth)
                self._move_to(row)
                block.numbers = [(0, self.line)]
                self.blocks.append(block)

    def _grid(self, table: Element) -> Iterator[tuple[Element, list[str]]]:
        """Each row's cells, where one that spans rows or columns is repeated in them."""
        spanning: dict[int, tuple[str, int]] = {}  # By column: a text, and the number of rows that it has left.
        for row in table.xpath("tr | */tr"):
            if self._is_unseen(row):
                continue
            column = 0
            for cell in row.xpath("th | td"):
                reader = _Reader(self.hidden)
                reader.read(cell, "paragraph", 0)
                text = " ".join(block.plain for block in reader.blocks).strip()
                for _ in range(_span(cell, "colspan")):
                    while column in spanning:
                        column += 1
                    spanning[column] = text, _span(cell, "rowspan")
            yield row, [spanning.get(at, ("", 0))[0] for at in range(max(spanning, default=-1) + 1)]
            spanning = {at: (text, left - 1) for at, (text, left) in spanning.items() if left > 1}


def _span(cell: Element, name: str) -> int:
    return min(max(int(cell.get(name)), 1), _MAX_SPAN) if cell.get(name, "").isdecimal() else 1


def _holds_data(table: Element) -> bool:
    """Whether it is more than a way to lay out a page."""
    is_layout = table.get("role") == "presentation" or table.xpath(".//table | .//h1 | .//h2 | .//h3")
    return not is_layout and bool(table.xpath(".//th | .//td[2]"))


def _is_header(row: Element, cells: list[str]) -> bool:
    """A first row is the header if it is marked as one, is all bold, or names three columns or an id."""
    is_bold = not row.xpath("td//text()[normalize-space()][not(ancestor::b or ancestor::strong)]")
    are_names = (len(cells) > 2 or "id" in map(str.lower, cells[:1])) and could_be_header(cells)
    return row.getparent().tag == "thead" or is_bold or (are_names and not row.xpath("th"))
