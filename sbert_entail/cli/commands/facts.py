"""``sbert-entail facts``."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TextIO

import click

from sbert_entail.cli import findings
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.options import (
    count_option,
    json_or_text,
    judge_model_option,
    judge_options,
    key_and_value,
    model_options,
    namespace_option,
    threshold_option,
    where_option,
)
from sbert_entail.cli.parsing import Command, Decorator, Options, flag
from sbert_entail.cli.paths import INPUT, OUTPUT
from sbert_entail.cli.printing import print_json, print_table
from sbert_entail.cli.sources import open_fact_store
from sbert_entail.core.terminal import printable
from sbert_entail.data.statements import read_sources

if TYPE_CHECKING:
    from sbert_entail.facts.results import Fact
    from sbert_entail.facts.store import FactStore
    from sbert_entail.search.results import Id


@click.group()
@flag("--json", "Print the result as JSON.")
@click.pass_context
def facts(context: click.Context, json: bool) -> None:
    """Keep facts in a store: a SQLite file, or a postgresql:// URL."""
    context.default_map = {context.invoked_subcommand or "": {"json": json}}


def _action(name: str, *, creates: bool = False) -> Decorator:
    """Make a subcommand of a function of ``(store, options, results)``. Its first argument is the store."""

    def decorate(function: Callable[[FactStore, Options, TextIO], None]) -> click.Command:
        @functools.wraps(function)
        def run(options: Options, results: TextIO) -> None:
            with open_fact_store(options.store, options, create=creates) as store:
                function(store, options, results)

        return facts.command(name, cls=Command)(click.argument("store", type=INPUT)(namespace_option(run)))

    return decorate


_metadata_option = click.option(
    "--metadata",
    type=key_and_value,
    multiple=True,
    callback=lambda context, option, pairs: {key: json_or_text(value) for key, value in pairs} or None,
    metavar="KEY=VALUE",
    help="For every text. Repeat it for more.",
)


@_action("remember", creates=True)
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@_metadata_option
@judge_model_option
@model_options
def _remember(store: FactStore, options: Options, results: TextIO) -> None:
    """Store each text unless it is known, and retire the facts that it outdates."""
    outcomes = []
    for text in options.texts:
        outcome = store.remember(text, options.metadata)
        outcomes.append(dataclasses.asdict(outcome))
        if not options.json:
            print(printable(f"{outcome.action:<9} {outcome.fact.id}: {outcome.fact.text}"), file=results)
            for one in outcome.related:
                fate = "retired" if one.id in outcome.retired else "kept"
                line = f"  {fate:<7} {one.id}: {one.text}  ({one.relation}, {one.probability:.2f})"
                print(printable(line), file=results)
            if outcome.message:
                print(f"  {outcome.message}", file=results)
    if options.json:
        print_json({"outcomes": outcomes}, results)


@_action("search")
@click.argument("query")
@count_option("--top-k", "The most results.", default=10)
@where_option
@model_options
def _search(store: FactStore, options: Options, results: TextIO) -> None:
    """Print the facts that are about a topic or a question, the nearest first."""
    found = store.search(options.query, options.top_k, options.where)
    _print_facts(found, options, results, more=found.more)


@_action("history")
@click.argument("id")
def _history(store: FactStore, options: Options, results: TextIO) -> None:
    """Print a fact with those that it replaced or was replaced by, oldest first."""
    _print_facts(store.history(*_ids(store, [options.id])), options, results)


@_action("restore")
@click.argument("id")
@model_options
def _restore(store: FactStore, options: Options, results: TextIO) -> None:
    """Make a retired fact current again, and print its id."""
    _print_ids([store.restore(*_ids(store, [options.id])).id], options, results)


@_action("clear")
@flag("--yes", "Confirm it.")
def _clear(store: FactStore, options: Options, results: TextIO) -> None:
    """Delete every fact of one namespace for good, retired ones too, and print their ids."""
    ids = [fact.id for fact in store.facts(retired=True)]
    if not options.yes:
        raise click.UsageError(f"This would delete {len(ids):,} facts for good. Add --yes to do so.")
    store.clear()
    _print_ids(ids, options, results)


@_action("add", creates=True)
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--file", type=INPUT, help="Also add the statements of this file or table, or of - for standard input.")
@click.option("--id", multiple=True, metavar="ID", help="One for each text. An id that exists is updated.")
@_metadata_option
@click.option("--replaces", multiple=True, metavar="ID", help="A fact that the one text retires.")
@model_options
def _add(store: FactStore, options: Options, results: TextIO) -> None:
    """Store facts, and print their ids."""
    texts = [*options.texts, *(_texts_in(options.file) if options.file else ())]
    if not (texts or options.file):
        raise ValueError("There is nothing to add. Give a fact in quotes, or --file.")
    if options.replaces and len(texts) != 1:
        raise ValueError("--replaces needs exactly one text. Add the others in another command.")
    ids, replaces = (_ids(store, given) or None for given in (options.id, options.replaces))
    _print_ids(store.add(texts, ids, options.metadata, replaces, batch_size=options.batch_size), options, results)


@_action("review")
@click.argument("text")
@where_option
@threshold_option(0.8)  # As in FactStore.review.
@judge_options
@fail_option("the text conflicts with a fact")
@model_options
def _review(store: FactStore, options: Options, results: TextIO) -> None:
    """Show what a new fact conflicts with or repeats. Nothing is stored."""
    review = store.review(options.text, options.where, threshold=options.threshold)
    if options.json:
        print_json({kind: list(map(vars, hits)) for kind, hits in vars(review).items()}, results)
    else:
        findings.print_hits("What conflicts with", options.text, review.conflicts, "id", len(store), results)
        findings.print_hits("\nWhat says the same as", options.text, review.duplicates, "id", len(store), results)
    apply_gate(options, found=bool(review.conflicts), complete=review.complete)


@_action("list")
@where_option
@flag("--retired", "Also those that were replaced.")
def _list(store: FactStore, options: Options, results: TextIO) -> None:
    """Print the facts, oldest first."""
    _print_facts(store.facts(options.where, retired=options.retired), options, results)


@_action("remove")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@flag("--history", "Also delete the facts that they replaced.")
def _remove(store: FactStore, options: Options, results: TextIO) -> None:
    """Delete facts for good, and print their ids."""
    store.remove(ids := _ids(store, options.ids), history=options.history)
    _print_ids(ids, options, results)


@_action("import", creates=True)
@click.argument("file", type=INPUT)
@flag("--overwrite", "Update facts whose ids are in use.")
@model_options
def _import(store: FactStore, options: Options, results: TextIO) -> None:
    """Add the facts of an export, an MCP memory server's file or mem0's JSON, and print their ids."""
    _print_ids(store.import_jsonl(options.file, overwrite=options.overwrite), options, results)


@_action("export")
@click.argument("file", type=OUTPUT)
@flag("--all-namespaces", "Write the whole store, and not one namespace.")
@flag("--overwrite", "Replace the file.")
def _export(store: FactStore, options: Options, results: TextIO) -> None:
    """Write every fact to a JSON Lines file."""
    store.export_jsonl(options.file, overwrite=options.overwrite, all_namespaces=options.all_namespaces)
    if options.json:
        print_json({"file": options.file}, results)


def _texts_in(file: str) -> list[str]:
    found = read_sources(file, whole_items=True)
    if found.skipped:
        raise ValueError(f"Nothing was added, since {found.skipped[0].name} cannot be read: {found.skipped[0].reason}")
    return list(dict.fromkeys(statement.text for statement in found))


def _ids(store: FactStore, texts: list[str]) -> list[Id]:
    """Digits are a whole number, unless the store has them as a string."""
    values = map(json_or_text, texts)
    return [
        value if type(value) is int and text not in store else text for text, value in zip(texts, values, strict=True)
    ]


def _print_facts(listed: Sequence[Fact], options: Options, results: TextIO, more: int = 0) -> None:
    if options.json:
        print_json({"facts": list(map(vars, listed)), "more": more}, results)
        return
    rows: list[list[object]] = [["id", "fact", "metadata", "replaced by"]]
    for fact in listed:
        metadata = json.dumps(fact.metadata, ensure_ascii=False) if fact.metadata else ""
        rows.append([fact.id, fact.in_context, metadata, "" if fact.replaced_by is None else fact.replaced_by])
    has_retired = any(fact.replaced_by is not None for fact in listed)
    print_table([row if has_retired else row[:-1] for row in rows], results)
    if more:
        print(f"{more:,} more. Raise --top-k to see them.", file=results)


def _print_ids(ids: list[Id], options: Options, results: TextIO) -> None:
    if options.json:
        print_json({"ids": ids}, results)
    else:
        results.writelines(f"{printable(str(id_))}\n" for id_ in ids)
