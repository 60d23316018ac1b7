"""The connection to a store's database, and what differs between SQLite and PostgreSQL."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sbert_entail.core.errors import DataError
from sbert_entail.facts.filters import Filter


class Database(ABC):
    """One connection, which threads take in turn.

    Statements are written once for both databases: ``?`` is a parameter, and ``= ANY(?)`` takes a list.

    Attributes:
        name: names the database in messages. It never holds a password.
        path: its file, if it has one.
    """

    name: str
    path: Path | None = None
    # The library's base class of errors, and the SQL that depends on the database.
    errors: type[Exception]
    begin_reading: Sequence[str]
    begin_writing: Sequence[str]
    counter_type: str
    topic_as_bytes: str
    create_word_table: Sequence[str]
    words_parameter: str
    has_word: str

    def __init__(self) -> None:
        self._connection: Any = None
        self._lock, self._is_closed = threading.Lock(), False
        with _forking:
            _databases.add(self)

    @contextlib.contextmanager
    def transaction(self, begin: Sequence[str]) -> Iterator[None]:
        """Commit when the block ends, or roll back if it fails. ``begin`` is the statements that start it."""
        with self._lock:
            if self._is_closed:
                raise ValueError(f"The store in {self.name} is closed. Open it again with FactStore.")
            try:
                try:
                    self._begin(begin)
                    yield
                    self._connection.commit()
                except BaseException:
                    with contextlib.suppress(self.errors):
                        if self._connection is not None:
                            self._connection.rollback()
                    raise
            except self.errors as error:
                raise self._explained(error) from None  # The library's own message may quote a password.

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._is_closed = True

    def damaged(self, cause: str) -> DataError:
        return DataError(f"The store in {self.name} is damaged: {cause}. Restore it from a backup.")

    def _begin(self, statements: Sequence[str]) -> None:
        if self._connection is None:
            self._connection = self._connect()
        for statement in statements:
            self.execute(statement)

    @abstractmethod
    def execute(self, statement: str, *parameters: object) -> list[Any]:
        """Run one statement inside a transaction, and return its rows."""

    @abstractmethod
    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def has_tables(self) -> bool: ...

    @abstractmethod
    def changing_schema(self) -> contextlib.AbstractContextManager[None]:
        """A transaction in which to create or migrate the tables. Only one process at a time is inside it."""

    @abstractmethod
    def create_vector_table(self, topic_width: int) -> None:
        """Create ``entail_vectors``, with the columns ``digest``, ``namespace``, ``embedding`` and ``topic``."""

    @abstractmethod
    def erase_deleted_words(self) -> None:
        """Make the full-text index let go of what has been deleted from it."""

    @abstractmethod
    def topic_parameter(self, topic: np.ndarray) -> object: ...

    @abstractmethod
    def topics_from_bytes(self, blobs: Sequence[bytes]) -> np.ndarray: ...

    @abstractmethod
    def nearest(self, topic: np.ndarray, where: Filter, count: int, generation: int) -> list[str]:
        """The digests of the ``count`` texts nearest to ``topic``, among the current facts that pass the filter.

        ``generation`` changes whenever the vectors are all made again.
        """

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _leave_parents_connection(self) -> None:
        """Called in a new child process, which must not use its parent's connection."""

    @abstractmethod
    def _explained(self, error: Exception) -> Exception:
        """Our error for one of the library's."""


# A fork waits for open transactions. SQLite notes its locks in the process's memory, so a child that was copied in the
# middle of one would believe for ever that the file is locked.
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.Lock()
_held_for_fork = contextlib.ExitStack()


def _before_fork() -> None:
    _forking.acquire()
    _held_for_fork.callback(_forking.release)
    for database in list(_databases):
        _held_for_fork.enter_context(database._lock)


def _after_fork() -> None:
    _held_for_fork.pop_all().close()


def _in_child() -> None:
    for database in list(_databases):
        database._leave_parents_connection()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
