"""Rerun tables of the entailment paper, or compare its heads on your own pairs."""

from __future__ import annotations

import argparse
import dataclasses
import math
import os
from pathlib import Path
from typing import TextIO

from sbert_entail.cli.options import add_data_arguments, add_folder_arguments, data_request, positive
from sbert_entail.cli.printing import print_json
from sbert_entail.data.pairs import read_named
from sbert_entail.paper.plan import SCALES, TABLES, Scale
from sbert_entail.paper.sets import COLUMNS, TRANSFER, Corpus, load_corpus, load_transfer, sample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tables", nargs="+", choices=[*map(str, TABLES), "all"], metavar="TABLE", help="1 to 4, or all")
    parser.add_argument("--output", type=Path, required=True, help="the folder for the models and the tables")
    parser.add_argument("--scale", choices=SCALES, default="small", help="the size of the runs (default: small)")
    parser.add_argument("--corpus", choices=COLUMNS, help="train on only one of the paper's two")
    add_folder_arguments(parser)
    group = parser.add_argument_group("changes to the scale")
    group.add_argument("--vectors", help="a GloVe file, or a model whose embedding table to use")
    group.add_argument("--hidden", type=positive, metavar="N", help="the LSTM's width in each direction")
    group.add_argument("--mlp-layers", type=int, choices=(1, 2), help="equation 2 has 1; Table 1's counts fit 2")
    group.add_argument("--rates", type=_above_zero, nargs="+", metavar="N", help="SGD's rates; the best on dev is kept")
    group.add_argument("--encoder", help="the encoder of Tables 3 and 4")
    group.add_argument("--encoder-rate", type=_above_zero, metavar="N", help="its peak learning rate")
    group.add_argument("--epochs", type=_above_zero, metavar="N", help="passes over the training pairs, at most")
    group.add_argument("--max-train", type=positive, metavar="N", help="train on a seeded sample of this many pairs")
    group.add_argument("--seed", type=int, metavar="N", help="seeds the sample, the order and the start")
    group = parser.add_argument_group("your own pairs, in place of SNLI and MultiNLI")
    group.add_argument("--train", help="pairs to train on")
    group.add_argument("--eval", help="pairs on which to choose the epoch and the rate")
    group.add_argument("--test", help="pairs that are only scored")
    add_data_arguments(parser, labelled=True)


def run(options: argparse.Namespace, results: TextIO) -> None:
    if os.getenv("WORLD_SIZE", "1") != "1":
        raise ValueError("Each run trains on one process. To use more, start this command several times.")
    numbers = sorted(TABLES if "all" in options.tables else set(map(int, options.tables)))
    if 4 in numbers and options.corpus == "snli":
        raise ValueError("Table 4's models are trained on MultiNLI. Leave out --corpus, or the table.")
    scale = _scale(options)
    corpora = [
        Corpus(
            corpus.name, corpus.train, {name: sample(data, options.max_eval) for name, data in corpus.columns.items()}
        )
        for corpus in _corpora(options, numbers)
    ]
    found, missing = load_transfer(list(TRANSFER) if 4 in numbers else [], options.data)

    from sbert_entail.paper.markdown import to_markdown
    from sbert_entail.paper.tables import reproduce

    transfer = {name: sample(data, options.max_eval) for name, data in found.items()}
    try:
        tables = reproduce(numbers, corpora, transfer, missing, scale, options.output.expanduser())
    except KeyboardInterrupt:  # Unlike `train`, this command needs no flag to resume.
        print("\nThe same command goes on from here.", end="")
        raise KeyboardInterrupt from None
    if options.json:
        print_json(tables, results)
    else:
        print("\n".join(map(to_markdown, tables)), end="", file=results)


def _scale(options: argparse.Namespace) -> Scale:
    same = ("vectors", "hidden", "mlp_layers", "encoder", "encoder_rate", "max_train", "seed")
    changes = {key: getattr(options, key) for key in same}
    changes |= {"lstm_epochs": options.epochs, "sbert_epochs": options.epochs}
    if options.rates:
        changes |= {"rates": tuple(dict.fromkeys(options.rates)), "row_rates": {}}
    return dataclasses.replace(SCALES[options.scale], **{k: v for k, v in changes.items() if v is not None})


def _corpora(options: argparse.Namespace, numbers: list[int]) -> list[Corpus]:
    if not (options.train or options.eval or options.test):
        if options.split or options.format or options.columns or options.labels:
            raise ValueError("--split, --format, --columns and --labels describe your own pairs. Give --train too.")
        names = [options.corpus] if options.corpus else ["mnli"] if numbers == [4] else COLUMNS
        return [load_corpus(name, options.data) for name in names]
    if not (options.train and options.eval) or options.corpus:
        raise ValueError("To use your own pairs, give both --train and --eval, and no --corpus.")
    train = read_named(options.train, data_request(options, options.split, "train"), options.labels)
    columns = {
        title: read_named(source, data_request(options, None, split), options.labels)
        for title, source, split in (("Dev", options.eval, "validation"), ("Test", options.test, "test"))
        if source
    }
    return [Corpus("own", train, columns)]


def _above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)
