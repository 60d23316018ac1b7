"""Checking many answers, each in a row with its contexts, as evaluation libraries export them."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from sbert_entail.claims.checking import Checker
from sbert_entail.claims.report import ClaimReport, Unchecked
from sbert_entail.claims.sources import NumberedSources, Sources, numbered_sources
from sbert_entail.core.errors import DataError
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.texts import is_blank
from sbert_entail.search.judges import JudgeChoice

# Our own name comes first, then those of Ragas, DeepEval and Haystack. Case, spaces and underscores do not count.
ANSWER_FIELDS = (
    "answer",
    "claims",
    "response",
    "actual_output",
    "predicted_answer",
    "predicted_answers",
    "output",
    "data",
)
CONTEXT_FIELDS = (
    *("contexts", "sources", "retrieved_contexts", "retrieval_context", "retrieved_documents"),
    *("context", "documents"),
)
QUESTION_FIELDS = ("question", "user_input", "input", "query", "questions")

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# How Python prints a list of strings, and how NumPy does, with no commas.
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})[\s,]*+)*+\]")
# DeepEval joins a row's contexts with bars. Those of a Markdown table have a space or a dash beside them.
_DEEPEVAL_BAR = re.compile(r"(?<=[^\s:-])\|(?=[^\s:-])")


def check_answers(
    rows: Iterable[object],
    sources: Sources | None = None,
    *,
    model: Encoder | str | None = None,
    judge: JudgeChoice = None,
    threshold: float | None = None,
) -> Iterator[ClaimReport]:
    """Yield a report for each row as soon as it is checked. A bad row's verdict is ``"unchecked"``.

    Args:
        rows: mappings or objects with an ``answer``, its ``contexts`` and perhaps a ``question``. The rows and test
            cases of Ragas, DeepEval and Haystack do as they are, and so does a ``DataFrame``.
        sources: added to every row's contexts.
    """
    checker, shared = Checker(model, judge, threshold), None if sources is None else numbered_sources(sources)
    records = rows.to_dict("records") if hasattr(rows, "itertuples") else rows  # type: ignore[attr-defined]
    return (check_row(checker, row, shared) for row in records)


def check_row(checker: Checker, row: object, shared: NumberedSources | None) -> ClaimReport:
    """A row may be the error that its reader met."""
    try:
        if isinstance(row, DataError):
            raise row
        fields = _fields(row)
        answer, contexts, question = (
            _first(fields, names) for names in (ANSWER_FIELDS, CONTEXT_FIELDS, QUESTION_FIELDS)
        )
        if answer is None:
            raise DataError(f"It has no answer. Give one in a field named {', '.join(ANSWER_FIELDS[:4])} or the like.")
        if contexts is None and shared is None:
            raise DataError(
                f"It has no contexts. Give them in a field named {', '.join(CONTEXT_FIELDS[:4])} or the like."
            )
        if isinstance(contexts, str) and "actualoutput" in fields:
            contexts = _DEEPEVAL_BAR.split(contexts)
        if isinstance(answer, (int, float)):  # A spreadsheet makes a number of a short answer.
            answer = str(answer)
        sources = shared if shared and contexts is None else numbered_sources(contexts, shared)
        return checker.check(answer, sources, None if question is None else str(question), show_progress_bar=False)
    except DataError as error:
        return ClaimReport([], [], risk=1.0, unchecked=[Unchecked("the row", str(error))])


def _fields(row: object) -> dict[str, Any]:
    """Haystack keeps the fields of a serialised answer one level down."""
    if isinstance(row, Mapping):
        inner = row.get("init_parameters")
        return {_key(name): value for name, value in (inner if isinstance(inner, Mapping) else row).items()}
    return {_key(name): getattr(row, name, None) for name in (*ANSWER_FIELDS, *CONTEXT_FIELDS, *QUESTION_FIELDS)}


def _key(name: object) -> str:
    return re.sub(r"[\s_]", "", str(name).lower())


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    """The first of these fields that is not empty."""
    values = (_as_list(fields.get(_key(name))) for name in names)
    return next((value for value in values if not is_blank(value) and value != []), None)


def _as_list(value: object) -> object:
    """A CSV file has a list in one cell, as JSON or as Python prints it."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, str) or not value.startswith("["):
        return value
    try:
        items = json.loads(value)
        is_list_of_texts = all(isinstance(item, str) or "content" in item for item in items)
        return items if is_list_of_texts else value
    except (ValueError, TypeError, RecursionError):
        pass
    try:
        return (
            [ast.literal_eval(text) for text in re.findall(_STRING, value)] if _PRINTED_LIST.fullmatch(value) else value
        )
    except (ValueError, SyntaxError):
        return value
