"""The statements of an index in memory, with their standardised embeddings, in the order in which they came."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sbert_entail.core.errors import DataError
from sbert_entail.core.scoring import CACHED_VALUES, spans, standardise
from sbert_entail.search.results import Id, Statement

_NEVER = np.iinfo(np.int64).max
# Removed rows are dropped once they are more than this share of all rows.
_MOST_REMOVED = 0.2
# One lock serves all tables, so that a table can be copied and pickled.
_writing = threading.Lock()


@dataclass(frozen=True)
class Snapshot:
    """A table as it was at one moment. Later changes do not show in it, so it is read with no lock.

    It shares its list and arrays with later snapshots, which only append to them. A removed row keeps its place, and
    ``removed_in`` holds the ``version`` from which it is gone.
    """

    statements: list[Statement]
    vectors: np.ndarray
    removed_in: np.ndarray
    version: int
    size: int
    next_id: int

    def live_rows(self) -> np.ndarray:
        return np.flatnonzero(self.removed_in > self.version)

    def removed_rows(self) -> np.ndarray:
        return np.flatnonzero(self.removed_in <= self.version)


class Table:
    """Adding or removing one statement takes constant time on average. Any thread may do either."""

    snapshot: Snapshot
    _row_of: dict[Id, int]
    # These have room for rows to come.
    _vectors: np.ndarray
    _removed_in: np.ndarray

    def __init__(self, statements: list[Statement], vectors: np.ndarray, next_id: int) -> None:
        self._start(statements, vectors, next_id)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._row_of

    def check_new(self, ids: Sequence[Id]) -> None:
        seen: set[Id] = set()
        for id_ in ids:
            if id_ in seen or id_ in self:
                raise DataError(f"The id {id_!r} is used twice. Give another, or remove its statement first.")
            seen.add(id_)

    def append(
        self, ids: list[Id] | None, texts: Sequence[str], contexts: Sequence[str], embeddings: np.ndarray
    ) -> list[Id]:
        """Store the statements, and return their ids. Without ``ids``, they get the next numbers."""
        with _writing:
            now = self.snapshot
            ids = list(range(now.next_id, now.next_id + len(texts))) if ids is None else ids
            self.check_new(ids)
            used, needed = len(now.vectors), len(now.vectors) + len(ids)
            if needed > len(self._vectors):
                room = max(needed, used + used // 2)
                vectors, removed_in = np.empty((room, now.vectors.shape[1]), dtype=np.float32), np.full(room, _NEVER)
                vectors[:used], removed_in[:used] = now.vectors, now.removed_in
                self._vectors, self._removed_in = vectors, removed_in
            for span in spans(len(ids), CACHED_VALUES // now.vectors.shape[1]):
                self._vectors[used:][span] = standardise(embeddings[span])
            new = zip(ids, texts, contexts, strict=True)
            now.statements[used:] = [Statement(id_, text, context=context) for id_, text, context in new]
            self._row_of.update(zip(ids, range(used, needed), strict=True))
            self._publish(needed, max([now.next_id, *(id_ + 1 for id_ in ids if isinstance(id_, int))]))
            return ids

    def remove(self, ids: Sequence[Id]) -> None:
        with _writing:
            if unknown := [id_ for id_ in ids if id_ not in self]:
                raise DataError(
                    f"The index has no id {unknown[0]!r}, so nothing was removed. Check it with `id in index`."
                )
            for id_ in set(ids):
                self._removed_in[self._row_of.pop(id_)] = self.snapshot.version + 1
            self._publish(len(self.snapshot.vectors), self.snapshot.next_id)
            now = self.snapshot
            if now.size < (1 - _MOST_REMOVED) * len(now.vectors):
                rows = now.live_rows()
                self._start([now.statements[row] for row in rows], now.vectors[rows], now.next_id)

    def _start(self, statements: list[Statement], vectors: np.ndarray, next_id: int) -> None:
        self._vectors, self._removed_in = vectors, np.full(len(statements), _NEVER)
        self._row_of = {statement.id: row for row, statement in enumerate(statements)}
        self.snapshot = Snapshot(statements, vectors, self._removed_in, 0, len(statements), next_id)

    def _publish(self, rows: int, next_id: int) -> None:
        self.snapshot = replace(
            self.snapshot,
            vectors=self._vectors[:rows],
            removed_in=self._removed_in[:rows],
            version=self.snapshot.version + 1,
            size=len(self._row_of),
            next_id=next_id,
        )
