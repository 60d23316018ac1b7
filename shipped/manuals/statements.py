"""The statements of a manual, each with its context and a digest by which our own files refer to it."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sbert_entail.core.texts import in_context
from sbert_entail.data.documents import read_documents
from shipped.manuals.fetch import manual_folder


class Statement(NamedTuple):
    text: str
    context: str
    page: str
    kind: str

    @property
    def digest(self) -> str:
        """It depends on the letters and digits alone, so that it outlasts changes to how markup is read."""
        return _digest(self.text)[:6]

    @property
    def digest_in_context(self) -> str:
        """It tells apart the same words under different headings."""
        return _digest(self.with_context)[:7]

    @property
    def with_context(self) -> str:
        return in_context(self.text, self.context)


@functools.cache
def statements(manual: str) -> list[Statement]:
    """Its sentences as a scan reads them, without headings, fragments and the very long."""
    return [
        Statement(sentence.plain, sentence.context, Path(document.name).name, sentence.kind)
        for document in read_documents(manual_folder(manual))
        for sentence in document.sentences()
        if sentence.kind != "heading" and 2 <= len(sentence.plain.split()) <= 55
    ]


def listed_pairs(file: Path, digest_of: Callable[[Statement], str]) -> list[tuple[Statement, Statement]]:
    """The pairs of a file whose lines each name a manual and the digests of two of its statements."""
    rows = [line.split() for line in file.read_text("utf-8").splitlines()]
    known = {(manual, digest_of(one)): one for manual in {row[0] for row in rows} for one in statements(manual)}
    found = [(known.get((manual, first)), known.get((manual, second))) for manual, first, second in rows]
    return [(first, second) for first, second in found if first and second]


def _digest(text: str) -> str:
    return hashlib.sha256(re.sub(r"[^a-z0-9]", "", text.lower()).encode()).hexdigest()
