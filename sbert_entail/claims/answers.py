"""From an answer to its parts: sentences and blocks of code, each with what it leans on and what it cites."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from sbert_entail.claims.sources import check_is_text
from sbert_entail.claims.spans import LONGEST_SPAN, looks_like_markdown, starts_with_pronoun, with_marks_as_words
from sbert_entail.core.errors import DataError
from sbert_entail.core.texts import in_context, is_blank
from sbert_entail.data.documents import Document
from sbert_entail.data.sentences import MAX_CONTEXT, Sentence, sentences_by_block, split_sentences

MAX_ANSWER_LENGTH = 1_000_000
MAX_CLAIM_LENGTH = 2_000

INLINE_CODE = re.compile(r"(`+)(?P<code>[^`]+)\1")

_LONGEST_QUESTION = 300
_ITEMS = ("list item", "table row")
_NUMBER = r"(?:(?:source|doc(?:ument)?|passage|context) ?#?)?[1-9]\d?"
_CITATION = re.compile(
    rf" ?(?:[\[【]\^?{_NUMBER}(?:(?:[,;] ?|[-\u2013]| and ){_NUMBER}){{0,9}}[\]】]"
    rf"|\((?=\D){_NUMBER}(?:(?:, ?| and ){_NUMBER}){{0,9}}\))",
    re.IGNORECASE,
)
_BOLD_LINE = re.compile(r"(\*\*|__)[^*]+\1:?")
_FENCE = re.compile(r"(```|~~~)[^\n]*\n\Z")


@dataclass(frozen=True)
class Part:
    """A sentence or a block of code of an answer, or an item of a list of claims.

    Attributes:
        text: as it is written.
        plain: without markup and citations. Of code, it is only the start.
        kind: an ``"item"`` is in a list or a table. A ``"title"`` is a heading or a bold line with more under it.
        context: the question, the headings, the lead-in, and the sentence that its pronoun refers to.
        citations: the numbers of the sources that it cites.
        start: its offset in the answer, or ``None`` if it is from a list.
    """

    text: str
    plain: str
    kind: Literal["sentence", "item", "title", "code"] = "sentence"
    context: str = ""
    citations: tuple[int, ...] = ()
    start: int | None = None

    @property
    def end(self) -> int | None:
        return None if self.start is None else self.start + len(self.text)

    @property
    def hypothesis(self) -> str:
        """What a judge is asked."""
        return in_context(self.plain, self.context)


def as_parts(claims: str | Iterable[str], question: str | None = None) -> list[Part]:
    """An answer's sentences and blocks of code, or a list's items as they are."""
    if isinstance(claims, (bytes, Mapping)) or hasattr(claims, "itertuples") or not isinstance(claims, Iterable):
        raise DataError(f"The claims are {type(claims).__name__}. Give an answer as a string, or a list of strings.")
    if not isinstance(question, str | None):
        raise DataError(f"The question is {type(question).__name__}. Give it as text.")
    check_is_text(question or "", "The question")
    texts, length = [], 0
    for number, text in enumerate([claims] if isinstance(claims, str) else claims):
        what = "The answer" if isinstance(claims, str) else f"Claim {number}"
        if not isinstance(text, str) or is_blank(text) or text.isspace():
            raise DataError(f"{what} is {'empty' if isinstance(text, str) else type(text).__name__}. Give it as text.")
        if (length := length + len(text)) > MAX_ANSWER_LENGTH:
            raise DataError(f"The claims have over {MAX_ANSWER_LENGTH:,} characters, the limit. Check them in parts.")
        check_is_text(text, what)
        texts.append(text)
    parts = list(_of_answer(claims) if isinstance(claims, str) else map(_of_item, texts))
    if not parts:
        raise DataError("The claims are empty. Give an answer with at least one sentence, or a list of claims.")
    for part in parts:
        if len(part.plain) > MAX_CLAIM_LENGTH:
            raise DataError(
                f"The claim that begins {part.text[:40]!r} has over {MAX_CLAIM_LENGTH:,} characters, which is the "
                "limit. Split it into sentences. An answer that is given as one string is split for you."
            )
    asked = " ".join((question or "").split())[-_LONGEST_QUESTION:]
    return [replace(part, context=" > ".join(filter(None, (asked, part.context)))) for part in parts]


def _of_item(text: str) -> Part:
    parts = list(_of_answer(text))
    if len(parts) == 1 and parts[0].kind == "code":
        return replace(parts[0], text=text, start=None)
    citations = tuple(number for part in parts for number in part.citations)
    return Part(text, " ".join(part.plain for part in parts), citations=citations)


def _of_answer(answer: str) -> Iterator[Part]:
    sentences, subject = list(_sentences(answer)), ""
    if not sentences and re.search(r"\w", answer):  # "42." reads as the mark of an empty list item.
        yield Part(answer.strip(), answer.strip(), start=len(answer) - len(answer.lstrip()))
    for number, sentence in enumerate(sentences, start=1):
        if sentence.kind == "code":
            yield Part(sentence.text, sentence.text[:LONGEST_SPAN], "code", start=sentence.start)
            continue
        plain, citations = _without_citations(sentence)
        context = sentence.context
        if not (subject and starts_with_pronoun(plain)):
            subject = plain
        elif subject.rstrip(":") not in context:
            context = f"{context} > {subject[:MAX_CONTEXT]}".removeprefix(" > ")
        is_title = (sentence.kind == "heading" or _BOLD_LINE.fullmatch(sentence.text)) and number < len(sentences)
        part = Part(sentence.text, plain, "sentence", context, citations, sentence.start)
        yield replace(part, kind="title" if is_title else "item") if is_title or sentence.kind in _ITEMS else part


def _sentences(answer: str) -> Iterator[Sentence]:
    """A fenced block counts as one sentence. Text that is merely indented is seldom code in a chat, and is prose."""
    blocks = Document("", answer, "md" if looks_like_markdown(answer) else "text").blocks()
    for block, sentences in sentences_by_block(answer, blocks):
        start, end = sentences[0].start, sentences[-1].end
        if block.kind != "code":
            yield from sentences
        elif _FENCE.search(answer[max(0, block.start - 200) : block.start]):
            yield replace(sentences[0], text=answer[start:end], end=end)
        else:
            for one in split_sentences(answer[start:end]):
                yield replace(one, start=start + one.start, end=start + one.end, context=sentences[0].context)


def _without_citations(sentence: Sentence) -> tuple[str, tuple[int, ...]]:
    plain, numbers = sentence.plain, list[int]()
    for citation in _CITATION.findall(INLINE_CODE.sub("", sentence.text)):
        plain = plain.replace(citation, "", 1)
        for first, last in re.findall(r"(\d+)(?:[-\u2013](\d+))?", citation):
            numbers += range(int(first), int(last or first) + 1)
    return with_marks_as_words(plain.strip()), tuple(numbers)
