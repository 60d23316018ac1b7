"""What MDX, MkDocs, MyST and other site generators add to Markdown, taught to markdown-it."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\s*\n(?:#.*\n+)*[\w-]+ *[:=](?s:.*?)\n(?:\1|\.\.\.)[ \t]*(?=\n|\Z)")
DEFINITION_MARK = re.compile(r"^( *):(?=[ \t]+\S)", re.MULTILINE)
MDX_SIGNS = re.compile(r"^ {0,3}</[A-Z][a-z][\w.]*>\s*$|^import .* from ['\"]@", re.MULTILINE)
MDX_CODE = re.compile(r"(?:import|export) .*[{=;'\"]")

# Template tags, snippets, MyST's labels, attributes at the end of a line, and the mark of a GitHub alert.
_INSTRUCTION = re.compile(
    r"^[ \t]*(?:\{%.*%\}|\{\{[<%].*[>%]\}\}|\{[!*].*\}|--8<--.*|\(\S+\)=) *$"
    r"|\\?\{ ?[#:.][^{}\n]*\} *$|(?<=>) ?\[!\w+\]",
    re.MULTILINE,
)
_MDX_COMMENT = re.compile(r"\{/\*[^`]{0,5000}?\*/\}")
_FENCED_PROSE = re.compile(
    r"^( *`{3,})\{(?:note|tip|hint|warning|caution|important|attention|danger|admonition)\}((?s:.*?))(^\1 *$|\Z)",
    re.MULTILINE,
)
_ADMONITION = re.compile(r'(?:!!!|\?\?\?\+?|===[!+]*) *(?=[\w"])[\w-]* *(?:inline (?:end )?)?(?P<title>.*)')
_FENCE = re.compile(r"(?::{3,}|/{3,}) *(?P<name>[^\s\[]*)[ |\[]*(?P<title>.*)")
_COMPONENT = re.compile(r"""</?[A-Za-z][\w.]*(?:\s(?:"[^"]*"|'[^']*'|=>|[^<>"']){0,5000}+)?/?> *$""", re.MULTILINE)
_COMPONENT_TITLE = re.compile(r"""\b(?:title|label|name|path|query|body)=["'](?P<title>[^"']+)""")


def blank(text: str) -> str:
    """White space of the same length, with the same lines."""
    return re.sub(r"[^\n]", " ", text)


def without_instructions(text: str, mdx: bool) -> str:
    """The text without what only instructs a generator, and with its definitions as list items. No offset changes."""
    text = _FENCED_PROSE.sub(lambda found: found[2].rjust(found.end(2) - found.start()) + blank(found[3]), text)
    for pattern in (_INSTRUCTION, _MDX_COMMENT) if mdx else (_INSTRUCTION,):
        text = pattern.sub(lambda found: blank(found[0]), text)
    return DEFINITION_MARK.sub(r"\1+", text)


def markdown_parser(mdx: bool) -> MarkdownIt:
    """It gives the tokens ``container_open`` and ``container_close`` around an admonition, a tab or a component."""
    parser = MarkdownIt("commonmark", {"maxNesting": 60, "mdx": mdx}).enable(["table", "strikethrough"])
    parser.block.ruler.before("table", "container", _container, {"alt": ["paragraph", "list"]})
    # Without text_join, escapes and entities keep their spelling in the source.
    return parser.disable(["text_join", "code"] if mdx else "text_join")


def _container(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """A rule of markdown-it. What is indented below the mark is parsed as Markdown, and not taken for code."""
    at = state.bMarks[line] + state.tShift[line]
    patterns = (_ADMONITION, _FENCE, _COMPONENT) if state.md.options["mdx"] else (_ADMONITION, _FENCE)
    mark = next((found for pattern in patterns if (found := pattern.match(state.src, at))), None)
    if mark is None or state.is_code_block(line) or re.match("<(pre|script|style|table|del)", mark[0]):
        return False
    first = last = line + 1 + mark[0].count("\n")
    content = state.skipEmptyLines(first)
    is_indented = content < end_line and state.sCount[content] > state.sCount[line]
    if mark.re is _ADMONITION and not is_indented and len(mark[0].split()) > 2 and '"' not in mark[0]:
        return False  # As in "!!! Never run this"
    if silent:
        return True
    state.line = first
    if mark[0].startswith("</") or (mark.re is _FENCE and not mark["name"]):
        state.push("container_close", "", 0)
        return True
    title = _COMPONENT_TITLE.search(mark[0]) if mark.re is _COMPONENT else mark
    opening = state.push("container_open", "", 0)
    opening.info, opening.map = title["title"].strip('"]: ') if title else "", [line, first]
    while last < end_line and (state.isEmpty(last) or state.sCount[last] > state.sCount[line]):
        last += 1
    if is_indented:
        outer, state.blkIndent = state.blkIndent, state.sCount[content]
        state.level += 1  # The parser limits nesting by this.
        state.md.block.tokenize(state, first, last)
        state.blkIndent, state.level = outer, state.level - 1
    if mark.re is _ADMONITION or mark[0].rstrip().endswith("/>"):
        state.push("container_close", "", 0)
    return True
