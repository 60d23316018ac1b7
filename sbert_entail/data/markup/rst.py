"""reStructuredText, parsed by docutils. No file is included and nothing is run."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser
from lxml import etree

from sbert_entail.data.blocks import Block
from sbert_entail.data.markup.html import LAST_KNOWN_LINE, Element, tree_blocks

# The HTML element for each kind of node. Any other is a "span" within a line, and a "div" outside one.
_TAGS = {
    **{"paragraph": "p", "list_item": "li", "literal": "code", "table": "table", "row": "tr", "entry": "td"},
    **dict.fromkeys(("literal_block", "doctest_block", "math_block"), "pre"),
    **dict.fromkeys(("term", "field_name", "option_group", "rubric"), "dt"),
    **dict.fromkeys(("definition", "field_body", "description", "block_quote"), "dd"),
    **{"thead": "thead", "tbody": "tbody"},
}
_UNSEEN = (nodes.comment, nodes.substitution_definition, nodes.image, nodes.label, nodes.footnote_reference)

# Docutils knows neither Sphinx's directives nor its roles. It reports each with its source, which is read from there.
_DIRECTIVE = re.compile(r"\.\. +(?:[\w-]+:)?([\w-]+) ?:: *(.*)((?:\n +:\S+:.*(?:\n {6,}\S.*)*)*)")
_ROLE = re.compile(r"(?::[\w:.+-]+:)?`[~!]?(.+?)(?:\s+<[^<>]*>)?`(?::[\w:.+-]+:)?", re.DOTALL)
_HOLDS_CODE = re.compile(r"code|^test|doctest|ipython|jupyter|plot|graph|mermaid|uml|prompt|productionlist|math")
_HOLDS_NO_TEXT = re.compile(r"(literal)?include|toctree|autosummary|index|image|currentmodule|highlight|contents")
_ERROR = 3  # The level of a message about something that docutils left out.
_REMARKS = re.compile(r"version|deprecated|seealso|todo")


def rst_blocks(text: str) -> list[Block]:
    root = etree.Element("div")
    _add_source(root, text.replace(".. class::", ".. py:class::"), 0)  # Docutils has its own, which drops the name.
    return tree_blocks(root)


def _add_source(parent: Element, text: str, lines_above: int) -> None:
    settings = frontend.get_default_settings(Parser)  # It reads no docutils.conf.
    settings.file_insertion_enabled = settings.raw_enabled = False
    settings.report_level = settings.halt_level = 5  # Above every level: print nothing, and never stop.
    settings.syntax_highlight, settings.line_length_limit = "none", len(text) * 8
    document = utils.new_document("", settings)
    Parser().parse(text, document)
    _add_node(parent, document, lines_above, document.substitution_defs)


def _add_node(parent: Element, node: nodes.Node, lines_above: int, substitutions: Mapping[str, nodes.Element]) -> None:
    if isinstance(node, nodes.system_message):
        if node["level"] >= _ERROR and (source := node.next_node(nodes.literal_block)):
            _add_unparsed(parent, source.astext(), lines_above + node.get("line", 1))
    elif not isinstance(node, nodes.Element):
        _add(parent, "span", node.astext())
    elif isinstance(node, nodes.problematic):
        _add(parent, "code", role[1] if (role := _ROLE.fullmatch(node.astext())) else node.astext())
    elif isinstance(node, nodes.substitution_reference):
        _add(parent, "span", substitutions.get(node["refname"], node).astext())
    elif isinstance(node, (nodes.option_group, nodes.classifier)):
        _add(parent, _TAGS.get(node.tagname, "span"), f" {node.astext()}")
    elif not isinstance(node, _UNSEEN):
        tag, line = _TAGS.get(node.tagname, "span" if isinstance(node, nodes.Inline) else "div"), node.line or 0
        if isinstance(node, nodes.title) and isinstance(node.parent, nodes.section):
            tag, line = f"h{min(_section_level(node), 6)}", line - 1  # Docutils gives the line of the underline.
        elif isinstance(node, nodes.title):
            tag = "caption"
        elif _is_term(node):
            tag = "dt"
        elif isinstance(node, nodes.row):
            line = min((cell.line for cell in node.findall(nodes.paragraph) if cell.line), default=0)
        has_line = line and (isinstance(node, (nodes.paragraph, nodes.title, nodes.row, nodes.term)) or tag == "pre")
        element = parent if node.tagname == "tgroup" else _add(parent, tag, "", lines_above + line if has_line else 0)
        for child in node.children:
            _add_node(element, child, lines_above, substitutions)


def _add_unparsed(parent: Element, source: str, line: int) -> None:
    """A directive that docutils refused, or something malformed, whose words are kept as they are."""
    if not (directive := _DIRECTIVE.match(source)):
        _add(parent, "p", source, line)
        return
    name, argument, body = directive[1], directive[2], textwrap.dedent(source[directive.end() :])
    line_above_body = line - 1 + directive[0].count("\n")
    if _HOLDS_CODE.search(name):
        _add(parent, "pre", body, line_above_body + 1)
    elif _REMARKS.match(name):  # After its version, a remark may start on the directive's own line.
        remark = argument.partition(" ")[2] if argument[:1].isdigit() else argument
        _add(parent, "dt", f"{name} {argument.removesuffix(remark)}", line)
        _add_source(_add(parent, "dd", ""), remark + body, line_above_body)
    elif not _HOLDS_NO_TEXT.fullmatch(name):
        _add(parent, "dt", argument, line)
        _add_source(_add(parent, "dd", ""), body, line_above_body)


def _is_term(node: nodes.Element) -> bool:
    """A few words above an indented block. The blank line between them keeps docutils from seeing a definition."""
    if not isinstance(node, nodes.paragraph) or not re.fullmatch(r"(\S+ ){0,3}\S*[^.:!\s]", node.astext()):
        return False
    return isinstance(node.next_node(descend=False, siblings=True), nodes.block_quote)


def _section_level(node: nodes.Element) -> int:
    return 0 if node.parent is None else isinstance(node.parent, nodes.section) + _section_level(node.parent)


def _add(parent: Element, tag: str, text: str, line: int = 0) -> Element:
    element = etree.SubElement(parent, tag)
    element.text = re.sub("[\0-\x08\x0b-\x1f\ufffe\uffff]", " ", text)  # XML allows none of these.
    element.sourceline = min(line, LAST_KNOWN_LINE)
    return element
