"""The flags that several commands share."""

import contextlib
import json
from pathlib import Path

import click

from sbert_entail.cli.parsing import Decorator, Options, Several, flag, together
from sbert_entail.cli.paths import INPUT
from sbert_entail.data.columns import check_mapping
from sbert_entail.data.sources import Request


def positive(text: str) -> int:
    if not str(text).isdecimal() or not int(text):
        raise click.BadParameter(f"{text!r} is not a whole number above 0.")
    return int(text)


def probability(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise click.BadParameter(f"{text!r} is not a probability from 0 to 1.")


def key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise click.BadParameter(f"{text!r} is not of the form key=value.")
    return key, value


def json_or_text(text: str) -> object:
    """A number, a boolean or a list, if the text is exactly how JSON writes one. ``007`` and ``1.10`` stay text."""
    with contextlib.suppress(ValueError, RecursionError):
        if json.dumps(value := json.loads(text), allow_nan=False) == text:
            return value
    return text


def _mapping(text: str) -> dict[str, str]:
    return {key.strip(): value.strip() for key, value in map(key_and_value, text.split(","))}


def _where(context: click.Context, option: click.Parameter, pairs: list[tuple[str, str]]) -> dict[str, list[object]]:
    """The flags as the ``where`` of a store's methods."""
    where: dict[str, list[object]] = {}
    for key, text in pairs:
        where.setdefault(key, []).append(text)
    return where


def _available_device(context: click.Context, option: click.Parameter, device: str | None) -> str | None:
    if device not in (None, "cpu"):
        import torch

        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"The device {device!r} is not available here. Leave out --device.") from error
    return device


def count_option(name: str, help: str, default: int | None = None) -> Decorator:
    return click.option(name, type=positive, default=default, show_default=True, metavar="N", help=help)


def threshold_option(default: float) -> Decorator:
    help = "The least probability, from 0 to 1."
    return click.option("--threshold", type=probability, default=default, show_default=True, metavar="P", help=help)


model_option = click.option(
    "--model",
    type=INPUT,
    metavar="MODEL",
    help="ready-made, ready-made-large, a folder or a Hub id.",
)
revision_option = click.option("--revision", help="A branch, tag or commit of a model on the Hub.")
model_options = together(
    model_option,
    revision_option,
    click.option(
        "--device", callback=_available_device, help="cpu, cuda, ... By default, the best that the model can use."
    ),
    count_option("--batch-size", "Texts encoded at once.", default=64),
)
judge_flag = flag("--judge", "Take --model as the name of a judge.")
judge_model_option = click.option(
    "--judge-model",
    type=INPUT,
    metavar="JUDGE",
    help="Ask only this judge: ready-made, ready-made-large, a folder or a Hub id. By default the small ready-made "
    "judge answers where it is sure, and the large one otherwise.",
)
judge_options = together(judge_model_option, flag("--no-judge", "Let the vectors decide, which is faster and rougher."))
where_option = click.option(
    "--where",
    type=key_and_value,
    multiple=True,
    callback=_where,
    metavar="KEY=VALUE",
    help="Only a store's facts with this metadata. Repeat a key to allow several values.",
)
namespace_option = click.option("--namespace", metavar="NAME", help="Use this namespace of the store.")

exclude_option = click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Leave out files, as a line of .gitignore would. Repeat it."
)
encoding_option = click.option("--encoding", help="The files' encoding, such as cp1251.  [default: detected]")
separator_option = click.option(
    "--separator", metavar="CHAR", help="What stands between cells, such as ';' or tab.  [default: detected]"
)
data_options = together(
    click.option("--split", help="A split, a sheet, or a value of the table's split column."),
    click.option("--format", help="A file format (csv, tsv, json, ...), or the known set that the file is from."),
    click.option("--columns", type=_mapping, metavar="ROLE=NAME,...", help="As in premise=claim,hypothesis=3."),
    encoding_option,
    separator_option,
)
labels_option = click.option(
    "--labels",
    type=lambda text: _mapping(text) if "=" in text else text.split(","),
    metavar="NAME,...",
    help="The names of the labels 0, 1, ... in order, or as in yes=entailment,no=not_entailment.",
)
folder_options = together(
    click.option(
        "--data",
        cls=Several,
        callback=lambda context, option, names: [Path(name).expanduser() for name in names],
        metavar="FOLDER",
        help="Folders that hold the data sets, by name. Without it they are read from the Hub.",
    ),
    count_option("--max-eval", "Score a sample of each set."),
)


def data_request(options: Options, split: str | None, usual_split: str) -> Request:
    return Request(
        check_mapping(options.columns), split, options.format, usual_split, options.encoding, options.separator
    )
