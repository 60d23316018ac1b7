"""``sbert-entail reproduce``."""

import dataclasses
import math
import os
from typing import TextIO

import click

from sbert_entail.cli.options import count_option, data_options, data_request, folder_options, labels_option
from sbert_entail.cli.parsing import Options, Several, command
from sbert_entail.cli.paths import INPUT, OUTPUT
from sbert_entail.cli.printing import print_json
from sbert_entail.data.pairs import read_named
from sbert_entail.paper.plan import SCALES, TABLES, Scale
from sbert_entail.paper.sets import COLUMNS, TRANSFER, Corpus, load_corpus, load_transfer, sample


def _above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise click.BadParameter(f"{text!r} is not a number above 0.")
    return float(text)


@command
@click.argument("tables", nargs=-1, required=True, type=click.Choice([*map(str, TABLES), "all"]), metavar="TABLE...")
@click.option("--output", type=OUTPUT, required=True, metavar="FOLDER", help="The folder for the models and tables.")
@click.option("--scale", type=click.Choice(list(SCALES)), default="small", show_default=True, help="The runs' size.")
@click.option("--corpus", type=click.Choice(list(COLUMNS)), help="Train on only one of the paper's two.")
@folder_options
@click.option("--vectors", type=INPUT, help="A GloVe file, or a model whose embedding table to use.")
@count_option("--hidden", "The LSTM's width in each direction.")
@click.option("--mlp-layers", type=click.IntRange(1, 2), metavar="N", help="Equation 2 has 1; Table 1's counts fit 2.")
@click.option("--rates", cls=Several, type=_above_zero, metavar="N", help="SGD's rates. The best on dev is kept.")
@click.option("--encoder", type=INPUT, metavar="MODEL", help="The encoder of Tables 3 and 4.")
@click.option("--encoder-rate", type=_above_zero, metavar="N", help="Its peak learning rate.")
@click.option("--epochs", type=_above_zero, metavar="N", help="Passes over the training pairs, at most.")
@count_option("--max-train", "Train on a seeded sample of this many pairs.")
@click.option("--seed", type=int, metavar="N", help="Seeds the sample, the order and the start.")
@click.option("--train", type=INPUT, help="Your own pairs to train on, in place of SNLI and MultiNLI.")
@click.option("--eval", type=INPUT, help="Your own pairs on which to choose the epoch and the rate.")
@click.option("--test", type=INPUT, help="Your own pairs that are only scored.")
@data_options
@labels_option
def reproduce(options: Options, results: TextIO) -> None:
    """Rerun the paper's tables, or compare its heads on your pairs.

    A TABLE is 1 to 4, or all. The flags from --vectors to --seed change what --scale sets.
    """
    if os.getenv("WORLD_SIZE", "1") != "1":
        raise ValueError("Each run trains on one process. To use more, start this command several times.")
    numbers = sorted(TABLES if "all" in options.tables else set(map(int, options.tables)))
    if 4 in numbers and options.corpus == "snli":
        raise ValueError("Table 4's models are trained on MultiNLI. Leave out --corpus, or the table.")
    scale, most = _scale(options), options.max_eval or 0
    corpora = [
        Corpus(
            corpus.name,
            corpus.train,
            {name: sample(data, most) for name, data in corpus.columns.items()},
        )
        for corpus in _corpora(options, numbers)
    ]
    found, missing = load_transfer(list(TRANSFER) if 4 in numbers else [], options.data)

    from sbert_entail.paper.markdown import to_markdown
    from sbert_entail.paper.tables import reproduce as make_tables

    transfer = {name: sample(data, most) for name, data in found.items()}
    try:
        tables = make_tables(numbers, corpora, transfer, missing, scale, options.output)
    except KeyboardInterrupt:  # Unlike `train`, this command needs no flag to resume.
        print("\nThe same command goes on from here.", end="")
        raise KeyboardInterrupt from None
    if options.json:
        print_json(tables, results)
    else:
        print("\n".join(map(to_markdown, tables)), end="", file=results)


def _scale(options: Options) -> Scale:
    same = ("vectors", "hidden", "mlp_layers", "encoder", "encoder_rate", "max_train", "seed")
    changes = {key: getattr(options, key) for key in same}
    changes |= {"lstm_epochs": options.epochs, "sbert_epochs": options.epochs}
    if options.rates:
        changes |= {"rates": tuple(dict.fromkeys(options.rates)), "row_rates": {}}
    return dataclasses.replace(SCALES[options.scale], **{k: v for k, v in changes.items() if v is not None})


def _corpora(options: Options, numbers: list[int]) -> list[Corpus]:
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
