"""``sbert-entail export``."""

from typing import TextIO

import click

from sbert_entail.cli.models import load_torch_model, wants_judge
from sbert_entail.cli.options import model_option, revision_option
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.paths import OUTPUT
from sbert_entail.cli.printing import print_json
from sbert_entail.core.terminal import printable


@command
@model_option
@revision_option
@flag("--judge", "Export a judge: the ready-made one, or the one that --model names.")
@click.option("--output", type=OUTPUT, required=True, metavar="FOLDER", help="The folder to write.")
@flag("--float32", "Do not round the weights to int8: exact, but slower.")
@flag("--overwrite", "Replace a model that is in --output.")
def export(options: Options, results: TextIO) -> None:
    """Turn a model or a judge into a folder that runs without torch."""
    from sbert_entail.runtime.backends import check_target
    from sbert_entail.runtime.exported import is_exported

    options.device = "cpu"
    if options.model and is_exported(options.model):
        raise ValueError(f"{options.model} is exported already. Give the folder that training saved.")
    check_target(options.output, overwrite=options.overwrite)

    from sbert_entail.model.cross_encoder import TorchBackend
    from sbert_entail.model.export import export_judge, export_model, summary

    settings = {"int8": not options.float32, "overwrite": options.overwrite}
    if wants_judge(options):
        report = export_judge(TorchBackend(options.model, "cpu", options.revision), options.output, **settings)
    else:
        report = export_model(load_torch_model(options), options.output, **settings)
    if options.json:
        print_json({"folder": options.output, **report}, results)
    else:
        print(f"Exported to {printable(str(options.output))}. {summary(report)}", file=results)
