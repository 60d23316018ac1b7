"""``sbert-entail evaluate``."""

from __future__ import annotations

from pathlib import Path
from typing import TextIO

import click

from sbert_entail.annotation.reading import read_judgements
from sbert_entail.cli.models import load_predictor, load_torch_model
from sbert_entail.cli.options import (
    data_options,
    data_request,
    judge_flag,
    labels_option,
    model_options,
)
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json, print_report, print_section
from sbert_entail.core.terminal import number, percent
from sbert_entail.data.pairs import read_named


@command
@click.option("--data", type=INPUT, required=True, help="A file, a folder, a Hub id or a known name such as snli.")
@model_options
@judge_flag
@flag("--update-card", "Add the result to the model folder's card.")
@flag("--judgements", "Read each pair's votes, and report by agreement too.")
@click.option("--phenomena", type=INPUT, metavar="FILE", help="A table that marks the pairs. It implies --judgements.")
@data_options
@labels_option
def evaluate(options: Options, results: TextIO) -> None:
    """Score a model on labelled pairs."""
    if options.judgements or options.phenomena:
        _run_on_judgements(options, results)
        return
    folder = Path(options.model or "").expanduser()
    if options.update_card and not (options.model and folder.is_dir()):
        raise ValueError("--update-card writes to a model's folder. Give one with --model.")
    data = read_named(options.data, data_request(options, options.split, "validation"), options.labels)

    from sbert_entail.evaluation.report import evaluate_pairs

    model = load_torch_model(options) if options.update_card else load_predictor(options)
    report = evaluate_pairs(model, data, options.batch_size)
    (print_json if options.json else print_report)(report, results)
    if options.update_card:
        from sbert_entail.evaluation.evaluator import record_in_card
        from sbert_entail.model.entailment_model import EntailmentModel, update_card

        assert isinstance(model, EntailmentModel)
        record_in_card(model, data.name, report, data.hub_id)
        update_card(model, folder)


def _run_on_judgements(options: Options, results: TextIO) -> None:
    if options.update_card:
        raise ValueError("--update-card records the accuracy on gold labels. Leave out --judgements and --phenomena.")
    request = data_request(options, options.split, "validation")
    judgements = read_judgements([options.data], request, options.labels, options.phenomena)

    from sbert_entail.evaluation import evaluate_judgements

    report = evaluate_judgements(
        load_predictor(options), judgements, batch_size=options.batch_size, show_progress_bar=True
    )
    if options.json:
        print_json(report, results)
        return
    print_report(report, results)
    for key in ("agreement", "direction"):
        rows = [[name, row["pairs"], percent(row["accuracy"])] for name, row in report[f"by_{key}"].items()]
        print_section([key, "pairs", "accuracy"], rows, results)
    rows = [
        [name + " (by rule)" * (row["source"] == "rule")]
        + [cell for side in ("with", "without") for cell in (row[side]["pairs"], percent(row[side]["accuracy"]))]
        for name, row in report["by_phenomenon"].items()
    ]
    print_section(["phenomenon", "with", "accuracy", "without", "accuracy"], rows, results)
    distance, both, feasibility = report["distance"], report["both_ways"], report["feasibility"]
    lines = [f"{report['no_majority']:,} pairs have no majority, and no accuracy."] if report["no_majority"] else []
    if distance:
        lines.append(
            f"Distance to the votes: Jensen-Shannon {distance['jensen_shannon']:.3f}, KL {distance['kl']:.3f}, "
            f"total variation {distance['total_variation']:.3f}"
        )
    if both["pairs"]:
        lines.append(
            f"Of {both['pairs']:,} pairs judged both ways, {percent(both['both_right'])} are right in both and "
            f"{percent(both['one_right'])} in one."
        )
    if any(score is not None for score in feasibility.values()):
        lines.append(
            f"Feasibility: {number(feasibility['right'])} where right, {number(feasibility['wrong'])} where wrong"
        )
    print("", *lines, sep="\n", file=results)
