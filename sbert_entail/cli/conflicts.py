"""Find the statements of a store that contradict each other."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

from sbert_entail.cli.printing import print_json, print_table
from sbert_entail.cli.store import add_store_arguments, as_json, open_store, search_options

if TYPE_CHECKING:
    from sbert_entail.search.results import Pair


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_arguments(parser, top_k=20)
    parser.add_argument("--duplicates", action="store_true", help="find those that entail each other instead")


def run(options: argparse.Namespace, results: TextIO) -> None:
    index, unit = open_store(options)
    kind = "duplicates" if options.duplicates else "conflicts"
    pairs = getattr(index, kind)(**search_options(options))
    if options.json:
        print_json({"statements": len(index), kind: pairs_as_json(pairs, unit)}, results)
    elif pairs:
        print_pairs(pairs, unit, results)
    else:
        print(f"No {kind}, among {len(index):,} statements.", file=results)


def pairs_as_json(pairs: Sequence[Pair], unit: str) -> list[dict[str, Any]]:
    return [
        {"first": as_json(pair.first, unit), "second": as_json(pair.second, unit), "probability": pair.probability}
        for pair in pairs
    ]


def print_pairs(pairs: Sequence[Pair], unit: str, results: TextIO) -> None:
    rows: list[list[object]] = [["probability", unit, "statements"]]
    for pair in pairs:
        rows += [[f"{pair.probability:.3f}", pair.first.id, pair.first.text], ["", pair.second.id, pair.second.text]]
    print_table(rows, results)
