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
@source_options(top_k=20, default_threshold="0.5")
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
            raise ValueError("--within and --budget do not apply to an index. Leave them out.")
        pairs = getattr(source.statements, kind)(**source.arguments, **of_a_store)
    unit, gaps = source.unit, findings.gaps_as_json([pairs], source.skipped)
    if options.html:
        from sbert_entail.lint.findings import Places
        from sbert_entail.lint.page import write_page

        shown, is_bad = pairs.converted(Places(source.origins).finding), not options.duplicates
        write_page(options.html, kind.capitalize(), source.name, source.count, shown, source.skipped, is_bad=is_bad)
    if options.json:
        print_json({"statements": source.count, kind: findings.pairs_as_json(pairs, unit)} | gaps, results)
    else:
        if not pairs:
            print(f"No {kind}, among {source.count:,} statements.", file=results)
        findings.print_pairs(pairs, unit, results)
        findings.print_skipped(source.skipped, results)
    apply_gate(options, found=bool(pairs), complete=gaps["complete"])
