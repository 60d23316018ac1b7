"""``sbert-entail conflicts``."""

from __future__ import annotations

from typing import TextIO

import click

from sbert_entail.cli import findings
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.options import (
    count_option,
)
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json
from sbert_entail.cli.sources import open_source, source_options


@command
@click.argument("sources", nargs=-1, required=True, type=INPUT, metavar="SOURCE...")
@flag("--duplicates", "Find those that entail each other instead.")
@click.option("--within", metavar="KEY", help="Pair only facts with the same value of this key, such as user.")
@count_option("--budget", "The most pairs that the judge reads.")
@fail_option("anything is found")
@findings.html_options
@source_options(top_k=20, default_threshold="0.5, or none for an index")
def conflicts(options: Options, results: TextIO) -> None:
    """Find the statements that contradict each other.

    A SOURCE is a file with a statement on each line, a table, or - for standard input; a document or a folder, which
    is split into sentences; a fact store; or a saved index.
    """
    findings.check_report_path(options)
    of_a_store = {name: value for name in ("within", "budget") if (value := getattr(options, name))}
    kind = "duplicates" if options.duplicates else "conflicts"
    with open_source(list(options.sources), options, default_threshold=0.5) as source:
        if of_a_store and source.is_index:
            raise ValueError("An index has no metadata and no judge. Leave out --within and --budget.")
        pairs = getattr(source.statements, kind)(**source.arguments, **of_a_store)
    unjudged, unit = getattr(pairs, "unjudged", 0), source.unit
    if options.html:
        rows = [
            findings.Row(
                pair.probability,
                (pair.first.text, pair.second.text),
                (findings.named_place(pair.first, unit), findings.named_place(pair.second, unit)),
            )
            for pair in pairs
        ]
        findings.write_report(
            options.html, kind.capitalize(), source, rows, is_bad=not options.duplicates, unjudged=unjudged
        )
    if options.json:
        found = {"statements": source.count, kind: findings.pairs_as_json(pairs, unit)}
        print_json(found | ({"unjudged": unjudged} if unjudged else {}), results)
    elif pairs:
        findings.print_pairs(pairs, unit, results)
    else:
        print(f"No {kind}, among {source.count:,} statements.", file=results)
    apply_gate(options, found=bool(pairs), complete=not unjudged)
