"""Plain text, whose structure is in its layout: notes, licences, the output of ``man``."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from sbert_entail.data.blocks import LINE, LIST_MARK, Block, verbatim

_HEADING_MARK = re.compile(r"\s*(#{1,6})\s+")
_MAN_PAGE_TITLE = re.compile(r"(?<=   )\S+\(\d\w*\)$")
_OPTION = re.compile(r"\s*--?[A-Za-z0-9?]")
_BARE_OPTION = re.compile(r"\s*--?[\w?]\S*(?: \S+)?")
_OPTION_BEFORE_ITS_TEXT = re.compile(r"\s*--?[\w?]\S*(?: \S+){0,4}(?:  |\t)\s*")
_WORD_BEFORE_A_GAP = re.compile(r"\s*(\S+)  +(?=\S)")
_LONGEST_TITLE = 6  # In words
_INDENT_OF_CODE = 4  # From here on, "#" starts a comment and not a heading.
_NARROWEST_WRAP, _LONGEST_STATEMENT = 30, 400  # In characters

UNFINISHED = re.compile(r"(,|\b(a|an|and|are|as|at|by|for|from|in|is|of|on|or|than|that|the|to|was|with))$")


def text_blocks(text: str) -> list[Block]:
    """Wrapped lines are joined. Blank lines and rules end a block; a list mark, a heading or a term starts one."""
    lines = [line for line in LINE.finditer(text) if line[1].strip()]
    margin = min((_indent(line[1]) for line in lines), default=0)
    blocks: list[Block] = []
    above = None  # The line above, if this one can continue its block.
    for found, below in itertools.zip_longest(lines, lines[1:]):
        line, following = found[1].rstrip(), below[1].rstrip() if below else ""
        start, end, indent = found.start(), found.start() + len(line), _indent(line)
        if _is_rule(line):
            above = None
            continue
        current = blocks[-1] if above and above.end() == start and blocks[-1].kind != "heading" else None
        item = LIST_MARK.match(line)
        if item and current and above and _ends_a_wrapped_sentence(item, current, above[1]):
            item = None
        is_first = current is None or indent < current.depth
        underline = following if below and below.start() == found.end() and _is_rule(following) else ""
        if indent - margin < _INDENT_OF_CODE and (mark := _HEADING_MARK.match(line)):
            blocks.append(verbatim("heading", text, start + mark.end(), end, level=len(mark[1])))
        elif item:
            blocks.append(verbatim("list item", text, start + item.end(), end, indent + 1))
        elif is_first and (title := _MAN_PAGE_TITLE.search(line)) and not _is_term(line, following):
            blocks.append(verbatim("heading", text, start + title.start(), end, level=0))
        elif is_first and _is_title(line) and (underline or (line.isupper() and not indent)):
            blocks.append(verbatim("heading", text, start, end, level=1 if "=" in underline else 2))
        elif (is_first or _is_lead_in(above)) and (term := _term_before_its_text(line, following)):
            blocks.append(verbatim("heading", text, start, start + term.end(), indent))
            blocks.append(verbatim("paragraph", text, start + term.end(), end, indent + 1))
        elif is_first and _is_term(line, following):
            blocks.append(verbatim("heading", text, start, end, indent))
        elif current and (current.kind == "paragraph" or not line[0].isupper()):
            current.end = end
        else:
            blocks.append(verbatim("paragraph", text, start, end, indent))
        above = found
    for block in blocks:
        block.plain = text[block.start : block.end]
    return blocks


def is_prose(lines: Iterable[str]) -> bool:
    """Whether one line in twenty is wrapped within a sentence, or is a whole paragraph. If not, each is a statement."""
    head = [line.rstrip() for line in itertools.islice(lines, 1000)]
    count = sum(len(line) > _LONGEST_STATEMENT and ". " in line for line in head)
    widths: list[int] = []  # Of the lines just above, which broke off.
    for line, below in itertools.pairwise([*head, ""]):
        # Terse notes in lower case break off too, but have no full stop, and no even margin.
        if widths and re.search(r"[.:!?]\W*( |$)", line) and min(widths) > 0.6 * max(*widths, len(line)):
            count, widths = count + len(widths), []
        goes_on = (
            below.strip() and not LIST_MARK.match(below) and (below.strip()[0].islower() or UNFINISHED.search(line))
        )
        breaks_off = goes_on and len(line) >= _NARROWEST_WRAP and line[-1] not in ".!?"
        widths = [*widths, len(line)] if breaks_off else []
    return 20 * count > sum(map(bool, head))


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())


def _is_rule(line: str) -> bool:
    return bool(line) and not line.strip(" \t-=*_~`")


def _is_lead_in(line: re.Match[str] | None) -> bool:
    return line is not None and line[1].rstrip().endswith(":")


def _is_title(line: str) -> bool:
    return len(line.split()) <= _LONGEST_TITLE and not line.endswith((".", "!", ",", ";", ":"))


def _is_term(line: str, following: str) -> bool:
    """Whether it names what the indented lines below it describe. An option's other spellings may come between."""
    if _indent(following) <= _indent(line):
        return all(_BARE_OPTION.fullmatch(one) for one in (line, following)) and _indent(following) == _indent(line)
    is_continued = following.lstrip()[0].islower() and len(line.split()) > 1
    return bool(_OPTION.match(line)) or (_is_title(line) and not is_continued)


def _term_before_its_text(line: str, following: str) -> re.Match[str] | None:
    """A short term shares its line with its text. Justified prose has gaps too, but no hanging indent."""
    if option := _OPTION_BEFORE_ITS_TEXT.match(line):
        return option
    if not (word := _WORD_BEFORE_A_GAP.match(line)):
        return None
    rest, is_plain_word = line[word.end() :], word[1][:-1].isalpha()
    is_sentence = rest[0].isupper() and rest.endswith(".") and "  " not in rest
    is_set_apart = is_sentence and (word.end() - word.end(1) > 2 or not is_plain_word)
    return word if is_set_apart or _indent(following) == word.end() else None


def _ends_a_wrapped_sentence(item: re.Match[str], current: Block, above: str) -> bool:
    """After a line that breaks off, "5.", "(a)" or a dash belongs to the sentence."""
    is_doubtful = item[1] not in (None, "1") or bool(re.search("[a-z\u2013\u2014]", item[0]))
    return is_doubtful and current.kind == "paragraph" and above.rstrip()[-1].isalnum()
