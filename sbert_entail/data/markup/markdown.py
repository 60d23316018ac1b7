"""Markdown, as blocks that have their offsets in the source."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from markdown_it.token import Token

from sbert_entail.data.blocks import BULLET, LINE, LIST_MARK, Block, BlockKind, table_row, verbatim
from sbert_entail.data.markup import markdown_dialects as dialects

_PAGE_TITLE = re.compile(r"""^title *[:=] *["']?([^\s>|].*?)["' ]*$""", re.MULTILINE)
_TASK_BOX = re.compile(r"\[[ xX]\]\s+")
_LINK_TARGET = re.compile(r"[^\]]{0,9}\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])?")
# Outside MDX, anything else in angle brackets, as in "List<String>", is part of the sentence.
_HTML_TAG = re.compile(
    r"<!|</?(a|abbr|b|blockquote|br|center|code|d[dlt]|del|details|div|em|fig\w+|font|h\d|hr|i|img|ins|kbd|li|mark|ol|p"
    r"|picture|s|samp|small|span|strike|strong|su[bp]|summary|t[dhrt]|table|tbody|thead|u|ul|var)(?![\w-])",
    re.IGNORECASE,
)
_UNSEEN_ELEMENT = re.compile(r"<(?=(\w+))(?:(?:del|s|strike|script|style)\b|.*(?:\shidden[\s=>]|display: *none))")
_NESTING = {"list_item_open": 2, "list_item_close": -2, "container_open": 2, "container_close": -2}


def markdown_blocks(written: str, *, mdx: bool = False) -> Iterator[Block]:
    """Comments, images and struck-out words are left out. Front matter counts as code, and its title as a heading."""
    # Each change keeps the length of the text, and so its offsets.
    text = re.sub(r"\\?\r\n|\r", lambda ending: "\n".rjust(len(ending[0])), written).replace("\0", "\ufffd")
    if front := dialects.FRONT_MATTER.match(text):
        title = _PAGE_TITLE.search(front[0])
        yield verbatim("code", written, 0, title.start() if title else front.end())
        if title:
            yield verbatim("heading", written, *title.span(1), level=0)
            yield verbatim("code", written, title.end(), front.end())
        text = dialects.blank(front[0]) + text[front.end() :]
    mdx = mdx or bool(dialects.MDX_SIGNS.search(text))
    yield from _Page(written, dialects.without_instructions(text, mdx), mdx).blocks()


class _Page:
    """The parser's ``tokens`` for ``text``, which is ``written`` with white space in place of what no reader sees."""

    def __init__(self, written: str, text: str, mdx: bool) -> None:
        self.written, self.text, self.mdx = written, text, mdx
        self.lines, self.parser = list(LINE.finditer(text)), dialects.markdown_parser(mdx)
        self.references: dict[str, object] = {}  # The parser notes the targets of links here.
        self.tokens = self.parser.parse(text, self.references)

    def blocks(self) -> Iterator[Block]:
        depth, header = 0, []
        for position, token in enumerate(self.tokens):
            depth = max(0, depth + _NESTING.get(token.type, 0))
            if token.type.endswith("list_close"):  # An empty block, since the list's lead-in ends here.
                yield Block("paragraph", "", depth)
            if token.map is None:
                continue
            opener, top = self.tokens[position - 1], self.lines[token.map[0]]
            start, end = top.start(), self.lines[min(token.map[1], len(self.lines)) - 1].end(1)
            if token.type == "tr_open" and opener.type == "thead_open":
                header = self._cells(position)
            elif token.type == "tr_open":
                row = table_row(header, self._cells(position), depth + 1)
                row.start, row.end = end - len(top[1].lstrip(" \t>")), end
                yield row
            elif token.type == "container_open":
                at = max(start, self.text.find(token.info, start, end))
                kind: BlockKind = "paragraph" if token.info.endswith(".") else "heading"
                yield verbatim(kind, self.text, at, at + len(token.info), depth - 1)
            elif token.type in ("fence", "code_block") or (self.mdx and dialects.MDX_CODE.match(token.content)):
                yield verbatim("code", self.written, top.end() if token.type == "fence" else start, end, depth + 1)
            elif token.type == "html_block":
                yield from self._html(token, start, end, depth)
            elif token.type == "inline" and opener.type == "heading_open":
                yield self._prose("heading", token, level=int(opener.tag[1]))
            elif token.type == "inline" and opener.type == "paragraph_open":
                if self._opens_definition(position + 3) and self.tokens[position + 2].type == "bullet_list_open":
                    yield self._prose("heading", token, depth + 1)
                elif self.tokens[position - 2].type == "list_item_open" and not self._opens_definition(position - 2):
                    yield self._prose("list item", token, depth - 1)  # It introduces the rest of its item.
                else:
                    yield from self._paragraph(token, depth)

    def _paragraph(self, token: Token, depth: int) -> Iterator[Block]:
        """A line with a list mark that Markdown does not know, such as a pasted bullet, starts an item all the same."""
        lines, top = token.content.split("\n"), token.map[0] if token.map else 0
        # A dash or a number at the start of a wrapped line is no mark, unless the paragraph began with one.
        marks = [LIST_MARK.match(line) if LIST_MARK.match(lines[0]) else BULLET.match(line) for line in lines]
        starts = [at for at, mark in enumerate(marks) if mark or at == 0]
        for first, last in itertools.pairwise([*starts, len(lines)]):
            if (mark := marks[first]) or last < len(lines):
                content = "\n".join(lines[first:last])[mark.end() if mark else 0 :]
                token = self.parser.parseInline(content, self.references)[0].copy(map=[top + first, top + last])
            yield self._prose("list item", token, depth + 1) if mark else self._prose("paragraph", token, depth)

    def _opens_definition(self, position: int) -> bool:
        token = self.tokens[min(position, len(self.tokens) - 1)]
        if token.type != "list_item_open" or token.map is None:
            return False
        return bool(dialects.DEFINITION_MARK.match(self.written[slice(*self.lines[token.map[0]].span())]))

    def _cells(self, row: int) -> list[str]:
        cells: list[str] = []
        while self.tokens[row + 1].type != "tr_close":  # A cell is three tokens: its opening, content and closing.
            cells.append("".join(shown for shown, _ in self._pieces(self.tokens[row + 2].children or [])))
            row += 3
        return cells

    def _html(self, token: Token, start: int, end: int, depth: int) -> Iterator[Block]:
        from sbert_entail.data.markup.html import html_blocks

        if re.match(r"\s*<pre", token.content, re.IGNORECASE):
            yield verbatim("code", self.written, start, end, depth + 1)
        elif token.map and "</table>" in token.content and "<table" in token.content:
            blocks = html_blocks(self.text[start:end])
            starts = [min(end, self.lines[token.map[0] + block.numbers[0][1] - 1].start()) for block in blocks]
            for block, first, following in zip(blocks, starts, [*starts[1:], end], strict=False):
                block.start, block.end = first, following if following > first else end
                block.depth, block.numbers = block.depth + depth, []
                yield block
        elif not re.match(r"\s*<(script|style|!--(?!.*-->))", token.content, re.DOTALL):
            token.children = self.parser.parseInline(token.content)[0].children
            heading = re.fullmatch(r"\s*<h([1-6])\b[^\n]*</h\1>\s*", token.content)
            yield (
                self._prose("heading", token, level=int(heading[1]))
                if heading
                else self._prose("paragraph", token, depth)
            )

    def _prose(self, kind: BlockKind, token: Token, depth: int = 0, level: int | None = None) -> Block:
        """The parser gives a block's lines and no offsets, so each word is looked up in those lines in turn."""
        content, children = [line.strip() for line in token.content.strip().split("\n")], token.children or []
        rows = range(*token.map or (0, 1))
        first = next((row for row in rows if content[0] in self.lines[row][1]), rows[0])
        top, bottom = self.lines[first], self.lines[min(first + len(content) - 1, rows[-1])]
        start = top.start() + max(top[1].rfind(content[0]), 0)
        end = bottom.start() + max(bottom[1].rfind(content[-1]), 0) + len(content[-1])
        pieces = list(self._pieces(children))
        if kind == "list item" and pieces and (box := _TASK_BOX.match(pieces[0][0])):
            start, pieces[0] = start + box.end(), (pieces[0][0][box.end() :],) * 2
        anchors, length, cursor = [(0, start)], 0, start
        for shown, written in pieces:
            if written == "]" and not shown and (target := _LINK_TARGET.match(self.text, cursor, end)):
                cursor = target.end()
                continue
            for word in re.finditer(r"\S+", written):
                if (found := self.text.find(word[0], cursor, min(end, cursor + len(word[0]) + 2000))) >= 0:
                    anchors += [(length + word.start(), found)] if word.start() < len(shown) else []
                    cursor = found + len(word[0])
            length += len(shown)
        masked = [one.copy(content="x" * len(one.content)) if one.type == "code_inline" else one for one in children]
        plain, without_code = ("".join(shown for shown, _ in some) for some in (pieces, self._pieces(masked)))
        without_code = without_code[len(without_code) - len(plain) :]  # It still had the task box.
        return Block(kind, plain, depth, level, start, end, anchors, masked=without_code)

    def _pieces(self, children: Sequence[Token]) -> Iterator[tuple[str, str]]:
        """Each inline token as a reader sees it, and as it is written."""
        struck, unseen_until = 0, ""
        for position, child in enumerate(children):
            struck += {"s_open": 1, "s_close": -1}.get(child.type, 0)
            is_tag, content = child.type == "html_inline", child.content
            if is_tag and not unseen_until and (element := _UNSEEN_ELEMENT.match(content)):
                closing = f"</{element[1]}>"
                unseen_until = (
                    closing if any(later.content == closing for later in children[position : position + 999]) else ""
                )
            if child.type in ("softbreak", "hardbreak"):
                yield "\n", ""
            elif child.type == "image" or (child.type == "link_close" and child.markup != "autolink"):
                yield from (("", content), ("", "]"))
            elif is_tag and (self.mdx or _HTML_TAG.match(content)):
                yield "^" if content == "<sup>" else " " * bool(re.match(r"<(br|li|p|t[dh])\b", content)), content
            else:
                yield (
                    "" if struck or unseen_until else content,
                    child.markup if child.type == "text_special" else content,
                )
            if content == unseen_until:
                unseen_until = ""
