"""An index on disk: ``index.json``, and the one folder of data that it names. Each save names that folder anew."""

from __future__ import annotations

import json
import re
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from sbert_entail.core.files import STAGING_PREFIX
from sbert_entail.core.folders import Layout
from sbert_entail.core.migrations import give_index_a_tolerance
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import spans
from sbert_entail.core.versions import Format
from sbert_entail.search.results import Statement
from sbert_entail.search.table import Snapshot, Table

INDEX_FILE = "index.json"
FORMAT = Format("index", "Copy it again, or build it anew.", (give_index_a_tolerance,))

_STATEMENTS, _VECTORS, _MODEL = "statements.jsonl", "vectors.npy", "model"
_DATA_NAME = re.compile(r"data-[0-9a-f]{32}")
_LAYOUT = Layout(entry_files=(INDEX_FILE,), owns=_DATA_NAME.fullmatch)
_WRITTEN_ROWS = 1024

Opened = TypeVar("Opened")


@dataclass
class Contents:
    """``probe`` is the model's embedding of a fixed text, and ``tolerance`` how far rounding may have moved it."""

    table: Table
    probe: np.ndarray
    tolerance: float


def check_target(folder: Path, *, own: str | None, overwrite: bool) -> None:
    """Refuse a folder that holds anything but the save named ``own``, or what a stopped save has left."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Give a folder to save the index to.")
    names = [path.name for path in folder.glob("*") if not path.name.startswith(STAGING_PREFIX)]
    if overwrite or all(map(_DATA_NAME.fullmatch, names)) or own in names:
        return
    if own and INDEX_FILE in names:
        raise FileExistsError(
            f"{folder} holds another index than the one that this came from: it has been saved there since. Load it "
            "again and repeat your changes, or replace it with overwrite=True."
        )
    raise FileExistsError(
        f"{folder} holds {'another index' if INDEX_FILE in names else 'other files'}. "
        "Give a new folder, or save there with overwrite=True or --overwrite."
    )


def write(folder: Path, contents: Contents, model: Encoder, *, own: str | None, overwrite: bool) -> str:
    """Save whole or not at all, and return the name of this save."""
    with _LAYOUT.replacing(folder, lambda: check_target(folder, own=own, overwrite=overwrite)) as new:
        snapshot, data = contents.table.snapshot, new / f"data-{uuid.uuid4().hex}"
        data.mkdir()
        # The name keeps this machine's path out of the card of an EntailmentModel.
        model.save(data / _MODEL, **({"model_name": _MODEL} if hasattr(model, "model_card_data") else {}))
        _write_rows(data, snapshot)
        description = {
            "data": data.name,
            "crc32": {name: _checksum(data / name) for name in (_STATEMENTS, _VECTORS)},
            "next_id": snapshot.next_id,
            "tolerance": contents.tolerance,
            "probe": contents.probe.tolist(),
        }
        (new / INDEX_FILE).write_bytes(FORMAT.to_bytes(description))
    return data.name


def read(folder: Path, open_index: Callable[[Contents, Path], Opened]) -> Opened:
    """What ``open_index`` makes of the contents and of the model's folder. Both come from one save."""
    return _LAYOUT.read(folder, lambda: open_index(*_read(folder)))


def _write_rows(data: Path, snapshot: Snapshot) -> None:
    rows = snapshot.live_rows()
    with (data / _VECTORS).open("wb") as vectors:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), snapshot.vectors.shape[1])}
        np.lib.format.write_array_header_1_0(vectors, header)
        for span in spans(len(rows), _WRITTEN_ROWS):
            vectors.write(snapshot.vectors[rows[span]].astype("<f4", copy=False).tobytes())
    with (data / _STATEMENTS).open("w", encoding="ascii", newline="\n") as statements:
        statements.writelines(json.dumps(vars(snapshot.statements[row])) + "\n" for row in rows)


def _read(folder: Path) -> tuple[Contents, Path]:
    if not (folder / INDEX_FILE).is_file():
        raise FileNotFoundError(f"{folder} has no {INDEX_FILE}. Give a folder to which an index was saved.")
    with FORMAT.reading((folder / INDEX_FILE).read_bytes(), folder) as description:
        if not _DATA_NAME.fullmatch(description["data"]):
            raise ValueError(f"{INDEX_FILE} names no folder of data")
        data = folder / description["data"]
        for name in (_STATEMENTS, _VECTORS):
            if _checksum(data / name) != description["crc32"][name]:
                raise ValueError(f"{name} has changed since it was saved")
        with (data / _STATEMENTS).open(encoding="ascii") as lines:
            statements = [Statement(**json.loads(line)) for line in lines]
        probe = np.array([float(value) for value in description["probe"]], dtype=np.float32)
        vectors = np.load(data / _VECTORS, mmap_mode="c", allow_pickle=False)
        if vectors.shape != (len(statements), len(probe)) or vectors.dtype != np.float32:
            raise ValueError(f"{_VECTORS} does not have a row for each statement")
        table = Table(statements, np.asarray(vectors), int(description["next_id"]))
        return Contents(table, probe, float(description["tolerance"])), data / _MODEL


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
