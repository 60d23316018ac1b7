"""``sbert-entail check``."""

from __future__ import annotations

import shutil
import textwrap
from typing import TYPE_CHECKING, TextIO

import click

from sbert_entail.cli.findings import check_report_path, html_options
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.models import load_model
from sbert_entail.cli.options import (
    encoding_option,
    judge_model_option,
    model_options,
    probability,
)
from sbert_entail.cli.parsing import Options, Several, command
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json
from sbert_entail.core.files import atomic_file
from sbert_entail.core.terminal import coloured, printable, uses_colour

if TYPE_CHECKING:
    from sbert_entail.claims.report import Claim, ClaimReport

_STYLES = {"supported": "green", "contradicted": "bold red", "unsupported": "bold yellow", "disputed": "bold yellow"}
_LEADS = {"supported": "for", "contradicted": "against", "unsupported": "nearest"}
_INDENT = " " * len("contradicted 0.00  ")


@command
@click.argument("answer", type=INPUT)
@click.option("--sources", cls=Several, type=INPUT, metavar="PATH", help="Files, or folders of text files.")
@click.option("--threshold", type=probability, metavar="P", help="The probability of support that a claim needs.")
@fail_option("a claim is not supported, or is disputed")
@html_options
@encoding_option
@model_options
@judge_model_option
def check(options: Options, results: TextIO) -> None:
    """Check an answer's claims against its sources.

    ANSWER is a text or Markdown file, - for standard input, the answer itself in quotes, or a JSON Lines file of
    answers with their contexts.
    """
    from tqdm import tqdm

    from sbert_entail.claims.answer_files import read_answers
    from sbert_entail.claims.checking import check_claims
    from sbert_entail.claims.report import joined, reports_as_html
    from sbert_entail.runtime.judge import Judge

    check_report_path(options)
    answers = read_answers(options.answer, list(options.sources), encoding=options.encoding)
    in_bulk = bool(answers[0].place)
    model, judge = load_model(options), Judge(options.judge_model, device=options.device)
    reports = [
        check_claims(answer.claims, answer.sources, model=model, judge=judge, threshold=options.threshold)
        for answer in tqdm(answers, desc="Checking", unit=" answers", disable=not in_bulk)
    ]
    total = joined(reports)
    named = {answer.name: report for answer, report in zip(answers, reports, strict=True)}
    if options.json and in_bulk:
        each = [{"place": answer.place, "id": answer.id} | named[answer.name].to_dict() for answer in answers]
        totals = {key: value for key, value in total.to_dict().items() if key not in ("claims", "skipped")}
        print_json(totals | {"answers": each}, results)
    elif options.json:
        print_json(reports[0].to_dict(), results)
    else:
        print_reports(named, total, results)
    if options.html:
        with atomic_file(options.html) as page:
            page.write(reports_as_html(named))
    apply_gate(options, found=not total.passed, complete=True)


def print_reports(reports: dict[str, ClaimReport], total: ClaimReport, results: TextIO) -> None:
    """Every claim of a single answer. Of many answers, a line for each, and the claims that did not pass."""
    in_colour = uses_colour(results)
    for name, report in reports.items():
        if name:
            print(f"{printable(name)}: {_summary(report)}", file=results)
        for claim in report.claims:
            if claim.checked and not (name and claim.passed):
                _print_claim(claim, in_colour, results)
    print(f"In all: {_summary(total)}" if len(reports) > 1 else _summary(total), file=results)


def _print_claim(claim: Claim, in_colour: bool, results: TextIO) -> None:
    verdict = "disputed" if claim.disputed else claim.label
    head = f"{verdict:12} {claim.probability:.2f}  "
    print(coloured(head, _STYLES[verdict]) if in_colour else head, _wrapped(claim.text), sep="", file=results)
    for evidence in claim.evidence:
        # The place is never wrapped, so that a long path can be copied or clicked.
        place = printable(f"{_LEADS[evidence.label]}: {evidence.source}, line {evidence.line}:")
        quoted = f"{place}\n{_INDENT}{_wrapped(evidence.text, '  ')}"
        print(_INDENT, coloured(quoted, "dim") if in_colour else quoted, sep="", file=results)
    print(file=results)


def _wrapped(text: str, indent: str = "") -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns - len(_INDENT), 30)
    one_line = printable(" ".join(text.split()))
    lines = textwrap.wrap(one_line, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    return f"\n{_INDENT}".join(lines)


def _summary(report: ClaimReport) -> str:
    others: dict[str, int] = {label: report.counts[label] for label in report.counts}
    others["disputed"] = sum(claim.disputed for claim in report.claims)
    supported, checked = others.pop("supported"), sum(report.counts.values())
    parts = [
        f"{supported:,} of {checked:,} claims supported ({report.share_supported:.0%})" if checked else "No claims"
    ]
    parts += [f"{count:,} {label}" for label, count in others.items() if count]
    skipped = f" Skipped as claiming nothing: {len(report.skipped):,}." if report.skipped else ""
    return f"{', '.join(parts)}.{skipped}"
