"""The pieces of a source that can serve as evidence, each with what a reader needs in order to understand it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sbert_entail.data.sentences import Sentence

# A longer sentence is read in pieces, so that the encoder sees all of it.
LONGEST_SPAN = 500

_PIECE = re.compile(rf"\S.{{0,{LONGEST_SPAN - 1}}}(?!\S)|\S{{1,{LONGEST_SPAN}}}", re.DOTALL)
_MARKDOWN = re.compile(r"^ *(```|~~~)|-- ?:?\||\| ?:?--|\*\*\S|\]\(|`[^`'\n]+`", re.MULTILINE)
_PRONOUN = re.compile(
    r"\W*(?:[\w ]{1,25}, |(?:and|but|so|then) )?"
    r"(?:he|she|it|they|his|her|its|their|this|that|these|those|both|such|the (?:former|latter))\b",
    re.IGNORECASE,
)
# No judge can read a tick or a cross, and tables often have them for values.
_TICK, _CROSS = (re.compile(rf"(?<=: )[{marks}]\ufe0f?(?=[;.]|$)") for marks in ("✅✓✔☑", "❌✗✘✖❎"))


@dataclass(frozen=True)
class Span:
    """A sentence, a table row, a line of code or a few fields of a record.

    Attributes:
        plain: what a model reads for ``source[start:end]``.
        context: its headings and lead-ins, or the title of its record, joined by ``" > "``.
        line: the line, page or cell on which it starts. With 0, it is counted from ``start``.
        needs: how many places back are the spans that it depends on, such as the one that a pronoun refers to.
    """

    plain: str
    start: int
    end: int
    context: str = ""
    line: int = 0
    needs: tuple[int, ...] = ()
    is_heading: bool = False


def looks_like_markdown(text: str) -> bool:
    """Whether it has markup beyond the headings and lists that plain text has too."""
    return bool(_MARKDOWN.search(text))


def starts_with_pronoun(sentence: str) -> bool:
    """A few words such as "However," may come first."""
    return bool(_PRONOUN.match(sentence))


def with_marks_as_words(text: str) -> str:
    return text if text.isascii() else _TICK.sub("yes", _CROSS.sub("no", text))


def prose_spans(sentences: Iterable[Sentence]) -> list[Span]:
    """A sentence that starts with a pronoun depends on the one before it, and on the last one that did not."""
    spans: list[Span] = []
    subject = 0
    for sentence in sentences:
        for number, (plain, start, end) in enumerate(_pieces(sentence)):
            same_section = spans and spans[-1].context == sentence.context
            if not (same_section and (number or starts_with_pronoun(plain))):
                subject = len(spans)
            needs = tuple(sorted({1, len(spans) - subject})) if subject < len(spans) else ()
            spans.append(Span(plain, start, end, sentence.context, sentence.line, needs, sentence.kind == "heading"))
    return spans


def _pieces(sentence: Sentence) -> list[tuple[str, int, int]]:
    if len(sentence.plain) <= LONGEST_SPAN:
        return [(sentence.plain, sentence.start, sentence.end)]
    found = _PIECE.finditer(sentence.text)
    return [(" ".join(one[0].split()), sentence.start + one.start(), sentence.start + one.end()) for one in found]
