"""``sbert-entail sheets``."""

import logging
import re
from typing import TextIO

import click

from sbert_entail.annotation.sheets import COLUMNS, distinct, sheet_rows, write_workbook
from sbert_entail.cli.options import data_options, data_request
from sbert_entail.cli.parsing import Options, Several, command, flag
from sbert_entail.cli.paths import INPUT, OUTPUT
from sbert_entail.cli.printing import print_json, write_rows
from sbert_entail.core.files import atomic_folder
from sbert_entail.core.terminal import printable
from sbert_entail.data.pairs import stream_pairs

logger = logging.getLogger(__name__)

_MOST_ANNOTATORS = 1000


@command
@click.argument("file", type=INPUT)
@click.option("--output", type=OUTPUT, required=True, metavar="FOLDER", help="It gets a file for each annotator.")
@click.option("--annotators", cls=Several, default=["3"], metavar="NAME", help="Names, or a count.  [default: 3]")
@flag("--xlsx", "Write workbooks that check their cells, and not CSV.")
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="Seeds each sheet's order.")
@data_options
def sheets(options: Options, results: TextIO) -> None:
    """Turn pairs into blank sheets for annotators.

    The labels in FILE are left out. `agreement` reads the sheets back.
    """
    folder = options.output
    files = {name: f"{name}.{'xlsx' if options.xlsx else 'csv'}" for name in _names(list(options.annotators))}
    if taken := [folder / file for file in files.values() if (folder / file).exists()]:
        raise FileExistsError(f"{taken[0]} exists, and may hold someone's work. Give another folder or name.")
    given = [row[:2] for row in stream_pairs(options.file, data_request(options, options.split, "train"))[1]]
    if not (pairs := distinct(given)):
        raise ValueError(f"{options.file} has no rows. Give pairs to judge.")
    if len(pairs) < len(given):
        logger.warning("%d rows repeat a pair or its reverse, which is on the sheets once.", len(given) - len(pairs))
    with atomic_folder(folder) as staging:
        for name, file in files.items():
            rows = sheet_rows(pairs, name, options.seed)
            if options.xlsx:
                write_workbook(rows, staging / file)
            else:  # Excel reads UTF-8 only behind this mark.
                with (staging / file).open("w", encoding="utf-8-sig", newline="") as stream:
                    write_rows(rows, COLUMNS, "csv", stream)
    if options.json:
        print_json(
            {"pairs": len(pairs), "rows": len(rows), "files": [folder / file for file in files.values()]}, results
        )
    else:
        print(f"Wrote {len(files)} sheets of {len(rows):,} rows to {printable(str(folder))}.", file=results)


def _names(given: list[str]) -> list[str]:
    if len(given) == 1 and given[0].isdecimal():
        if not 0 < int(given[0]) <= _MOST_ANNOTATORS:
            raise ValueError(f"--annotators is {given[0]}. Give a count from 1 to {_MOST_ANNOTATORS:,}, or names.")
        return [f"annotator-{number}" for number in range(1, int(given[0]) + 1)]
    if len({name.casefold() for name in given}) < len(given) or not all(
        re.fullmatch(r"\w[\w .'-]*", name) for name in given
    ):
        raise ValueError("Each of --annotators names a file. Give different names, of letters, digits and spaces.")
    return given
