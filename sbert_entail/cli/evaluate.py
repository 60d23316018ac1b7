"""Score a model on labelled pairs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TextIO

from sbert_entail.cli.options import add_data_arguments, add_model_arguments, data_request, load_model
from sbert_entail.cli.printing import print_json, print_report
from sbert_entail.data.pairs import read_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--data", required=True, help="a file, a folder, a Hub id or a known name such as snli")
    parser.add_argument("--update-card", action="store_true", help="add the result to the model folder's card")
    add_data_arguments(parser, labelled=True)


def run(options: argparse.Namespace, results: TextIO) -> None:
    folder = Path(options.model or "").expanduser()
    if options.update_card and not (options.model and folder.is_dir()):
        raise ValueError("--update-card writes to a model's folder. Give one with --model.")
    data = read_named(options.data, data_request(options, options.split, "validation"), options.labels)

    from sbert_entail.evaluation.evaluator import evaluate_for_card, score_pairs
    from sbert_entail.model import update_card

    model = load_model(options)
    report = evaluate_for_card(model, data, score_pairs(model, data.pairs, options.batch_size))
    (print_json if options.json else print_report)(report, results)
    if options.update_card:
        update_card(model, folder)
