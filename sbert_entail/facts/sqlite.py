"""A store in one SQLite file, or in memory. Each process searches its own copy of the topic vectors."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sbert_entail.core.errors import DataError, first_line
from sbert_entail.core.scoring import spans
from sbert_entail.facts.database import Database
from sbert_entail.facts.filters import Filter
from sbert_entail.search.neighbours import largest

# SQLite keeps this in the file's header, to say whose file it is.
APPLICATION_ID = int.from_bytes(b"SEfs")
_SECONDS_TO_WAIT_FOR_A_WRITER = 600
_PRAGMAS = (
    "page_size = 16384",  # A page of the default size would hold one or two rows of vectors, and waste the rest.
    "synchronous = EXTRA",
    "secure_delete = ON",
)
_NAMESPACES_IN_MEMORY = 256
_ROWS_AT_ONCE = 256


def is_store(path: Path) -> bool:
    """Whether the file is one of ours. It is neither locked nor repaired, so another program's file stays as it is."""
    # Closing the file with Python's own close would release the locks of every connection in this process.
    address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # Read the header even if a commit is half written.
            return connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    except sqlite3.Error:
        return False


def byte_rows(blobs: Sequence[bytes]) -> np.ndarray:
    """At least one blob, all of one length, as a matrix."""
    return np.frombuffer(b"".join(blobs), np.int8).reshape(len(blobs), len(blobs[0]))


class _Topics(NamedTuple):
    """A namespace's topic vectors, under their rows' rising ``numbers``, with their ``lengths``."""

    numbers: np.ndarray
    topics: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, numbers: Sequence[int], topics: np.ndarray) -> _Topics:
        return cls(
            np.array(numbers, np.int64), topics, np.sqrt(np.einsum("ij,ij->i", topics, topics, dtype=np.float32))
        )

    def only(self, rows: list[tuple[int]]) -> _Topics:
        kept = np.flatnonzero(np.isin(self.numbers, [number for (number,) in rows]))
        return _Topics(*(part[kept] for part in self))

    def nearest(self, topic: np.ndarray, count: int) -> list[int]:
        if len(self.numbers) <= count:
            return self.numbers.tolist()
        # A few rows at a time are converted, so that they stay in the processor's cache.
        query = topic.astype(np.float32)
        products = [self.topics[span].astype(np.float32) @ query for span in spans(len(self.topics), _ROWS_AT_ONCE)]
        return self.numbers[largest(np.concatenate(products) / self.lengths, count)].tolist()


class SqliteDatabase(Database):
    """It keeps SQLite's rollback journal, and not a write-ahead log, so that the one file holds every commit."""

    errors = sqlite3.Error
    begin_reading = ("BEGIN",)
    begin_writing = ("BEGIN IMMEDIATE",)
    counter_type = "INTEGER PRIMARY KEY"
    topic_as_bytes = "topic"
    create_word_table = ("CREATE VIRTUAL TABLE entail_words USING fts5 (words, detail = none, columnsize = 0)",)
    words_parameter, has_word = "?", "entail_words MATCH ?"

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self.name = "memory" if path is None else str(path)
        self.path = path and path.absolute()
        if path and path.exists() and not (path.is_file() and (not path.stat().st_size or is_store(path))):
            raise DataError(f"{path} is not a fact store, and was left as it is. Name a store, or a new file.")
        self._copies: dict[tuple[int, str], _Topics] = {}  # By generation and namespace, the latest used last.

    def execute(self, statement: str, *parameters: object) -> list[Any]:
        statement = statement.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")
        values = [json.dumps(value) if isinstance(value, list) else value for value in parameters]
        return self._connection.execute(statement, values).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(statement, rows)

    def has_tables(self) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = 'entail_about'"))

    @contextlib.contextmanager
    def changing_schema(self) -> Iterator[None]:
        with self.transaction(self.begin_writing):
            self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            yield

    def create_vector_table(self, topic_width: int) -> None:
        # A number is never used again, so the rows that are new to a reader are those past the last one that it saw.
        self.execute(
            "CREATE TABLE entail_vectors (number INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, "
            "topic BLOB NOT NULL, embedding BLOB NOT NULL, namespace TEXT NOT NULL)"
        )

    def erase_deleted_words(self) -> None:
        self.execute("INSERT INTO entail_words (entail_words) VALUES ('optimize')")

    def topic_parameter(self, topic: np.ndarray) -> bytes:
        return topic.tobytes()

    def topics_from_bytes(self, blobs: Sequence[bytes]) -> np.ndarray:
        return byte_rows(blobs)

    def nearest(self, topic: np.ndarray, where: Filter, count: int, generation: int) -> list[str]:
        key, of_namespace = (generation, where.namespace), "FROM entail_vectors WHERE namespace = ?"
        copy = self._copies.pop(key, None) or _Topics.of([], np.zeros((0, len(topic)), np.int8))
        last = int(copy.numbers.max(initial=0))
        if rows := self.execute(f"SELECT number, topic {of_namespace} AND number > ? ORDER BY number", key[1], last):
            numbers, blobs = zip(*rows, strict=True)
            copy = _Topics(*map(np.concatenate, zip(copy, _Topics.of(numbers, byte_rows(blobs)), strict=True)))
        passing = f"SELECT v.number FROM entail_facts f JOIN entail_vectors v USING (digest) WHERE {where.sql()}"
        wanted = (copy.only(self.execute(passing, *where.parameters)) if where.wanted else copy).nearest(topic, count)
        found = self.execute("SELECT digest FROM entail_vectors WHERE number = ANY(?)", wanted)
        if len(found) < len(wanted):  # Some of the copied vectors have been removed since. Forget all such.
            self._copies[key] = copy.only(self.execute(f"SELECT number {of_namespace}", key[1]))
            return self.nearest(topic, where, count, generation)
        self._copies[key] = copy
        if len(self._copies) > _NAMESPACES_IN_MEMORY:
            del self._copies[next(iter(self._copies))]
        return [digest for (digest,) in found]

    def _begin(self, statements: Sequence[str]) -> None:
        is_new = self._connection is None
        super()._begin(statements)
        if is_new and self.path:  # SQLite itself reads a missing part of the last page as zeros.
            ((pages, page_size),) = self.execute("SELECT * FROM pragma_page_count, pragma_page_size")
            if 0 < self.path.stat().st_size < pages * page_size:
                raise self.damaged("the end of its file is missing")

    def _connect(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self.path or ":memory:", _SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level=None, check_same_thread=False
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _leave_parents_connection(self) -> None:
        """A store in memory is copied to the child whole, and goes on as the child's own."""
        if self.path and self._connection is not None:
            self._connection.close()
            self._connection = None

    def _explained(self, error: Exception) -> Exception:
        is_corrupt = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        if is_corrupt or str(error).startswith(("Could not decode", "no such table")):
            return self.damaged(first_line(error).partition(" with text")[0])
        return OSError(
            f"The store in {self.name} cannot be used: {first_line(error)}. Check its permissions, the free space on "
            "the disk, and that no other program has locked it."
        )
