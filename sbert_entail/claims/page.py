"""Reports as a web page: the answer as its reader saw it, with each claim marked and beside its evidence."""

from __future__ import annotations

import re
from collections.abc import Mapping

from markdown_it import MarkdownIt
from markupsafe import Markup

from sbert_entail.claims.report import Claim, ClaimReport, Verdict
from sbert_entail.core.page import render_page
from sbert_entail.core.terminal import printable

# These pass through the Markdown parser in place of a claim's tags. They are punctuation, so they break no emphasis.
_OPEN, _CLOSE = "\u2e00", "\u2e01"
_TONES = {"supported": "good", "faithful": "good", "contradicted": "bad", "unfaithful": "bad", "abstained": ""}


def report_page(
    reports: Mapping[str, ClaimReport], totals: Mapping[Verdict, int] | None = None, *, fragment: bool = False
) -> str:
    """One report, or with ``totals`` some of many, each under its name."""
    values = {
        "reports": reports,
        "totals": totals,
        "tone": _tone,
        "state": _state,
        "marked": _marked,
        "inline": _inline,
    }
    return render_page("claims/report.html.jinja", fragment=fragment, **values)


def _state(claim: Claim) -> str:
    return "not checked" if not claim.checked else "disputed" if claim.disputed else claim.label


def _tone(state: str) -> str:
    return _TONES.get(state, "unsure")


def _parser() -> MarkdownIt:
    """Tags stay text, and so do links and images, whose addresses are part of what was checked."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    return parser.disable(["link", "image", "autolink", "reference", "entity"])


def _visible(text: str) -> str:
    lines = re.split(r"\r\n?|\n", text.expandtabs(4))
    return "\n".join(map(printable, lines))


def _inline(text: str) -> Markup:
    return Markup(_parser().renderInline(_visible(text)))


def _marked(answer: str, claims: list[Claim], anchor: str) -> Markup:
    """The answer's Markdown as HTML, in which each claim links to ``anchor`` and its number."""
    answer, pieces, end = re.sub(f"[{_OPEN}{_CLOSE}]", "\ufffd", answer), [], 0
    for number, claim in enumerate(claims):
        text, mark = answer[claim.start : claim.end], f"{_OPEN}{number}{_OPEN}"
        is_table_row = bool(re.fullmatch(r"\|.*\|", text))
        cells = re.split(r"(?<!\\)\|", text) if is_table_row else [text]
        pieces += [answer[end : claim.start], "|".join(cell and f"{mark}{cell.strip()}{_CLOSE}" for cell in cells)]
        end = claim.end or 0

    def tag(found: re.Match[str]) -> str:
        state, link = _state(claims[int(found[1])]), f' href="#{anchor}{int(found[1]) + 1}"' if anchor else ""
        return f'<a class="claim {_tone(state)}" title="{state}"{link}>'

    html = _parser().render(_visible("".join(pieces) + answer[end:]))
    return Markup(re.sub(rf"{_OPEN}(\d+){_OPEN}", tag, html).replace(_CLOSE, "</a>"))
