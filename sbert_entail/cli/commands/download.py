"""``sbert-entail download``."""

from __future__ import annotations

from typing import TextIO

import click

from sbert_entail.cli.parsing import Options, command
from sbert_entail.cli.printing import print_json, print_table
from sbert_entail.runtime.shipped import FOLDERS


@command
@click.option("--only", type=click.Choice(list(FOLDERS)), help="Prepare only this one.")
def download(options: Options, results: TextIO) -> None:
    """Download and prepare the ready-made models.

    Later runs then need no network, and write nothing.
    """
    from sbert_entail.runtime.cache import ready_made_session

    kinds = [options.only] if options.only else list(FOLDERS)
    folders = {kind: str(ready_made_session(kind).folder.path) for kind in kinds}
    if options.json:
        print_json(folders, results)
    else:
        print_table(list(folders.items()), results)
