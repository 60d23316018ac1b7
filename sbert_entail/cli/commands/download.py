"""``sbert-entail download``."""

from typing import TextIO

import click

from sbert_entail import ready_made
from sbert_entail.cli.parsing import Options, Several, command
from sbert_entail.cli.printing import print_json, print_table

_MODELS = {model.folder.name: model for model in ready_made.available()}


@command
@click.option(
    "--only", cls=Several, type=click.Choice(list(_MODELS)), metavar="NAME", help=f"Of: {', '.join(_MODELS)}."
)
def download(options: Options, results: TextIO) -> None:
    """Download and prepare the ready-made models.

    Later runs then need no network, and write nothing. Without --only, it takes the three that are used by default:
    embeddings, judge and judge-large.
    """
    from sbert_entail.runtime.cache import ready_made_session

    models = [_MODELS[name] for name in options.only] if options.only else ready_made.BY_DEFAULT
    folders = {model.folder.name: str(ready_made_session(model).path) for model in models}
    if options.json:
        print_json(folders, results)
    else:
        print_table([("model", "folder"), *folders.items()], results)
