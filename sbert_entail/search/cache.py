"""Remembers what the models answered, so that a second scan, or a teacher's next pass, reads only what is new.

An answer is kept under a digest of the model's fingerprint and its input, so none can go stale, and no text is stored.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import hashlib
import json
import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from huggingface_hub import constants

from sbert_entail.core.protocols import Encoder, PairJudge
from sbert_entail.search.judges import Judges

logger = logging.getLogger(__name__)

# A release with another layout takes another name.
_FILE = "answers-1.sqlite"
_DAYS_KEPT = 30
_SECONDS_TO_WAIT = 30


class Cache:
    """A SQLite file that only its owner can read. If it cannot be used, the models run as if there were none."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or Path(constants.HF_ASSETS_CACHE, "sbert_entail")) / _FILE
        self._today, self._is_usable = datetime.date.today().toordinal(), True
        with self._failure_reported():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with self._transaction() as database:
                database.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, used INTEGER, answer BLOB)")
                database.execute("DELETE FROM answers WHERE used < ?", [self._today - _DAYS_KEPT])

    def model(self, model: Encoder) -> Encoder:
        return cast(Encoder, _CachedModel(lambda: model, self))

    def judge(self, judge: PairJudge) -> PairJudge:
        return _CachedJudge(lambda: judge, self)

    def judges(self, judges: Judges | bool) -> Judges | bool:
        """The same judges, each still opened only when it is first needed."""
        if not isinstance(judges, Judges):
            return judges
        second = _CachedJudge(lambda: judges.second, self) if judges.is_cascade else None
        return Judges(_CachedJudge(lambda: judges.first, self), second)

    def answers(self, fingerprint: str, inputs: Sequence[Any], run: Callable[[list[Any]], np.ndarray]) -> np.ndarray:
        """A row for each input. ``run`` is given those that are not known."""
        keys = [hashlib.sha256(json.dumps([fingerprint, one]).encode()).digest() for one in inputs]
        known: dict[bytes, bytes] = {}
        if self._is_usable:
            with self._failure_reported(), self._transaction() as database:
                for key in keys:
                    known.update(database.execute("SELECT key, answer FROM answers WHERE key = ?", [key]))
                touched = [(self._today, key) for key in known]
                database.executemany("UPDATE answers SET used = ?1 WHERE key = ?2 AND used < ?1", touched)
        if new := {key: one for key, one in zip(keys, inputs, strict=True) if key not in known}:
            rows = np.asarray(run(list(new.values())), "<f4")
            known.update(zip(new, map(np.ndarray.tobytes, rows), strict=True))
            if self._is_usable:
                with self._failure_reported(), self._transaction() as database:
                    added = [(key, self._today, known[key]) for key in new]
                    database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", added)
        return np.array([np.frombuffer(known[key], "<f4") for key in keys])

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self.path, _SECONDS_TO_WAIT)) as database, database:
            yield database

    @contextlib.contextmanager
    def _failure_reported(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self._is_usable = False
            logger.warning("Going on without the cache %s: %s. If it is damaged, delete it.", self.path, error)


class _Cached:
    """Stands for a model, and passes on all that it does not answer itself."""

    def __init__(self, open_model: Callable[[], Any], cache: Cache) -> None:
        self._model, self._cache = functools.cache(open_model), cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model(), name)

    @functools.cached_property
    def _fingerprint(self) -> str:
        return self._model().fingerprint()


class _CachedModel(_Cached):
    def embed_texts(self, texts: list[str], **options: Any) -> np.ndarray:
        return self._cache.answers(self._fingerprint, texts, lambda new: self._model().embed_texts(new, **options))


class _CachedJudge(_Cached):
    def predict_proba(self, pairs: Sequence[Sequence[str]], **options: Any) -> np.ndarray:
        return self._cache.answers(self._fingerprint, pairs, lambda new: self._model().predict_proba(new, **options))
