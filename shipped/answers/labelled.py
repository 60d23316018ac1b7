"""Answers whose faults are known, and judges that remember what they read. Fitting and measuring both use them."""

from __future__ import annotations

import functools
import random
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sbert_entail import Judge
from sbert_entail.data.documents import Document, read_documents
from shipped.manuals.fetch import manual_folder, names
from shipped.pairs.public import read_rows

_FAULT = re.compile(r"<<([^|]*)\|(.*?)>>")
_read = functools.cache(read_documents)


@dataclass(frozen=True)
class Answer:
    """``faults`` has the start and the end of each span that lacks support."""

    task: str
    text: str
    sources: Sequence[str | Document]
    question: str | None
    faults: Sequence[tuple[int, int]]


def ragtruth(data: Path, split: str, documents: int | None = None) -> list[Answer]:
    """The answers about so many documents, or about all. A smaller sample is the start of a larger one."""
    by_document = defaultdict(list)
    for row in read_rows(data, f"answers/ragtruth_{split}"):
        faults = [(span["start"], span["end"]) for span in row["spans"]]
        by_document[row["source_id"]].append(
            Answer(row["task"], row["answer"], row["contexts"], row["question"], faults)
        )
    chosen = random.Random(0).sample(list(by_document.values()), len(by_document))[:documents]
    return [answer for answers in chosen for answer in answers]


def chats(split: str) -> Iterator[Answer]:
    """Each answer of ``chats.txt`` without a fault, and then with each of its faults alone."""
    for chat in Path(__file__).with_name("chats.txt").read_text(encoding="utf-8").split("\n== ")[1:]:
        heading, _, written = chat.strip().partition("\n")
        page, _, question = heading.partition(": ")
        manual, _, file = page.partition("/")
        if manual in names(split):
            yield from with_and_without_faults(written, _read(manual_folder(manual) / file), question)


def with_and_without_faults(written: str, sources: Sequence[str | Document], question: str) -> Iterator[Answer]:
    """``<<right|wrong>>`` marks each fault."""
    yield Answer("chat", _FAULT.sub(r"\1", written), sources, question, [])
    for fault in _FAULT.finditer(written):
        before, after = (_FAULT.sub(r"\1", side) for side in (written[: fault.start()], written[fault.end() :]))
        yield Answer("chat", before + fault[2] + after, sources, question, [(len(before), len(before) + len(fault[2]))])


class RememberingJudge:
    """A ready-made judge whose readings are kept in a file, by its weights and the pair."""

    def __init__(self, name: str, folder: Path) -> None:
        self._judge = Judge(name)
        self.name, self.settings, self.labels = name, self._judge.settings, self._judge.labels
        self.text_checker = self._judge.text_checker
        folder.mkdir(parents=True, exist_ok=True)
        self._file = sqlite3.connect(folder / f"readings-{self._judge.fingerprint()}.db", timeout=60)
        self._file.execute("CREATE TABLE IF NOT EXISTS readings (pair TEXT PRIMARY KEY, probabilities BLOB)")

    def predict_proba(self, pairs: Sequence[Sequence[str]], *, show_progress_bar: bool | None = None) -> np.ndarray:
        if new := [pair for pair in pairs if not self._saved(pair)]:
            rows = zip(map("\n".join, new), map(np.ndarray.tobytes, self._judge.predict_proba(new)), strict=True)
            with self._file:
                self._file.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?)", rows)
        return np.array([np.frombuffer(self._saved(pair)[0], np.float32) for pair in pairs])

    def _saved(self, pair: Sequence[str]) -> tuple[bytes]:
        return self._file.execute("SELECT probabilities FROM readings WHERE pair = ?", ["\n".join(pair)]).fetchone()
