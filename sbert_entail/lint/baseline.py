"""A file of findings that a team has accepted, so that only new ones fail its check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from sbert_entail.core.files import atomic_file
from sbert_entail.core.versions import Format
from sbert_entail.data.statements import Statement
from sbert_entail.lint.findings import Finding, repository_path, repository_top

_FORMAT = Format("baseline", "Restore it, or delete it and write it again with --update-baseline.")


class _Quoted(NamedTuple):
    """A statement as a baseline holds it. It has no line, so that moving it changes nothing."""

    text: str
    context: str
    file: str


class Baseline:
    """The accepted pairs in a file, which need not exist yet, set against the ``statements`` that were just read."""

    def __init__(self, path: Path, statements: Collection[Statement]) -> None:
        self._path = path
        self._present = {(one.text, one.context) for one in statements}
        self._texts = {one.text for one in statements}
        self._files = set(map(repository_path, {one.file for one in statements}))
        self._by_texts: dict[tuple[str, str], list[tuple[_Quoted, _Quoted]]] = defaultdict(list)
        for first, second in _read_pairs(path) if path.exists() else ():
            self._by_texts[first.text, second.text].append((first, second))

    def accepts(self, finding: Finding) -> bool:
        first, second = _quoted(finding)
        accepted = self._by_texts.get((first.text, second.text), ())
        return any(self._is_same(one, first) and self._is_same(other, second) for one, other in accepted)

    def update(self, findings: Iterable[Finding]) -> None:
        """Add the findings, and drop the pairs of which a statement is gone. Those of files that were not read stay."""
        found = set(map(_quoted, findings))
        texts_found = {(first.text, second.text) for first, second in found}
        kept = {
            pair
            for texts, pairs in self._by_texts.items()
            for pair in pairs
            if not any(self._is_gone(side, is_found_again=texts in texts_found) for side in pair)
        }
        accepted = [{"first": first._asdict(), "second": second._asdict()} for first, second in sorted(found | kept)]
        for first, second in found - kept:
            self._by_texts[first.text, second.text].append((first, second))
        with atomic_file(self._path) as stream:
            stream.write(_FORMAT.to_bytes({"accepted": accepted}).decode())

    def _is_same(self, accepted: _Quoted, found: _Quoted) -> bool:
        """The same words in another context are another statement, unless they have left the old context."""
        return accepted.context == found.context or (accepted.text, accepted.context) not in self._present

    def _is_gone(self, side: _Quoted, *, is_found_again: bool) -> bool:
        """Whether it was deleted or reworded, or has moved and is about to be listed in its new place."""
        if (side.text, side.context) in self._present:
            return is_found_again and not (repository_top() / side.file).exists()
        was_looked_for = side.file in self._files or not (repository_top() / side.file).exists()
        return was_looked_for and (is_found_again or side.text not in self._texts)


def is_baseline(path: Path) -> bool:
    with path.open("rb") as stream:
        return b'"accepted"' in stream.read(100)


def _read_pairs(path: Path) -> list[tuple[_Quoted, _Quoted]]:
    with _FORMAT.reading(path.read_bytes(), path) as saved:
        return [_ordered(_Quoted(**pair["first"]), _Quoted(**pair["second"])) for pair in saved["accepted"]]


def _quoted(finding: Finding) -> tuple[_Quoted, _Quoted]:
    sides = finding.first, finding.second
    return _ordered(*(_Quoted(side.text, side.context, repository_path(side.file)) for side in sides))


def _ordered(first: _Quoted, second: _Quoted) -> tuple[_Quoted, _Quoted]:
    return min(first, second), max(first, second)
