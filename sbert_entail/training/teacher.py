"""A cross-encoder's probabilities, computed once for each pair."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from contextlib import closing

import numpy as np
from huggingface_hub import cached_assets_path, constants

from sbert_entail.core.errors import first_line
from sbert_entail.runtime.judge import Judge
from sbert_entail.training.processes import Pairs, predict_together
from sbert_entail.training.starting_model import load_judge


class Teacher:
    """Its answers are cached beside the Hub's models, under a digest of its weights and the pair. No text is kept."""

    def __init__(self, name: str) -> None:
        self.model = load_judge(name)
        self._judge = Judge(self.model)
        self._fingerprint = self._judge.fingerprint()

    def predict_proba(self, pairs: Pairs) -> np.ndarray:
        """``(n, 3)``. A run that is stopped keeps what it had computed."""
        try:
            path = cached_assets_path("sbert_entail", "teacher") / "v1.sqlite"
            with closing(sqlite3.connect(path, timeout=60)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, e REAL, n REAL, c REAL)")
                return predict_together(lambda some: self._answers(cache, some), pairs, "Asking the teacher")
        except (OSError, sqlite3.DatabaseError) as error:
            raise OSError(
                f"The teacher's cache in {constants.HF_ASSETS_CACHE} cannot be used ({first_line(error)}). "
                "Delete its sbert_entail folder, or set HF_ASSETS_CACHE to a folder that can be written to."
            ) from error

    def _answers(self, cache: sqlite3.Connection, pairs: Pairs) -> np.ndarray:
        def cached(pair: tuple[str, str]) -> tuple[float, ...] | None:
            return cache.execute("SELECT e, n, c FROM answers WHERE key = ?", (self._key(pair),)).fetchone()

        if missing := [pair for pair in pairs if cached(pair) is None]:
            answers = self._judge.predict_proba(missing, show_progress_bar=False).tolist()
            rows = [(self._key(pair), *answer) for pair, answer in zip(missing, answers, strict=True)]
            with cache:
                cache.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)
        return np.array([cached(pair) for pair in pairs])

    def _key(self, pair: tuple[str, str]) -> bytes:
        return hashlib.sha256(json.dumps([self._fingerprint, *pair]).encode()).digest()
