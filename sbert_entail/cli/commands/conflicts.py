"""``sbert-entail conflicts``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from sbert_entail.cli import findings
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.options import count_option
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.paths import INPUT, OUTPUT, Output, OutputFile
from sbert_entail.cli.printing import print_json
from sbert_entail.cli.sources import Source, open_source, source_options, statements_of
from sbert_entail.lint import changes, code_hosts
from sbert_entail.lint.baseline import Baseline, is_baseline
from sbert_entail.lint.findings import Places, gaps, patterns_for

if TYPE_CHECKING:
    from sbert_entail.search.results import Pair, Results

_NOT_FOR_AN_INDEX = ("within", "budget", "since")
_ONLY_FOR_FILES = ("since", "baseline", "sarif", "github")


@command
@click.argument("sources", nargs=-1, required=True, type=INPUT, metavar="SOURCE...")
@flag("--duplicates", "Find those that entail each other instead.")
@click.option("--within", metavar="KEY", help="Pair only facts with the same value of this key, such as user.")
@count_option("--budget", "The most pairs that the judge reads.")
@fail_option("anything is found")
@click.option("--since", metavar="COMMIT", help="Check only what is new since this Git commit, against everything.")
@click.option("--baseline", type=Output(is_baseline), metavar="FILE", help="Leave out the findings that it accepts.")
@flag("--update-baseline", "Accept every finding, by writing it to the baseline.")
@flag("--github", "Print annotations for GitHub Actions, in place of the table.")
@click.option(
    "--sarif", type=OutputFile(code_hosts.is_our_sarif), metavar="FILE", help="Also write the result as SARIF."
)
@findings.html_options
@click.option("--cache-dir", type=OUTPUT, metavar="FOLDER", help="Where the models' answers about files are kept.")
@flag("--no-cache", "Neither read nor write the cache.")
@source_options(top_k=20)
def conflicts(options: Options, results: TextIO) -> None:
    """Find the statements that contradict each other.

    A SOURCE is a file with a statement on each line, a table, or - for standard input; a document or a folder, which
    is split into sentences; a fact store; or a saved index.
    """
    from sbert_entail.lint.page import write_page
    from sbert_entail.search.cache import Cache

    _check_flags(options)
    rule, commit = "duplicate" if options.duplicates else "conflict", options.since and changes.commit_of(options.since)
    # What comes through a pipe may be meant to leave nothing on the disk.
    is_piped = any(name == "-" or Path(name).is_fifo() for name in options.sources)
    cache = None if options.no_cache or is_piped else Cache(options.cache_dir)
    own_files = [options.baseline, options.sarif, cache.path if cache else None]
    options.exclude = (*options.exclude, *patterns_for(filter(None, own_files), options.sources))

    with open_source(list(options.sources), options, cache=cache) as source:
        pairs, counts = _scan(source, options, commit)
    places = Places(source.origins)
    if options.baseline:
        baseline = Baseline(options.baseline, source.origins.values())
        if options.update_baseline:
            baseline.update(map(places.finding, pairs))
        new = [pair for pair in pairs if not baseline.accepts(places.finding(pair))]
        counts["accepted"], pairs[:] = len(pairs) - len(new), new

    every, notes = pairs.converted(places.finding), _notes(counts)
    not_checked = list(gaps(every, source.skipped))
    pairs.cut(options.top_k)
    if options.sarif:
        code_hosts.write_sarif(options.sarif, rule, every, not_checked, fails=options.fail)
    if options.html:
        shown, title = pairs.converted(places.finding), f"{rule.capitalize()}s"
        is_bad = not options.duplicates
        write_page(options.html, title, source.name, source.count, shown, source.skipped, is_bad=is_bad, notes=notes)
    if options.json:
        found = {"statements": source.count, f"{rule}s": findings.pairs_as_json(pairs, source.unit)}
        print_json(found | counts | findings.gaps_as_json([pairs], source.skipped), results)
    elif options.github:
        lines = code_hosts.github_annotations(rule, every, not_checked, fails=options.fail)
        print(*lines, f"Found {len(every):,}, among {source.count:,} statements.", *notes, sep="\n", file=results)
    else:
        if not every:
            print(f"No {'new ' * bool(counts)}{rule}s, among {source.count:,} statements.", file=results)
        findings.print_pairs(pairs, source.unit, results)
        results.writelines(f"{note}\n" for note in notes)
        findings.print_skipped(source.skipped, results)
    apply_gate(options, found=bool(every or every.more), complete=not not_checked)


def _check_flags(options: Options) -> None:
    """Before the scan, so that a mistake costs no time."""
    if options.github and options.json:
        raise click.UsageError("Give --github or --json, not both.")
    if options.update_baseline and not options.baseline:
        raise click.UsageError("--update-baseline needs --baseline FILE.")
    if options.threshold == 0 and any(getattr(options, name) for name in ("baseline", "sarif", "github")):
        raise click.UsageError("--threshold 0 finds every pair. Give more with --baseline, --sarif and --github.")
    if options.baseline and not (options.baseline.exists() or options.update_baseline):
        raise FileNotFoundError(f"{options.baseline} does not exist. Create it with --update-baseline.")
    if options.baseline:
        Baseline(options.baseline, [])


def _scan(source: Source, options: Options, commit: str | None) -> tuple[Results[Pair], dict[str, int]]:
    """The pairs, and with --since how many statements have changed."""
    is_of_files = bool(source.origins) or not source.count
    for name in _NOT_FOR_AN_INDEX * source.is_index + _ONLY_FOR_FILES * (not is_of_files):
        if getattr(options, name):
            raise ValueError(
                f"--{name} does not apply to {'an index' if source.is_index else 'a fact store'}. Leave it out."
            )
    arguments = source.arguments | {name: value for name in ("within", "budget") if (value := getattr(options, name))}
    if options.baseline or options.sarif or options.github:  # These need every finding.
        arguments["top_k"] = None
    scan = getattr(source.statements, "duplicates" if options.duplicates else "conflicts")
    if not commit:
        return scan(**arguments), {}
    changed = changes.changed_since(commit, source.origins, lambda file: statements_of([file], options))
    pairs = scan(**arguments, involving=changed)
    return changes.at_changed_places(pairs, set(changed), source.statements), {"changed": len(changed)}


def _notes(counts: dict[str, int]) -> list[str]:
    notes = {"changed": "Changed, and so checked against all the others", "accepted": "Accepted by the baseline"}
    return [f"{notes[name]}: {count:,}." for name, count in counts.items()]
