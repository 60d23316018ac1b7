"""``sbert-entail evaluate``."""

from pathlib import Path
from typing import Any, TextIO

import click

from sbert_entail.annotation.reading import read_judgements
from sbert_entail.cli.models import embeddings_name, load_predictor, load_torch_model
from sbert_entail.cli.options import data_options, data_request, judge_flag, labels_option, model_options
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.printing import print_json, print_report, print_section
from sbert_entail.core.terminal import number, percent, printable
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
    """Score a model on labelled pairs.

    As in `predict`, the judge answers unless --model names embeddings. `--model ready-made` is the ready-made ones.
    """
    if options.judgements or options.phenomena:
        _run_on_judgements(options, results)
        return
    folder = Path(options.model or "").expanduser()
    if options.update_card and not (options.model and folder.is_dir()):
        raise ValueError("--update-card writes to a model's folder. Give one with --model.")
    data = read_named(options.data, data_request(options, options.split, "validation"), options.labels)

    from sbert_entail.evaluation.report import evaluate_pairs

    carded = load_torch_model(options) if options.update_card else None
    model, name = load_predictor(options, prefer_torch=True) if carded is None else (carded, embeddings_name(options))
    report = evaluate_pairs(model, data, options.batch_size)
    _print_accuracy(report, name, options, results)
    if carded is not None:
        from sbert_entail.evaluation.evaluator import record_in_card
        from sbert_entail.model.entailment_model import update_card

        record_in_card(carded, data.name, report, data.hub_id)
        update_card(carded, folder)


def _print_accuracy(report: dict[str, Any], answered_by: str, options: Options, results: TextIO) -> None:
    if options.json:
        print_json(report | {"answered_by": answered_by}, results)
    else:
        print_report(report, results)
        print(f"\nAnswered by the {printable(answered_by)}.", file=results)


def _run_on_judgements(options: Options, results: TextIO) -> None:
    if options.update_card:
        raise ValueError("--update-card records the accuracy on gold labels. Leave out --judgements and --phenomena.")
    request = data_request(options, options.split, "validation")
    judgements = read_judgements([options.data], request, options.labels, options.phenomena)

    from sbert_entail.evaluation import evaluate_judgements

    model, name = load_predictor(options, prefer_torch=True)
    report = evaluate_judgements(model, judgements, batch_size=options.batch_size, show_progress_bar=True)
    _print_accuracy(report, name, options, results)
    if not options.json:
        _print_disagreement(report, results)


def _print_disagreement(report: dict[str, Any], results: TextIO) -> None:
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
