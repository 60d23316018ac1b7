"""``sbert-entail train``."""

from __future__ import annotations

import functools
import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TextIO

import click

from sbert_entail.annotation.reading import read_judgements
from sbert_entail.cli.options import count_option, data_options, data_request, labels_option, revision_option
from sbert_entail.cli.parsing import Command, Options, Several, flag
from sbert_entail.cli.paths import INPUT, OUTPUT
from sbert_entail.cli.printing import print_json, print_report
from sbert_entail.core.terminal import printable
from sbert_entail.data.pairs import NamedPairs, named, read_named
from sbert_entail.training.output import CHECKPOINTS, Run, check_output

if TYPE_CHECKING:
    from sbert_entail.training.recipe import Recipe

_FLAG_TYPES = {"string": str, "integer": int, "number": float}
_READ_SETTINGS = ("model", "train", "teacher")


class _WithRecipeFlags(Command):
    """Makes a flag of each setting only when asked, since recipes need pydantic, which the light install lacks."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *_recipe_flags()]


@functools.cache
def _recipe_flags() -> list[click.Option]:
    from sbert_entail.training.recipe import Recipe, load_recipe, recipe_names

    help = f"A TOML file, or one of: {', '.join(recipe_names())}."
    flags = [click.Option(["--recipe"], default="default", metavar="RECIPE", help=help)]
    defaults = load_recipe().model_dump()
    for setting, schema in Recipe.model_json_schema()["properties"].items():
        name, is_list = setting.replace("_", "-"), schema["type"] == "array"
        default = " ".join(map(str, defaults[setting])) if is_list else str(defaults[setting])
        help = f"{schema['description'][0].upper()}{schema['description'][1:]}.  [default: {default or 'none'}]"
        if schema["type"] == "boolean":
            flags.append(click.Option([f"--{name}/--no-{name}"], default=None, help=help))
            continue
        value = schema["items"] if is_list else schema
        kind: Any = click.Choice(value["enum"]) if "enum" in value else _FLAG_TYPES[value["type"]]
        kind = INPUT if setting in _READ_SETTINGS else kind
        metavar = "N" if kind in (int, float) else None
        flags.append((Several if is_list else click.Option)([f"--{name}"], type=kind, metavar=metavar, help=help))
    return flags


@click.command(cls=_WithRecipeFlags)
@click.option("--output", type=OUTPUT, required=True, metavar="FOLDER", help="For the model and its checkpoints.")
@click.option("--eval", type=INPUT, help="Pairs to evaluate on. With no --train, the recipe's own dev set.")
@click.option("--eval-split", help="The split of --eval.")
@flag("--resume", "Go on from the last whole checkpoint in --output.")
@flag("--overwrite", "Replace a model that is already in --output.")
@revision_option
@click.option("--report-to", cls=Several, metavar="LOGGER", help="tensorboard, wandb, ...")
@click.option("--license", help="The licence to state in the model card, such as apache-2.0.")
@count_option("--quote-examples", "Quote N training pairs in the card.")
@data_options
@labels_option
def train(options: Options, results: TextIO) -> None:
    """Train a model on labelled pairs.

    The flags after --recipe change that recipe's settings. The defaults shown are those of the default recipe.
    """
    from sbert_entail.training.recipe import Recipe, load_recipe

    given = {name: value for name in Recipe.model_fields if (value := getattr(options, name)) not in (None, ())}
    recipe = load_recipe(options.recipe, given)
    job = _read_run(recipe, options)

    from sbert_entail.training import run  # After the data is read, since torch is slow to import.

    if (summary := run.train(recipe, job)) is not None:
        _print_summary(summary, job, options.json, results)


def _read_run(recipe: Recipe, options: Options) -> Run:
    if os.getenv("WORLD_SIZE", "1") == "1":  # With more, a slow rank would find the folder that the first has made.
        check_output(options.output, resume=options.resume, overwrite=options.overwrite)
    sources = [_read(source, recipe, options) for source in recipe.train]
    has_own_dev = sources and (options.eval_split or (sources[0].hub_id and not options.train))
    eval_pairs = None
    if eval_source := options.eval or (recipe.train[0] if has_own_dev else None):
        eval_pairs = read_named(eval_source, data_request(options, options.eval_split, "validation"), options.labels)
    others = {name: getattr(options, name) for name in ("output", "resume", "overwrite", "license", "revision")}
    others |= {"report_to": list(options.report_to), "quote_examples": options.quote_examples or 0}
    return Run(train=sources, eval=eval_pairs, recipe_name=options.recipe, **others)


def _read(source: str, recipe: Recipe, options: Options) -> NamedPairs:
    request = data_request(options, options.split, "train")
    if not recipe.soft_labels and recipe.weight_by == "none":
        return read_named(source, request, options.labels)
    judgements = read_judgements([source], request, options.labels)
    return named(source, request, judgements.for_training(soft_labels=recipe.soft_labels, weight_by=recipe.weight_by))


def _print_summary(summary: dict[str, Any], job: Run, as_json: bool, results: TextIO) -> None:
    changes = summary.get("changes", [])
    if as_json:
        print_json(summary | ({"changes": [asdict(change) for change in changes]} if changes else {}), results)
        return
    where = printable(str(job.output))
    print(f"Trained on {summary['pairs']:,} pairs for {summary['steps']:,} steps, and saved to {where}.", file=results)
    print(f"Only --resume needs its {CHECKPOINTS} folder.", file=results)
    if "eval" in summary:
        print(file=results)
        print_report(summary["eval"], results)
    if "temperature" in summary:
        print("\nFor these figures, each pair was scored by a calibration that was fitted without it.", file=results)
    if changes:
        print("", *changes, sep="\n", file=results)
