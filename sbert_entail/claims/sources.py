"""The forms in which a user gives sources, and their limits."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

from sbert_entail.claims.records import key_value_spans, record_spans, table_spans
from sbert_entail.claims.spans import Span, looks_like_markdown, prose_spans, with_marks_as_words
from sbert_entail.core.errors import DataError
from sbert_entail.data.documents import Document, html_document, read_documents
from sbert_entail.data.folders import Reading, SkippedFile

MAX_SOURCES_LENGTH = 10_000_000

_TEXT_FIELDS = ("page_content", "text", "content", "context")
_NAME_FIELDS = ("source", "file_name", "file_path", "name", "title", "id")
_HTML_START = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class HasPageContent(Protocol):
    @property
    def page_content(self) -> str: ...


class HasText(Protocol):
    @property
    def text(self) -> str: ...


class HasContent(Protocol):
    @property
    def content(self) -> str | None: ...


Source: TypeAlias = str | os.PathLike[str] | HasPageContent | HasText | HasContent | Mapping[str, object]
Sources: TypeAlias = Source | Iterable[Source] | Mapping[str, Source]


@dataclass(frozen=True)
class NumberedSources:
    """Documents with distinct names. ``numbers`` has the number by which an answer cites each, from 1."""

    documents: tuple[Document, ...]
    numbers: tuple[int, ...]
    skipped: tuple[SkippedFile, ...]


def numbered_sources(sources: Sources, shared: NumberedSources | None = None) -> NumberedSources:
    """The sources and then the ``shared`` ones, numbered in order unless their names are numbers. Some have words."""
    documents: dict[str, Document] = {}
    numbers, skipped, length = [], list(shared.skipped if shared else ()), 0
    after = [(None, document) for document in (shared.documents if shared else ())]
    for number, (name, source) in enumerate(itertools.chain(_named(sources), after), start=1):
        found = _documents(source, name or _own_name(source) or f"source {number}")
        skipped += getattr(found, "skipped", [])
        for document in found:
            if (length := length + len(document.text)) > MAX_SOURCES_LENGTH:
                raise DataError(
                    f"The sources have over {MAX_SOURCES_LENGTH:,} characters, which is the limit. Give only the "
                    "documents that the claims are about."
                )
            check_is_text(document.text, f"The source {document.name!r}")
            distinct = document.name
            while distinct in documents:  # Chunks of one file often share its name.
                distinct += f" ({number})"
            documents[distinct] = replace(document, name=distinct)
            numbers.append(int(name) if name and re.fullmatch(r"\d\d?", name) else len(documents))
    if not any(re.search(r"[^\W_]", document.text) for document in documents.values()):
        raise DataError("The sources are empty. Give at least one text to check the claims against.")
    return NumberedSources(tuple(documents.values()), tuple(numbers), tuple(skipped))


def check_is_text(text: str, what: str) -> None:
    if _NOT_TEXT.search(text):
        raise DataError(f"{what} is binary data, not text. Extract its text first.")


def source_spans(document: Document) -> list[Span]:
    """All of a document, whether it is prose, Markdown, records or a table."""
    text = document.text
    # A loader's chunk keeps the name of its table, but has "key: value" lines.
    rows = list(key_value_spans(text)) if document.format in ("text", "csv") else []
    is_table = document.format == "csv" and not (rows and not text[: rows[0].start].strip())
    spans = table_spans(text) if is_table else record_spans(text)
    if not spans:
        is_markdown = document.format == "text" and not rows and looks_like_markdown(text)
        prose = prose_spans((replace(document, format="md") if is_markdown else document).sentences(code=True))
        spans = _in_place_of(prose, rows)
    return [one if one.plain.isascii() else replace(one, plain=with_marks_as_words(one.plain)) for one in spans]


def _in_place_of(prose: list[Span], rows: list[Span]) -> list[Span]:
    """The rows, each in its section, and the prose that no row overlaps."""
    spans: list[Span] = []
    for row in reversed(rows):
        while prose and prose[-1].start >= row.end:
            spans.append(replace(prose.pop(), needs=()))
        section = prose[-1].context if prose else ""
        spans.append(replace(row, context=row.context or section))
        while prose and prose[-1].end > row.start:
            prose.pop()
    return prose + spans[::-1]


def _named(sources: object) -> Iterable[tuple[str | None, object]]:
    if isinstance(sources, Mapping):
        return ((str(name), source) for name, source in sources.items())
    if (
        isinstance(sources, (str, bytes, Reading))
        or _own_text(sources) is not None
        or not isinstance(sources, Iterable)
    ):
        return [(None, sources)]
    if hasattr(sources, "itertuples") or hasattr(sources, "readline"):  # They would give their columns, or lines.
        raise DataError(f"The sources are a {type(sources).__name__}. Give their texts, as a string or a list.")
    return ((None, source) for source in sources)


def _documents(source: object, name: str) -> list[Document]:
    if isinstance(source, os.PathLike):
        return read_documents(source)
    if isinstance(source, Reading):
        return source
    if isinstance(source, Mapping) and _own_text(source) is None:
        source = json.dumps(dict(source), ensure_ascii=False, default=str)
    if (text := source if isinstance(source, str) else _own_text(source)) is None:
        raise DataError(
            f"The source {name!r} is {type(source).__name__}, not text. Give a string, a pathlib.Path, a record, "
            "or an object with page_content, text or content."
        )
    if isinstance(source, Document):
        return [replace(source, name=name)]
    suffix = os.path.splitext(name)[1].lower()
    if _HTML_START.match(text) or (suffix in (".html", ".htm") and re.search(r"</\w+>", text)):
        return [html_document(name, text)]
    return [Document(name, text, "csv" if suffix in (".csv", ".tsv") else "text")]


def _own_text(source: object) -> str | None:
    return next((text for name in _TEXT_FIELDS if isinstance(text := _field(source, name), str)), None)


def _own_name(source: object) -> str | None:
    holders = (_field(source, "metadata"), _field(source, "meta"), source)
    names = (_field(holder, name) for holder in holders for name in _NAME_FIELDS)
    return next((str(name) for name in names if isinstance(name, (str, int, os.PathLike))), None)


def _field(source: object, name: str) -> object:
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
