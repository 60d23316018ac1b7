"""Findings as a web page."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sbert_entail.core.files import atomic_file
from sbert_entail.core.page import render_page
from sbert_entail.data.folders import SkippedFile
from sbert_entail.lint.differences import differing_words
from sbert_entail.lint.findings import Finding, gaps
from sbert_entail.search.results import Results


def write_page(
    path: Path,
    title: str,
    source: str,
    count: int,
    findings: Results[Finding],
    skipped: Sequence[SkippedFile],
    *,
    is_bad: bool,
    notes: Sequence[str] = (),
) -> None:
    """``count`` statements of ``source`` were searched. ``notes`` say what was left out on purpose."""
    page = render_page(
        "lint/page.html.jinja",
        title=title,
        source=source,
        count=count,
        findings=findings,
        gaps=list(gaps(findings, skipped)),
        notes=notes,
        tone="bad" if is_bad else "unsure",
        differing_words=differing_words,
    )
    with atomic_file(path) as stream:
        stream.write(page)
