"""``sbert-entail search``."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

import click

from sbert_entail.cli import findings
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.parsing import Options, command
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json
from sbert_entail.cli.sources import Source, open_source, source_options
from sbert_entail.core.texts import clean_text

if TYPE_CHECKING:
    from sbert_entail.search.results import Hit, Results

_TITLES = {"contradicting": "What contradicts", "entailing": "What entails", "entailed_by": "What follows from"}


@command
@click.argument("source", type=INPUT)
@click.argument("queries", nargs=-1, required=True, type=INPUT, metavar="[SOURCE...] QUERY...")
@click.option(
    "--relation",
    type=click.Choice([*_TITLES, "entailed-by"]),
    callback=lambda context, option, name: name.replace("-", "_"),
    default="contradicting",
    metavar="NAME",
    help="contradicting (the default); entailing, if the query follows from them; or entailed_by.",
)
@fail_option("anything is found")
@findings.html_options
@source_options(top_k=10)
def search(options: Options, results: TextIO) -> None:
    """Find what contradicts a query, entails it or follows from it.

    A SOURCE is a file with a statement on each line, a table, or - for standard input; a document or a folder, which
    is split into sentences; a fact store; or a saved index. A QUERY is a statement, in quotes.
    """
    paths, queries = _paths_and_queries(options.queries)
    with open_source([options.source, *paths], options) as source:
        hit_lists = getattr(source.statements, options.relation)(queries, **source.arguments)
    found, title, unit = list(zip(queries, hit_lists, strict=True)), _TITLES[options.relation], source.unit
    gaps = findings.gaps_as_json(hit_lists, source.skipped)
    if options.html:
        _write_page(options, source, found)
    if options.json:
        answers = [
            {"query": query, "hits": [findings.as_json(hit, unit) for hit in hits], "more": hits.more}
            for query, hits in found
        ]
        print_json({"relation": options.relation, "statements": source.count, "results": answers} | gaps, results)
    else:
        for number, (query, hits) in enumerate(found):
            findings.print_hits("\n" * bool(number) + title, query, hits, unit, source.count, results)
        findings.print_skipped(source.skipped, results)
    apply_gate(options, found=any(hit_lists), complete=gaps["complete"])


def _write_page(options: Options, source: Source, found: list[tuple[str, Results[Hit]]]) -> None:
    from sbert_entail.lint.findings import Finding, Places, Side
    from sbert_entail.lint.page import write_page
    from sbert_entail.search.results import Results

    places, shown = Places(source.origins), Results[Finding]()
    for query, hits in found:
        shown += [Finding(Side(query, "the query"), places.side(hit), hit.probability, hit.judge) for hit in hits]
        shown.more += hits.more
        shown.unreadable += hits.unreadable
    title, is_bad = f"{_TITLES[options.relation]} the query", options.relation == "contradicting"
    write_page(options.html, title, source.name, source.count, shown, source.skipped, is_bad=is_bad)


def _paths_and_queries(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """More sources may come before the queries. A single word is one, so that a mistyped name is an error."""
    paths = list(itertools.takewhile(lambda word: os.path.exists(word) or len(word.split()) == 1, words[:-1]))
    queries = words[len(paths) :]
    if files := [text for text in queries if os.path.exists(text)]:
        raise ValueError(f"{files[0]} is a path, not a query. Give the sources first, and then a statement in quotes.")
    return paths, [clean_text(text, "text", f"Query {number}", "query") for number, text in enumerate(queries, 1)]
