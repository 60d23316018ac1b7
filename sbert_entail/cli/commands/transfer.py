"""``sbert-entail transfer``."""

import logging
from typing import Any, TextIO

import click

from sbert_entail import ready_made
from sbert_entail.cli.models import load_predictor
from sbert_entail.cli.options import folder_options, model_options
from sbert_entail.cli.parsing import Options, Several, command
from sbert_entail.cli.printing import print_json, print_table
from sbert_entail.core.terminal import percent, printable
from sbert_entail.paper.sets import TRANSFER, load_transfer, sample

logger = logging.getLogger(__name__)


@command
@model_options
@click.option(
    "--sets",
    cls=Several,
    type=click.Choice(list(TRANSFER)),
    default=list(TRANSFER),
    metavar="NAME",
    help=f"Only these, of: {', '.join(TRANSFER)}.",
)
@folder_options
def transfer(options: Options, results: TextIO) -> None:
    """Score a model on the entailment paper's eleven transfer sets."""
    found, missing = load_transfer(list(dict.fromkeys(options.sets)), options.data)
    if not found:
        raise FileNotFoundError("None of the sets was found. Check the connection, or give their folders with --data.")

    from sbert_entail.paper.scoring import accuracy, outcomes

    options.model = options.model or ready_made.DEFAULT  # The paper's figures are those of embeddings.
    model, _ = load_predictor(options, prefer_torch=True)
    sets: dict[str, Any] = {}
    for name, data in found.items():
        logger.info("Scoring %s.", name)
        figure = accuracy(outcomes(model, sample(data, options.max_eval or 0), options.batch_size))
        sets[name] = {
            "accuracy": figure["value"],
            "accuracy_low": figure["low"],
            "accuracy_high": figure["high"],
            "majority_baseline": figure["majority"],
            "pairs": figure["pairs"],
            "source": figure["source"],
        }
    if options.json:
        print_json({"sets": sets, "missing": missing}, results)
        return
    shares = ("accuracy", "accuracy_low", "accuracy_high", "majority_baseline")
    rows = [[name, row["pairs"], *(percent(row[key]) for key in shares), row["source"]] for name, row in sets.items()]
    print_table([["set", "pairs", "accuracy", "95% from", "to", "majority", "source"], *rows], results)
    for name, cause in missing.items():
        print(printable(f"{name} is missing. {cause}"), file=results)
