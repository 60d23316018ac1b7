"""The statements of a manual, each with its context and a digest by which our own files refer to it."""

from __future__ import annotations

import functools
import hashlib
import re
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
        return hashlib.sha256(re.sub(r"[^a-z0-9]", "", self.text.lower()).encode()).hexdigest()[:6]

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
