"""Shows what ``search``, ``conflicts`` and ``facts review`` found: as a table, JSON or a page."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import click

from sbert_entail.cli.parsing import Options, flag, together
from sbert_entail.cli.paths import Output
from sbert_entail.cli.printing import print_table
from sbert_entail.core.files import atomic_file
from sbert_entail.core.terminal import printable
from sbert_entail.facts.differences import Piece, differing_words

if TYPE_CHECKING:
    from rich.text import Text

    from sbert_entail.cli.sources import Source
    from sbert_entail.search.results import Hit, Pair, Statement


class Row(NamedTuple):
    """Two texts for a page, and where each of them is."""

    probability: float
    texts: tuple[str, str]
    places: tuple[str, str]

    def sides(self) -> Iterator[tuple[str, list[Piece]]]:
        return zip(self.places, differing_words(*self.texts), strict=True)


def _is_report(path: Path) -> bool:
    from sbert_entail.core.page import check_page_path

    with contextlib.suppress(FileExistsError):
        check_page_path(path, overwrite=False)
        return True
    return False


html_options = together(
    click.option("--html", type=Output(_is_report), metavar="FILE", help="Also write the result as a web page."),
    flag("--overwrite", "Let an output replace what is there. An earlier page is always replaced."),
)


def check_report_path(options: Options) -> None:
    if options.html:
        from sbert_entail.core.page import check_page_path

        check_page_path(options.html, options.overwrite)


def write_report(path: Path, title: str, source: Source, rows: list[Row], *, is_bad: bool, unjudged: int = 0) -> None:
    from sbert_entail.core.page import render_page

    page = render_page(
        "facts/report.html.jinja",
        title=title,
        source=source.name,
        statements=source.count,
        rows=rows,
        tone="bad" if is_bad else "unsure",
        unjudged=unjudged,
    )
    with atomic_file(path) as stream:
        stream.write(page)


def place(statement: Statement, unit: str) -> str:
    """Where a statement is, for a table: ``docs/a.md:12``, or else its id."""
    metadata = getattr(statement, "metadata", {})
    return f"{metadata['file']}:{metadata['line']}" if unit == "file" else str(statement.id)


def named_place(statement: Statement, unit: str) -> str:
    return place(statement, unit) if unit == "file" else f"{unit} {statement.id}"


def as_json(statement: Statement, unit: str) -> dict[str, Any]:
    """A statement from a file has its id under the name of what that counts too. A sentence's id is its line."""
    fields = dict(vars(statement))
    if unit == "id":
        return fields
    common = {key: value for key, value in fields.items() if key in ("id", "text", "probability")}
    if unit == "file":
        return fields["metadata"] | common | {"id": fields["metadata"]["line"]}
    return {unit: statement.id} | common


def pairs_as_json(pairs: Sequence[Pair], unit: str) -> list[dict[str, Any]]:
    return [
        {"first": as_json(pair.first, unit), "second": as_json(pair.second, unit), "probability": pair.probability}
        for pair in pairs
    ]


def print_pairs(pairs: Sequence[Pair], unit: str, results: TextIO) -> None:
    rows: list[list[object]] = [["probability", unit, "statements"]]
    for pair in pairs:
        first, second = map(_highlighted, differing_words(pair.first.text, pair.second.text))
        rows += [[f"{pair.probability:.3f}", place(pair.first, unit), first], ["", place(pair.second, unit), second]]
    print_table(rows, results)


def print_hits(title: str, query: str, hits: Sequence[Hit], unit: str, count: int, results: TextIO) -> None:
    """``count`` is the number of statements that were searched."""
    print(f"{title}: {printable(query)}", file=results)
    rows = [
        [f"{hit.probability:.3f}", place(hit, unit), _highlighted(differing_words(query, hit.text)[1])] for hit in hits
    ]
    if rows:
        print_table([["probability", unit, "statement"], *rows], results)
    else:
        print(f"Nothing, among {count:,} statements.", file=results)


def _highlighted(pieces: list[Piece]) -> Text:
    from rich.text import Text

    return Text.assemble(*((printable(text), "bold red" if differs else "") for text, differs in pieces))
