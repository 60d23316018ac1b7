"""``sbert-entail search``."""

from __future__ import annotations

import itertools
import os
from typing import TextIO

import click

from sbert_entail.cli import findings
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.parsing import Options, command
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json
from sbert_entail.cli.sources import open_source, source_options
from sbert_entail.core.texts import clean_text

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
@source_options(top_k=10, default_threshold="none, or 0.5 with --fail")
def search(options: Options, results: TextIO) -> None:
    """Find what contradicts a query, entails it or follows from it.

    A SOURCE is a file with a statement on each line, a table, or - for standard input; a document or a folder, which
    is split into sentences; a fact store; or a saved index. A QUERY is a statement, in quotes.
    """
    findings.check_report_path(options)
    more_paths = list(itertools.takewhile(os.path.exists, options.queries[:-1]))
    texts = enumerate(options.queries[len(more_paths) :], 1)
    queries = [clean_text(text, "text", f"Query {number}", "query") for number, text in texts]
    with open_source([options.source, *more_paths], options, default_threshold=None) as source:
        hit_lists = getattr(source.statements, options.relation)(queries, **source.arguments)
    found, title, unit = list(zip(queries, hit_lists, strict=True)), _TITLES[options.relation], source.unit
    if options.html:
        rows = [
            findings.Row(hit.probability, (query, hit.text), ("the query", findings.named_place(hit, unit)))
            for query, hits in found
            for hit in hits
        ]
        is_bad = options.relation == "contradicting"
        findings.write_report(options.html, f"{title} the query", source, rows, is_bad=is_bad)
    if options.json:
        answers = [{"query": query, "hits": [findings.as_json(hit, unit) for hit in hits]} for query, hits in found]
        print_json({"relation": options.relation, "statements": source.count, "results": answers}, results)
    else:
        for number, (query, hits) in enumerate(found):
            findings.print_hits("\n" * bool(number) + title, query, hits, unit, source.count, results)
    apply_gate(options, found=any(hit_lists), complete=True)
