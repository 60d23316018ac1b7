"""Shows what a search or a scan found: as a table or JSON, and has the flags for a page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from sbert_entail.cli.parsing import flag, together
from sbert_entail.cli.paths import OutputFile
from sbert_entail.cli.printing import print_table
from sbert_entail.core.terminal import printable
from sbert_entail.data.folders import SkippedFile, is_our_page
from sbert_entail.lint.differences import Piece, differing_words

if TYPE_CHECKING:
    from rich.text import Text

    from sbert_entail.search.results import Pair, Results, Statement

_MOST_SKIPPED = 20
_OWN_FIELDS = ("text", "context", "probability", "judge")


html_options = together(
    click.option("--html", type=OutputFile(is_our_page), metavar="FILE", help="Also write the result as a web page."),
    flag("--overwrite", "Let an output replace what is there. An earlier page is always replaced."),
)


def place(statement: Statement, unit: str) -> str:
    """Where a statement is, for a table: its id, which for a file is its line or such as ``docs/a.md:12``."""
    if unit == "id":
        return str(statement.id)
    table_id = getattr(statement, "metadata", {}).get("table_id")
    return re.sub(r" #\d+$", "", str(statement.id)) + (f" ({table_id})" if table_id else "")


def as_json(statement: Statement, unit: str) -> dict[str, Any]:
    """A statement from a file has its ``line``, ``row`` or the like, and that number as its ``id`` too."""
    fields = dict(vars(statement))
    if unit == "id":
        return fields
    where = fields.get("metadata") or {unit: statement.id}
    number = next(value for value in where.values() if isinstance(value, int))
    return where | {"id": number} | {key: fields[key] for key in _OWN_FIELDS if key in fields}


def pairs_as_json(pairs: Sequence[Pair], unit: str) -> list[dict[str, Any]]:
    return [vars(pair) | {"first": as_json(pair.first, unit), "second": as_json(pair.second, unit)} for pair in pairs]


def gaps_as_json(found: Sequence[Results[Any]], skipped: Sequence[SkippedFile] = ()) -> dict[str, Any]:
    """Whether these results are ``complete``, and what they leave out."""
    counts = {key: sum(getattr(results, key) for results in found) for key in ("more", "unjudged", "unreadable")}
    complete = not skipped and all(results.complete for results in found)
    return {"complete": complete, **counts, "skipped": list(map(vars, skipped))}


def print_pairs(pairs: Results[Pair], unit: str, results: TextIO) -> None:
    rows: list[list[object]] = []
    for pair in pairs:
        first, second = map(_highlighted, differing_words(pair.first.in_context, pair.second.in_context))
        rows += [[f"{pair.probability:.3f}", place(pair.first, unit), first], ["", place(pair.second, unit), second]]
    if rows:
        print_table([["probability", unit, "statements"], *rows], results)
    _print_gaps(pairs, results)


def print_hits(title: str, query: str, hits: Results[Any], unit: str, count: int, results: TextIO) -> None:
    """``count`` is the number of statements that were searched."""
    print(f"{title}: {printable(query)}", file=results)
    rows = [
        [f"{hit.probability:.3f}", place(hit, unit), _highlighted(differing_words(query, hit.in_context)[1])]
        for hit in hits
    ]
    if rows:
        print_table([["probability", unit, "statement"], *rows], results)
    else:
        print(f"Nothing, among {count:,} statements.", file=results)
    _print_gaps(hits, results)


def print_skipped(skipped: Sequence[SkippedFile], results: TextIO) -> None:
    results.writelines(printable(f"{one.name} was skipped: {one.reason}") + "\n" for one in skipped[:_MOST_SKIPPED])
    if more := len(skipped[_MOST_SKIPPED:]):
        print(f"{more:,} more were skipped, which --json lists.", file=results)


def _print_gaps(found: Results[Any], results: TextIO) -> None:
    from sbert_entail.lint.findings import gaps

    if found.more:
        print(f"There are {found.more:,} more. Raise --top-k to see them.", file=results)
    results.writelines(f"{line}\n" for line in gaps(found, []))


def _highlighted(pieces: list[Piece]) -> Text:
    from rich.text import Text

    return Text.assemble(*((printable(text), "bold red" if differs else "") for text, differs in pieces))
