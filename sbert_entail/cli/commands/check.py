"""``sbert-entail check``."""

from __future__ import annotations

import json
import os
import re
import shutil
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from sbert_entail.cli.findings import html_options
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.models import load_judges, load_model
from sbert_entail.cli.options import encoding_option, exclude_option, judge_model_option, model_options, probability
from sbert_entail.cli.parsing import Options, Several, command
from sbert_entail.cli.paths import INPUT, OutputFile
from sbert_entail.cli.printing import print_json
from sbert_entail.core.errors import DataError
from sbert_entail.core.files import atomic_file
from sbert_entail.core.terminal import coloured, printable, uses_colour

if TYPE_CHECKING:
    from collections.abc import Iterator

    from sbert_entail.claims.checking import Checker
    from sbert_entail.claims.report import Claim, ClaimReport, Verdict
    from sbert_entail.claims.resuming import Result
    from sbert_entail.claims.sources import NumberedSources
    from sbert_entail.data.streams import File

_STYLES = {"supported": "green", "contradicted": "bold red", "unsupported": "bold yellow", "disputed": "bold yellow"}
_LEADS = {"supported": "for", "contradicted": "against", "unsupported": "nearest"}
_INDENT = " " * len("contradicted 0.00  ")
_MOST_ON_A_PAGE = 200


def _is_results_file(path: Path) -> bool:
    from sbert_entail.claims.resuming import is_results_file

    return is_results_file(path)


@command
@click.argument("answer", type=INPUT)
@click.option("--sources", cls=Several, type=INPUT, metavar="PATH", help="Files or folders, in the order of citation.")
@click.option("--question", metavar="TEXT", help="What the answer answers.")
@click.option("--threshold", type=probability, metavar="P", help="The probability of support that a claim needs.")
@fail_option("an answer is unfaithful")
@click.option(
    "--output",
    type=OutputFile(_is_results_file),
    metavar="FILE",
    help="Save each row's result as a line of JSON. A run that was stopped goes on from this file.",
)
@html_options
@exclude_option
@encoding_option
@model_options
@judge_model_option
def check(options: Options, results: TextIO) -> None:
    """Check whether answers are faithful to their sources.

    ANSWER is a text or Markdown file, - for standard input, the answer itself in quotes, or a table of answers with
    their contexts: JSON Lines, JSON, CSV, Excel or Parquet, as Ragas, DeepEval and Haystack export them.
    """
    from sbert_entail.claims.answers import MAX_ANSWER_LENGTH, as_parts
    from sbert_entail.claims.sources import numbered_sources
    from sbert_entail.data.documents import read_documents
    from sbert_entail.data.streams import open_file

    sources, answer = None, options.answer
    if options.sources:
        sources = numbered_sources(read_documents(options.sources, encoding=options.encoding, exclude=options.exclude))
    if answer == "-" or os.path.exists(answer) or re.fullmatch(r"[\w./~-]*/\S*|.*\w\.(txt|md|jsonl?|csv|gz)", answer):
        file = open_file(answer, options.encoding)
        if file.format in ("json", "csv", "xlsx", "parquet"):
            return _check_table(file, sources, options, results)
        answer = file.text(4 * MAX_ANSWER_LENGTH, "Check it in parts.")
    elif " " not in answer and not options.question:  # One word is more likely a mistyped name of a file.
        raise FileNotFoundError(f"{answer} does not exist. Give a file, or with a short answer give its --question.")
    as_parts(answer)  # A bad answer is refused before the models load.
    if sources is None:
        raise DataError("There is nothing to check the answer against. Name files or folders with --sources.")
    if options.output:
        raise DataError("--output is for a table of answers. For one answer, use --json.")
    report = _checker(options).check(answer, sources, options.question, None)
    if options.json:
        print_json(report.to_dict(), results)
    else:
        print_report(report, results)
    if options.html:
        with atomic_file(options.html) as page:
            page.write(report.to_html())
    return apply_gate(options, found=report.verdict == "unfaithful", complete=report.complete)


def _checker(options: Options) -> Checker:
    from sbert_entail.claims.checking import Checker

    model = load_model(options)
    return Checker(model, load_judges(options, model), options.threshold)


def _check_table(file: File, sources: NumberedSources | None, options: Options, results: TextIO) -> None:
    """Each result is printed as it comes, and only a page's worth is kept, so memory does not grow with the rows."""
    from sbert_entail.claims.page import report_page
    from sbert_entail.claims.report import LABELS, VERDICTS, ClaimReport

    if options.question:
        raise DataError("--question is for one answer. In a table, give each row a field named question.")
    totals: dict[Verdict, int] = dict.fromkeys(VERDICTS, 0)
    counts, is_complete = Counter(dict.fromkeys(LABELS, 0)), True
    shown: dict[bool, dict[str, ClaimReport]] = {False: {}, True: {}}  # By whether they passed.
    for result in _results(file, sources, options):
        report = ClaimReport.from_dict(result)
        name = result["place"] if result["id"] is None else f"{result['place']}, id {result['id']}"
        if options.json:
            print("," if any(totals.values()) else '{"answers": [', json.dumps(result, default=str), file=results)
        else:
            print_report(report, results, name)
        totals[report.verdict] += 1
        counts.update(report.counts)
        is_complete &= report.complete
        if len(shown[report.passed]) < _MOST_ON_A_PAGE:
            shown[report.passed][name] = report
    if not (rows := sum(totals.values())):
        raise DataError(f"{file.name} has no rows. Give one for each answer.")
    passed = totals["faithful"] + totals["abstained"]
    if options.json:
        share = counts["supported"] / counts.total() if counts.total() else float(passed == rows)
        summary = {"passed": passed == rows, "complete": is_complete, "verdicts": totals, "counts": counts}
        summary |= {"share_supported": share, "format_version": result["format_version"]}
        print("],", json.dumps(summary).removeprefix("{"), file=results)
    else:
        verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in totals.items() if count)
        print(f"{passed:,} of {rows:,} answers passed: {verdicts}.", file=results)
    if options.html:
        with atomic_file(options.html) as page:
            page.write(report_page(dict([*shown[False].items(), *shown[True].items()][:_MOST_ON_A_PAGE]), totals))
    apply_gate(options, found=bool(totals["unfaithful"]), complete=is_complete)


def _results(file: File, sources: NumberedSources | None, options: Options) -> Iterator[Result]:
    from functools import partial

    from sbert_entail.claims import resuming
    from sbert_entail.claims.bulk import check_row
    from sbert_entail.core.progress import progress
    from sbert_entail.data.formats import read_records

    path, checker = options.output, _checker(options)
    rows, check_one = read_records(file), partial(check_row, checker, shared=sources)
    if path is None:
        results = resuming.results(rows, check_one)
    else:
        if options.overwrite:
            path.unlink(missing_ok=True)
        results = resuming.resumed_results(rows, check_one, path, [sources, checker.fingerprint()])
    with progress("Checking", None, "answers", True) as bar:
        for result in results:
            yield result
            bar.update()


def print_report(report: ClaimReport, results: TextIO, name: str = "") -> None:
    """Every claim of a single answer. For one of many, which has a name, only the claims that did not pass."""
    if name:
        print(f"{printable(name)}: {report.summary}", file=results)
    for claim in report.claims:
        if claim.checked and not (name and claim.passed):
            _print_claim(claim, results)
    for gap in report.unchecked:
        print(f"{'not checked':{len(_INDENT)}}{_wrapped(gap.name)}\n{_INDENT}{_wrapped(gap.reason)}\n", file=results)
    if not name:
        print(f"{report.summary} Risk: {report.risk:.2f}.", file=results)


def _print_claim(claim: Claim, results: TextIO) -> None:
    state, in_colour = "disputed" if claim.disputed else claim.label, uses_colour(results)
    head = f"{state:12} {claim.probability:.2f}  "
    print(coloured(head, _STYLES[state]) if in_colour else head, _wrapped(claim.text), sep="", file=results)
    notes = [_wrapped(f"not in the sources: {', '.join(claim.missing)}")] if claim.missing else []
    for evidence in claim.evidence:
        # The place is never wrapped, so that a long path can be copied or clicked.
        place = printable(f"{_LEADS[evidence.label]}: {evidence.source}, {evidence.unit} {evidence.line}:")
        notes.append(f"{place}\n{_INDENT}{_wrapped(evidence.plain, '  ')}")
    for note in notes:
        print(_INDENT, coloured(note, "dim") if in_colour else note, sep="", file=results)
    print(file=results)


def _wrapped(text: str, indent: str = "") -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns - len(_INDENT), 30)
    one_line = printable(" ".join(text.split()))
    lines = textwrap.wrap(one_line, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    return f"\n{_INDENT}".join(lines)
