"""A cross-encoder's probabilities, in our label order, computed once for each pair."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from huggingface_hub import cached_assets_path
from sentence_transformers import CrossEncoder
from tqdm.auto import tqdm

from sbert_entail import hub
from sbert_entail.errors import ModelError, first_line
from sbert_entail.labels import LABELS, label_name

_CHUNK = 256


class Teacher:
    """Its answers are cached beside the Hub's models, under a digest of its weights and the pair. No text is kept."""

    def __init__(self, name: str) -> None:
        with hub.explained_loading(name):
            self.model = CrossEncoder(name)
        labels = [label for _, label in sorted(self.model.config.id2label.items())]
        names = [label_name(label) for label in labels]
        if sorted(map(str, names)) != sorted(LABELS):
            raise ModelError(
                f"The teacher {name} has the labels {labels}. Choose a cross-encoder whose config names "
                "entailment, neutral and contradiction in id2label."
            )
        self._order = [names.index(label) for label in LABELS]
        self._digest = hashlib.sha256(repr(names).encode())
        for parameter in self.model.parameters():
            self._digest.update(parameter.detach().flatten()[-64:].float().cpu().numpy().tobytes())

    def predict_proba(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """``(n, 3)``. A run that is stopped keeps what it had computed."""
        path = cached_assets_path("sbert_entail", "teacher") / "v1.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=60)) as cache:
                return self._through(cache, pairs)
        except sqlite3.DatabaseError as error:
            raise OSError(f"The teacher's cache {path} cannot be used ({first_line(error)}). Delete it.") from error

    def _through(self, cache: sqlite3.Connection, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        cache.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, e REAL, n REAL, c REAL)")

        def cached(pair: tuple[str, str]) -> tuple[float, ...] | None:
            return cache.execute("SELECT e, n, c FROM answers WHERE key = ?", (self._key(pair),)).fetchone()

        missing = sorted({pair for pair in pairs if cached(pair) is None}, key=lambda pair: (len("".join(pair)), pair))
        for start in tqdm(range(0, len(missing), _CHUNK), desc="Asking the teacher", disable=not missing):
            chunk = missing[start : start + _CHUNK]
            answers = self.model.predict(chunk, apply_softmax=True, show_progress_bar=False)[:, self._order].tolist()
            with cache:
                rows = [(self._key(pair), *answer) for pair, answer in zip(chunk, answers, strict=True)]
                cache.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)
        return np.array([cached(pair) for pair in pairs], dtype=np.float32).reshape(-1, len(LABELS))

    def _key(self, pair: tuple[str, str]) -> bytes:
        digest = self._digest.copy()
        digest.update(json.dumps(pair).encode())
        return digest.digest()
