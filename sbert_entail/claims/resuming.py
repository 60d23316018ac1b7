"""A file of results that grows with a run, so that a run that was stopped goes on where it was."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sbert_entail.claims.report import ClaimReport
from sbert_entail.core.errors import DataError

# A result as it is saved: the row's place and id, and its report's fields.
Result = dict[str, Any]

_FIRST_FIELD = b'{"digest": '


def is_results_file(path: Path) -> bool:
    with path.open("rb") as stream:
        return _FIRST_FIELD.startswith(stream.read(len(_FIRST_FIELD)))


def results(rows: Iterable[tuple[str, object]], check: Callable[[object], ClaimReport]) -> Iterator[Result]:
    for place, row in rows:
        yield {"place": place, "id": row.get("id") if isinstance(row, dict) else None} | check(row).to_dict()


def resumed_results(
    rows: Iterable[tuple[str, object]], check: Callable[[object], ClaimReport], path: Path, settings: object
) -> Iterator[Result]:
    """Each row's result, from ``path`` if it is there, and otherwise checked and added to it as a line.

    A line has a digest of its row and of ``settings``, which stands for all else that the result depends on.
    """
    common = hashlib.sha256(_as_json(settings))
    with path.open("a+b") as stream:
        stream.seek(0)
        for place, row in rows:
            digest, start = hashlib.sha256(common.digest() + _as_json(row)).hexdigest()[:16], stream.tell()
            if (line := stream.readline()).endswith(b"\n"):
                if not line.startswith(_FIRST_FIELD + _as_json(digest)):
                    raise DataError(
                        f"{path} has a result for {place} that came from another row, other sources or other models. "
                        "Give another name, or add --overwrite to start again."
                    )
                yield json.loads(line)
                continue
            stream.truncate(start)  # A run that was killed may have left half a line.
            [result] = ({"digest": digest} | one for one in results([(place, row)], check))
            stream.write(_as_json(result) + b"\n")
            stream.flush()
            yield result
        if stream.read(1):
            raise DataError(f"{path} has results of more rows than there are. Add --overwrite to start again.")


def _as_json(value: object) -> bytes:
    return json.dumps(value, default=str).encode()
