"""Claims against real sources. A long source is cut to one wide passage, as a check of an answer would read it."""

from __future__ import annotations

import json
import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL, NOT_ENTAILMENT
from sbert_entail.core.texts import in_context
from sbert_entail.data.sentences import split_sentences
from sbert_entail.training.replay import Pair
from shipped.pairs.public import read_rows

_WIDTHS = (650, 1100)
_LONGEST_SPAN, _LONGEST_FIELDS, _LONGEST_CONTEXT = 500, 160, 120
_LABEL_OF_FAULT = {"Evident Conflict": CONTRADICTION, "Evident Baseless Info": NEUTRAL}
_WORDS_FOR = {"True": "yes", "False": "no", "None": "unknown"}
_PRONOUN = re.compile(r"(He|She|It|They|His|Her|Its|Their|This|These)\b")
_CITATION = re.compile(r" ?\[\d+(?:, ?\d+)*\]")
# A word that the passage already holds counts for this much in the choice of the next span.
_REPEATED = 0.3


def ragtruth(data: Path, generator: random.Random, *, supported: bool, split: str = "train") -> Iterator[Pair]:
    """The sentences of generated answers that people marked, or those that they did not, in a random order."""
    claims = [
        (row, *claim)
        for row in read_rows(data, f"answers/ragtruth_{split}")
        if supported or row["spans"]
        for claim in _claims(row)
        if (claim[-1] == ENTAILMENT) == supported
    ]
    for row, claim, context, label in generator.sample(claims, len(claims)):
        spans = [span for source in row["contexts"] for span in _spans(source)]
        passage = wide_passage(spans, claim, generator.randint(*_WIDTHS))
        if supported and _stems(claim) <= _stems(passage) and generator.random() < 0.5:
            continue  # A copied sentence teaches little.
        context = " > ".join(filter(None, [row["question"] if generator.random() < 0.6 else "", context]))
        yield Pair(passage, in_context(claim, context[-_LONGEST_CONTEXT:]), label)


def expertqa(data: Path, generator: random.Random) -> Iterator[Pair]:
    rows = read_rows(data, "answers/expertqa")
    for row in generator.sample(rows, len(rows)):
        claim = _CITATION.sub("", row["answer"])
        spans = [span for source in row["contexts"] for span in _spans(source)]
        label = ENTAILMENT if row["faithful"] else NOT_ENTAILMENT
        yield Pair(wide_passage(spans, claim, generator.randint(*_WIDTHS)), claim, label)


def short_documents(data: Path, name: str, longest: int, generator: random.Random) -> list[Pair]:
    """The pairs of one file whose premise has at most ``longest`` characters. An infobox's lines become fields."""
    rows = [row for row in read_rows(data, name) if len(row["premise"]) <= longest]
    generator.shuffle(rows)
    return [Pair(row["premise"].replace("\n", "; "), row["hypothesis"], row["label"]) for row in rows]


def wide_passage(spans: Sequence[str], claim: str, width: int) -> str:
    """The spans that between them hold most of the claim's rare words, in their order, up to ``width`` characters."""
    spans, wanted = list(dict.fromkeys(spans)), _stems(claim)
    shared = {number: _stems(span) & wanted for number, span in enumerate(spans)}
    counts = Counter(stem for stems in shared.values() for stem in stems)
    worth = {stem: math.log(1 + len(spans) / count) for stem, count in counts.items()}
    chosen = []
    while fitting := [number for number in shared if len(spans[number]) <= width]:
        best = max(fitting, key=lambda number: math.fsum(worth[stem] for stem in shared[number]))
        worth |= {stem: worth[stem] * _REPEATED for stem in shared.pop(best)}
        chosen.append(best)
        width -= len(spans[best]) + 1
    return " ".join(spans[number] for number in sorted(chosen))


def _claims(row: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each sentence of an answer, with the text that it leans on and its label."""
    lead_in = previous = ""
    for sentence in split_sentences(row["answer"], markdown=True):
        claim = _CITATION.sub("", sentence.plain)
        faults = {
            span["type"] for span in row["spans"] if span["start"] < sentence.end and span["end"] > sentence.start
        }
        label = _LABEL_OF_FAULT.get(min(faults), NOT_ENTAILMENT) if len(faults) == 1 else NOT_ENTAILMENT
        context = previous if _PRONOUN.match(claim) else lead_in if sentence.kind == "list item" else ""
        if 12 <= len(claim) <= _LONGEST_SPAN:
            yield claim, context[:_LONGEST_CONTEXT], label if faults else ENTAILMENT
        previous = claim
        if sentence.kind != "list item":
            lead_in = claim if claim.endswith(":") else ""


@cache
def _spans(source: str) -> list[str]:
    if source.startswith('{"'):
        return list(_record_spans(json.loads(source), ""))
    return [sentence.plain[:_LONGEST_SPAN] for sentence in split_sentences(source)]


def _record_spans(record: dict[str, Any], name: str) -> Iterator[str]:
    """Runs of ``key: value`` fields under the record's name. A long value is prose, and gives its sentences."""
    runs: list[list[str]] = [[]]
    inner: list[str] = []
    for written, value in record.items():
        key = re.sub(r"(?<=[a-z])[A-Z](?=[a-z]{2})|_", lambda mark: " " + mark[0].lower().strip("_"), written)
        if isinstance(value, dict | list):
            inner += [
                span for one in (value if isinstance(value, list) else [value]) for span in _record_spans(one, key)
            ]
        elif len(str(value)) > _LONGEST_FIELDS and key != "categories":
            inner += _spans(value)
        else:
            if sum(map(len, runs[-1])) > _LONGEST_FIELDS:
                runs.append([])
            runs[-1].append(f"{key}: {_WORDS_FOR.get(str(value), value)}")
    yield from (f"{name}: " * bool(name) + "; ".join(run) for run in runs if run)
    yield from inner


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w+", text.lower().replace("-", ""))}
