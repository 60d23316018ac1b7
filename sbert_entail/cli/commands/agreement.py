"""``sbert-entail agreement``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

import click

from sbert_entail.annotation import agreement_report, load_judgements
from sbert_entail.cli.findings import html_options
from sbert_entail.cli.options import count_option, data_options, labels_option
from sbert_entail.cli.parsing import Options, command
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json, print_section
from sbert_entail.core.files import atomic_file
from sbert_entail.core.terminal import number, percent, printable
from sbert_entail.data.sources import data_files

_MOST_ANNOTATORS = 20


@command
@click.argument("files", nargs=-1, required=True, type=INPUT, metavar="FILE...")
@click.option("--gold", type=INPUT, metavar="FILE", help="The original data set, to compare the majority with.")
@count_option("--disputed", "Pairs to show.", default=5)
@html_options
@data_options
@labels_option
def agreement(options: Options, results: TextIO) -> None:
    """Report how far annotators agree, and on what they do not.

    A FILE holds judgements or a table of phenomena, or is a folder of such files.
    """
    sources = [
        one for name in options.files for one in (not options.split and data_files(Path(name).expanduser())) or [name]
    ]
    keys = ("split", "columns", "labels", "format", "gold", "encoding", "separator")
    reading = {key: getattr(options, key) for key in keys}
    report = agreement_report(load_judgements(*sources, **reading), disputed=options.disputed)
    if options.html:
        from sbert_entail.core.page import render_page

        with atomic_file(options.html) as stream:
            names = ", ".join(Path(name).name for name in options.files)
            stream.write(render_page("annotation/page.html.jinja", sources=names, **report))
    if options.json:
        print_json(report, results)
    else:
        _print_figures(report, results)
        _print_phenomena(report, results)
        _print_pairs(report, results)


def _print_figures(report: Mapping[str, Any], results: TextIO) -> None:
    cohen = f", mean Cohen {report['cohen_kappa']:.3f}" if report["cohen_kappa"] is not None else ""
    print(
        f"Pairwise agreement {percent(report['agreement'])}, in {report['judgements']:,} judgements of "
        f"{report['pairs']:,} pairs\nKappa: Fleiss {number(report['fleiss_kappa'], 3)}, free-marginal over "
        f"{len(report['labels'])} labels {number(report['free_marginal_kappa'], 3)}{cohen}",
        file=results,
    )
    rows = [
        [label, row["votes"], percent(row["seconded"]), row["pairs"], percent(row["agreement"])]
        for label, row in report["by_label"].items()
    ]
    print_section(["label", "votes", "seconded", "majority in", "agreement there"], rows, results)
    people = sorted(report["by_annotator"].items(), key=lambda person: person[1]["agreement"])
    rows = [[name, *_cells(row)] for name, row in people[:_MOST_ANNOTATORS]]
    title = "annotator" + f" ({len(rows)} of {len(people)})" * (len(rows) < len(people))
    print_section([title, "pairs", "agreement", "feasibility"], rows, results)


def _print_phenomena(report: Mapping[str, Any], results: TextIO) -> None:
    rows = [
        [name + " (by rule)" * (row["source"] == "rule"), *_cells(row["with"]), *_cells(row["without"])]
        for name, row in report["by_phenomenon"].items()
    ]
    print_section(
        ["phenomenon", "with", "agreement", "feasibility", "without", "agreement", "feasibility"], rows, results
    )
    rows = [[name, *_cells(row)] for name, row in report["by_direction"].items()]
    print_section(["direction", "pairs", "agreement", "feasibility"], rows, results)
    rows = [
        [name, row["sentences"], percent(row["accuracy"]), row["found"], row["missed"], row["extra"]]
        for name, row in report["rules"].items()
    ]
    print_section(["rule", "sentences", "accuracy", "found", "missed", "extra"], rows, results)
    for outcome, fit in report["effects"].items():
        unit = 100 if outcome == "agreement" else 1
        rows = [
            [name, *(f"{unit * term[key]:+.2f}" for key in ("effect", "low", "high")), number(term["p"], 4)]
            for name, term in fit["terms"].items()
        ]
        print_section([f"effect on {outcome}", "points", "95% from", "to", "p"], rows, results)


def _print_pairs(report: Mapping[str, Any], results: TextIO) -> None:
    if gold := report["gold"]:
        differ = f"{len(gold['pairs']):,} of {gold['compared']:,} pairs ({percent(gold['differ'])})"
        print(f"\nThe majority differs from the gold label in {differ}. --json and --html list them.", file=results)
    if both := report["both_ways"]:
        uneven = sum(not pair["equal"] for pair in both)
        print(
            f"\nOf {len(both):,} pairs judged both ways, {uneven:,} are harder in one. --json and --html list them.",
            file=results,
        )
    if report["disputed"]:
        print("\nThe most disputed:", file=results)
    for pair in report["disputed"]:
        votes = ", ".join(f"{count} {label}" for label, count in pair["votes"].items())
        lines = [pair["premise"], f"-> {pair['hypothesis']}", f"   {votes}"]
        lines += [f"   {one['label']}: {one['justification']}" for one in pair["justifications"]]
        print("", *map(printable, lines), sep="\n", file=results)
    if more := report["more_disputed"]:
        print(f"\n{more:,} more are disputed. Raise --disputed to see them.", file=results)


def _cells(row: Mapping[str, Any]) -> list[object]:
    return [row["pairs"], percent(row["agreement"]), number(row["feasibility"])]
