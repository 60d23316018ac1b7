"""Where a table of pairs begins: at its header, or at its first row if it has none."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from sbert_entail.core.errors import DataError
from sbert_entail.core.labels import label_key, label_name
from sbert_entail.core.texts import is_blank
from sbert_entail.data.columns import has_pair_columns, name_key
from sbert_entail.data.table import Sheet, Table, cell_names


def find_header(sheet: Sheet, columns: Mapping[str, str]) -> int | None:
    """The position of the first row that names a premise and a hypothesis."""
    return next((at for at, (_, row) in enumerate(sheet.head) if has_pair_columns(cell_names(row), columns)), None)


def table_of_pairs(sheet: Sheet, columns: Mapping[str, str]) -> Table:
    if not sheet.head:
        raise DataError(f"{sheet.name} is empty. It needs a premise and a hypothesis in each row.")
    by_position = bool(columns) and all(wanted.isdigit() for wanted in columns.values())
    header = 0 if sheet.has_records else find_header(sheet, {} if by_position else columns)
    if header is not None:
        return sheet.table(header, has_header=True)
    rows = [cells for _, cells in sheet.head]
    start = sheet.first_wide_row()
    is_data = _looks_like_data(cell_names(rows[start]))
    guessed = _guess_columns(rows[start:]) if is_data else {}
    table = sheet.table(start, has_header=not (guessed or (by_position and is_data)))
    table.guessed = guessed
    return table


def _is_label(value: object) -> bool:
    key = label_key(value)
    return label_name(value) is not None or (len(key) == 1 and key.isdigit())


def _looks_like_data(cells: list[str]) -> bool:
    return "label" not in map(name_key, cells) and any(
        len(cell.split()) > 2 or _is_label(cell) for cell in cells if cell
    )


def _guess_columns(rows: Sequence[Sequence[Any]]) -> dict[str, str]:
    """With no header, the roles are plain if exactly two columns hold sentences and at most one holds labels."""
    texts, labels = [], []
    for position, column in enumerate(itertools.zip_longest(*rows), start=1):
        cells = [cell for cell in cell_names(column) if cell]
        if 2 * sum(len(cell.split()) > 1 and not _is_label(cell) for cell in cells) > len(cells):
            texts.append(str(position))
        elif cells and _is_label(cells[0]) and 2 * sum(map(_is_label, cells)) > len(cells):
            labels.append((str(position), cells[0].isdigit()))
        elif cells and not is_blank(column[0]) and _is_label(cells[-1]) and not cells[0].isdigit():
            return {}  # Labels under a word that is no label: that word is a header.
    in_words = [position for position, is_number in labels if not is_number]
    candidates = in_words or [position for position, _ in labels]
    if len(texts) != 2:
        return {}
    return {"premise": texts[0], "hypothesis": texts[1]} | ({"label": candidates[0]} if len(candidates) == 1 else {})
