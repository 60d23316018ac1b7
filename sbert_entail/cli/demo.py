"""Train a toy model in about two minutes, save it, load it again and print its predictions."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import TextIO

from sbert_entail.cli.printing import print_json, print_table, printable
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.data.toy import toy_pairs
from sbert_entail.labels import LABELS
from sbert_entail.training.output import check_output
from sbert_entail.training.recipe import load_recipe

NOTE = (
    "This is a toy. It has learned from sentences made from a few templates, and knows little else.\n"
    "For a model to use, run `sbert-entail train` on real pairs."
)
_SHOWN = (
    ("A tall woman is cooking soup in the kitchen.", "A person is making food."),
    ("A person is making food.", "A tall woman is cooking soup in the kitchen."),
    ("A boy is riding a bicycle in the park.", "The boy is asleep."),
    ("A boy is riding a bicycle in the park.", "The boy is riding a bicycle with a friend."),
    ("An old man is reading a novel in the garden.", "Nobody is reading a novel."),
    ("An old man is reading a novel in the garden.", "Someone is outdoors."),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=load_recipe().model, help="the encoder to start from (default: %(default)s)")
    parser.add_argument("--output", type=Path, help="keep the model in this folder")


def run(options: argparse.Namespace, results: TextIO) -> None:
    if options.output:
        check_output(options.output, resume=False, overwrite=False)

    from sbert_entail.model import EntailmentModel
    from sbert_entail.training.run import Run, train

    seen, unseen = toy_pairs()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.output or Path(scratch, "toy")
        job = Run(
            output=folder, train=[NamedPairs("toy pairs", None, seen)], eval=NamedPairs("other toy pairs", None, unseen)
        )
        summary = train(load_recipe("default", {"model": options.model, "batch_size": 16, "log_steps": 25}), job) or {}
        probabilities = EntailmentModel(folder).predict_proba(_SHOWN)
    predictions = [
        {
            "premise": premise,
            "hypothesis": hypothesis,
            "prediction": LABELS[shares.argmax()],
            "probability": float(shares.max()),
        }
        for (premise, hypothesis), shares in zip(_SHOWN, probabilities, strict=True)
    ]
    accuracy = summary["eval"]["accuracy"]
    if options.json:
        print_json({"note": NOTE, "pairs": summary["pairs"], "accuracy": accuracy, "predictions": predictions}, results)
        return
    print(
        f"Trained on {summary['pairs']:,} toy pairs, saved and reloaded: {accuracy:.0%} right on toy pairs held out.\n",
        file=results,
    )
    rows = [[*list(row.values())[:3], f"{row['probability']:.2f}"] for row in predictions]
    print_table([list(predictions[0]), *rows], results)
    print(f"\n{NOTE}", file=results)
    if options.output:
        print(f"The model is in {printable(str(options.output))}.", file=results)
