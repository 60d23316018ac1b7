"""JSON, CSV and ``key: value`` lines as spans that read like text, as in "name: Oak Inn; outdoor seating: no".

The standard parsers do not say where a value stands in the text, and evidence needs its offsets.
"""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from sbert_entail.claims.spans import LONGEST_SPAN, Span, prose_spans
from sbert_entail.data.sentences import as_context, split_sentences

# A longer value is prose, and is split into sentences. Shorter ones share a span up to this length.
_FIELDS_LENGTH = 160
_DEEPEST = 50

_TOKEN = re.compile(
    r"""[\s,]*+(?:(?P<open>[{\[])|(?P<close>[}\]])|(?P<value>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
    r"""|-?\d[\d.eE+-]*+|(?i:true|false|null|none|nan))(?P<is_key>\s*+:)?|\Z)"""
)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_WORDS_FOR = {"true": "yes", "false": "no", "null": "unknown", "none": "unknown", "nan": "unknown"}
# A paragraph of which every line is "key: value", as loaders write the rows of a table.
_KEY_VALUE = re.compile(
    r"^[ \t]*(?:- )?(?P<key>\w[\w /()%$.#-]{0,40}):(?:[ \t]+(?P<value>.*\S))?[ \t\r]*$", re.MULTILINE
)
_PARAGRAPH = re.compile(r"(?:^[ \t]*[^\s#].*\n?)+", re.MULTILINE)


@dataclass
class _Container:
    """An open object or array. An object's first field serves as its title."""

    name: str
    titles: tuple[str, ...]
    has_title: bool = False
    key: str = ""
    fields: list[Span] = field(default_factory=list)

    def take_fields(self) -> Iterator[Span]:
        """The fields read so far, as one span."""
        if fields := self.fields:
            plain = "; ".join(one.plain for one in fields)
            yield Span(
                f"{self.name}: {plain}" if self.name else plain, fields[0].start, fields[-1].end, fields[0].context
            )
        self.fields = []


def record_spans(text: str) -> list[Span] | None:
    """The spans of JSON, JSON Lines or a printed Python dictionary. ``None`` if the text is none of those."""
    spans: list[Span] = []
    stack: list[_Container] = []
    position = start = 0
    while (token := _TOKEN.match(text, position)) and token.lastgroup and (stack or token["open"]):
        position, inner = token.end(), stack[-1] if stack else _Container("", ())
        if token["is_key"]:
            inner.key, start = _name(token["value"]), token.start("value")
        elif token["value"]:
            spans += _read_value(inner, token, start if inner.key else token.start("value"))
        elif token["close"]:
            spans += stack.pop().take_fields()
        elif len(stack) < _DEEPEST:
            spans += inner.take_fields()
            stack.append(_Container(inner.key or inner.name, inner.titles))
        else:
            return None
    return spans if spans and not stack and not text[position:].strip() else None


def table_spans(text: str) -> list[Span] | None:
    """A span for each row of a CSV or TSV table. ``None`` if the text is no table with a header."""
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    lines = io.StringIO(text, newline="")
    try:
        (header, start), *rows = ((row, lines.tell()) for row in csv.reader(lines, delimiter=delimiter))
    except (csv.Error, ValueError):
        return None
    spans: list[Span] = []
    for row, end in rows:
        spans += _row_spans(itertools.zip_longest(header, row, fillvalue=""), text[start:end], start)
        start = end
    return spans or None


def key_value_spans(text: str) -> Iterator[Span]:
    """A span for each record of ``key: value`` lines. A blank line ends a record, and so does a key that it has."""
    for paragraph in _PARAGRAPH.finditer(text):
        lines = list(_KEY_VALUE.finditer(text, *paragraph.span()))
        if len(lines) < 2 or len(lines) < len(paragraph[0].splitlines()) or not lines[0]["value"]:
            continue
        records: list[dict[str, re.Match[str]]] = [{}]
        for line in lines:
            if line["key"] in records[-1]:
                records.append({})
            records[-1][line["key"]] = line
        for record in records:
            fields = list(record.values())
            start, end = fields[0].start("key"), fields[-1].end()
            yield from _row_spans(((line["key"], line["value"] or "") for line in fields), text[start:end], start)


def _row_spans(cells: Iterable[tuple[str, str]], written: str, start: int) -> list[Span]:
    """One span, or for a long row its sentences under its first cell."""
    plain = " ".join("; ".join(f"{_name(name)}: {cell}" for name, cell in cells if cell.strip()).split())
    if len(plain) > LONGEST_SPAN:
        return _sentence_spans(written, start, [plain.partition(";")[0]])
    return [Span(plain, start, start + len(written.rstrip()))] if plain else []


def _read_value(container: _Container, token: re.Match[str], start: int) -> Iterator[Span]:
    """Add a value to the container's fields, and give the spans that are then complete."""
    written = token["value"]
    value = _WORDS_FOR.get(written.lower(), _unescaped(written[1:-1]) if written[0] in "\"'" else written)
    if sum(len(one.plain) for one in container.fields) + len(value) > _FIELDS_LENGTH:
        yield from container.take_fields()
    if len(value) > _FIELDS_LENGTH:
        # Each escaped line break becomes a real one of the same length, so that the offsets hold.
        prose = re.sub(r"\\.", lambda escape: " \n" if escape[0] == r"\n" else escape[0], written[1:-1])
        labels = [*container.titles, container.key or container.name]
        for span in _sentence_spans(prose, token.start("value") + 1, labels):
            yield replace(span, plain=_unescaped(span.plain) or span.plain)
    elif value:
        plain = f"{container.key}: {value}" if container.key else value
        container.fields.append(Span(plain, start, token.end("value"), as_context([*container.titles])))
        if container.key and not container.has_title:
            container.has_title = True
            container.titles += (plain,) * (written[0] in "\"'" and len(container.fields) == 1)


def _sentence_spans(prose: str, offset: int, labels: list[str]) -> list[Span]:
    spans, context = prose_spans(split_sentences(prose)), as_context(labels)
    return [replace(one, start=one.start + offset, end=one.end + offset, context=context, line=0) for one in spans]


def _unescaped(written: str) -> str:
    text = _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), written).replace("\\'", "'")
    return " ".join(text.encode(errors="replace").decode().split())


def _name(key: str) -> str:
    """``"outdoorSeating"`` and ``outdoor_seating`` both give ``outdoor seating``."""
    spaced = re.sub(r"(?<=[a-z])[A-Z](?=[a-z]{2})", lambda capital: f" {capital[0].lower()}", key.strip("\"'"))
    return _unescaped(spaced.replace("_", " "))[:100]
