"""``sbert-entail facts``."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

import click

from sbert_entail.cli import findings
from sbert_entail.cli.gate import apply_gate, fail_option
from sbert_entail.cli.options import (
    json_or_text,
    judge_options,
    key_and_value,
    model_options,
    threshold_option,
    where_option,
)
from sbert_entail.cli.parsing import Command, Decorator, Options, flag
from sbert_entail.cli.paths import INPUT, OUTPUT
from sbert_entail.cli.printing import print_json, print_table
from sbert_entail.cli.sources import open_fact_store
from sbert_entail.core.terminal import printable
from sbert_entail.data.statements import read_statements

if TYPE_CHECKING:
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

        return facts.command(name, cls=Command)(click.argument("store", type=INPUT)(run))

    return decorate


@_action("add", creates=True)
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--file", type=INPUT, help="Also add the statements of this file or table, or of - for standard input.")
@click.option("--id", multiple=True, metavar="ID", help="One for each text. An id that exists is updated.")
@click.option("--metadata", type=key_and_value, multiple=True, metavar="KEY=VALUE", help="For all. Repeat it for more.")
@click.option("--replaces", multiple=True, metavar="ID", help="A fact that the one text retires.")
@model_options
def _add(store: FactStore, options: Options, results: TextIO) -> None:
    """Store facts, and print their ids."""
    texts = [*options.texts, *(read_statements(options.file).by_number.values() if options.file else ())]
    if not (texts or options.file):
        raise ValueError("There is nothing to add. Give a fact in quotes, or --file.")
    if options.replaces and len(texts) != 1:
        raise ValueError("--replaces needs exactly one text. Add the others in another command.")
    metadata = {key: json_or_text(value) for key, value in options.metadata} or None
    ids, replaces = (_ids(store, given) or None for given in (options.id, options.replaces))
    _print_ids(store.add(texts, ids, metadata, replaces, batch_size=options.batch_size), options, results)


@_action("review")
@click.argument("text")
@where_option
@threshold_option("0.5")
@judge_options
@fail_option("the text conflicts with a fact")
@model_options
def _review(store: FactStore, options: Options, results: TextIO) -> None:
    """Show what a new fact conflicts with or repeats. Nothing is stored."""
    review = store.review(
        options.text, options.where, threshold=0.5 if options.threshold is None else options.threshold
    )
    if options.json:
        print_json({kind: list(map(vars, hits)) for kind, hits in vars(review).items()}, results)
    else:
        findings.print_hits("What conflicts with", options.text, review.conflicts, "id", len(store), results)
        findings.print_hits("\nWhat says the same as", options.text, review.duplicates, "id", len(store), results)
    apply_gate(options, found=bool(review.conflicts), complete=True)


@_action("list")
@where_option
@flag("--retired", "Also those that were replaced.")
def _list(store: FactStore, options: Options, results: TextIO) -> None:
    """Print the facts, oldest first."""
    listed = store.facts(options.where, retired=options.retired)
    if options.json:
        print_json({"facts": list(map(vars, listed))}, results)
        return
    rows: list[list[object]] = [["id", "fact", "metadata", "replaced by"]]
    for fact in listed:
        metadata = json.dumps(fact.metadata, ensure_ascii=False) if fact.metadata else ""
        rows.append([fact.id, fact.text, metadata, "" if fact.replaced_by is None else fact.replaced_by])
    print_table([row if options.retired else row[:-1] for row in rows], results)


@_action("remove")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
def _remove(store: FactStore, options: Options, results: TextIO) -> None:
    """Delete facts for good, and print their ids."""
    store.remove(ids := _ids(store, options.ids))
    _print_ids(ids, options, results)


@_action("import", creates=True)
@click.argument("file", type=INPUT)
@flag("--overwrite", "Update facts whose ids are in use.")
@model_options
def _import(store: FactStore, options: Options, results: TextIO) -> None:
    """Add the facts of a JSON Lines file, and print their ids."""
    _print_ids(store.import_jsonl(options.file, overwrite=options.overwrite), options, results)


@_action("export")
@click.argument("file", type=OUTPUT)
@flag("--overwrite", "Replace the file.")
def _export(store: FactStore, options: Options, results: TextIO) -> None:
    """Write every fact to a JSON Lines file."""
    store.export_jsonl(options.file, overwrite=options.overwrite)
    if options.json:
        print_json({"file": options.file}, results)


def _ids(store: FactStore, texts: list[str]) -> list[Id]:
    """Digits are a whole number, unless the store has them as a string."""
    values = map(json_or_text, texts)
    return [
        value if type(value) is int and text not in store else text for text, value in zip(texts, values, strict=True)
    ]


def _print_ids(ids: list[Id], options: Options, results: TextIO) -> None:
    if options.json:
        print_json({"ids": ids}, results)
    else:
        results.writelines(f"{printable(str(id_))}\n" for id_ in ids)
