"""Results for a terminal, a spreadsheet or another program. In each, a user's text stays text."""

import csv
import json
import math
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from sbert_entail.core.terminal import printable

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?|-")


def print_json(value: object, stream: TextIO) -> None:
    print(json.dumps(_plain(value), indent=2), file=stream)


def print_table(rows: Sequence[Sequence[object]], stream: TextIO) -> None:
    """A header and its rows. Columns with no words are aligned right. Long cells wrap on a terminal, and only there.

    A cell is shown as plain text, unless it is a ``Text`` of rich's, which the caller must have made printable.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    header, *body = [[cell if isinstance(cell, Text) else Text(printable(str(cell))) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False)
    for position, name in enumerate(header):
        has_words = any(re.search(r"[^\W\d]", row[position].plain) for row in body)
        table.add_column(name, justify="left" if has_words else "right", overflow="fold")
    for row in body:
        table.add_row(*row)
    console = Console(file=stream, width=None if stream.isatty() else sys.maxsize, force_jupyter=False)
    with console.capture() as captured:
        console.print(table)
    stream.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())


def print_section(header: Sequence[object], rows: Sequence[Sequence[object]], stream: TextIO) -> None:
    """A table after a blank line, unless it is empty."""
    if rows:
        print(file=stream)
        print_table([header, *rows], stream)


def print_report(report: Mapping[str, Any], stream: TextIO) -> None:
    """An evaluator's report: its accuracy, and its confusion matrix."""
    print(
        f"Accuracy {report['accuracy']:.2%} on {report['pairs']:,} pairs "
        f"(95% interval {report['accuracy_low']:.2%} to {report['accuracy_high']:.2%})\n"
        f"Macro F1 {report['macro_f1']:.2%}; "
        f"always answering the commonest label scores {report['majority_baseline']:.2%}\n",
        file=stream,
    )
    rows = [
        [label, *counts, f"{report['f1'][label]:.2%}"]
        for label, counts in zip(report["labels"], report["confusion_matrix"], strict=True)
    ]
    print_table([["true \\ predicted", *report["labels"], "F1"], *rows], stream)


def write_rows(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], kind: str, stream: TextIO) -> None:
    """Write rows as they come, as ``csv``, ``tsv``, ``jsonl`` or one ``json`` array."""
    if kind == "jsonl":
        stream.writelines(json.dumps(_plain(row)) + "\n" for row in rows)
    elif kind == "json":
        before = "["
        for row in rows:
            stream.write(f"{before}\n{json.dumps(_plain(row))}")
            before = ","
        stream.write("[]\n" if before == "[" else "\n]\n")
    else:
        as_cell = _file_cell if _is_file(stream) else _terminal_cell if stream.isatty() else _pipe_cell
        writer = csv.writer(stream, delimiter="," if kind == "csv" else "\t", lineterminator="\n")
        writer.writerow(map(as_cell, columns))
        known = set(columns)
        for row in rows:
            if late := row.keys() - known:
                raise ValueError(f"The field {min(late)!r} first appears late in the file. Write JSON to keep it.")
            writer.writerow(as_cell(row.get(column)) for column in columns)


def _text(value: Any) -> str:
    return "" if value is None else json.dumps(_plain(value)) if isinstance(value, (list, dict)) else str(value)


def _is_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def _terminal_cell(value: Any) -> str:
    return printable(_text(value))


def _pipe_cell(value: Any) -> str:
    """A pipe may end in a terminal or in a file. Line breaks and tabs harm neither."""
    return re.sub(r"[^\n\t]+", lambda line: printable(line[0]), _file_cell(value))


def _file_cell(value: Any) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    text = _text(value).replace("\r\n", "\n").replace("\r", "\n")
    return (
        f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text.strip()) else text
    )


def _plain(value: Any) -> Any:
    """What strict JSON can hold: NaN becomes null, and a date its text."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, (str, int, float)) else str(value)
