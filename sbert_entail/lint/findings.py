"""What a scan found, with the place of each statement in its file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sbert_entail.core.texts import FOR_OTHER_LANGUAGES

if TYPE_CHECKING:
    from sbert_entail.data import statements
    from sbert_entail.data.folders import SkippedFile
    from sbert_entail.search.results import Id, Pair, Results, Statement

# For each id that was searched, the statement as it was read from a file. They are in the order of reading.
Origins: TypeAlias = "Mapping[Id, statements.Statement]"


@dataclass(frozen=True)
class Side:
    """One statement of a finding.

    Attributes:
        place: where it is, for people: ``docs/a.md:12``, ``b.pdf, page 3`` or ``id 7``.
        line: ``None`` where a file is counted in pages, cells or rows.
        before: the statement before it in the same context, if there is one. ``after`` is the next one.
    """

    text: str
    place: str
    context: str = ""
    file: str = ""
    line: int | None = None
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Finding:
    first: Side
    second: Side
    probability: float
    judge: str


class Places:
    """Finds the statements of a search's results in the files that they were read from."""

    def __init__(self, origins: Origins) -> None:
        self._read, self._rows = list(origins.values()), {id_: row for row, id_ in enumerate(origins)}

    def finding(self, pair: Pair) -> Finding:
        return Finding(self.side(pair.first), self.side(pair.second), pair.probability, pair.judge)

    def side(self, statement: Statement) -> Side:
        if (row := self._rows.get(statement.id)) is None:
            return Side(statement.text, f"id {statement.id}", statement.context)
        own = self._read[row]
        line = own.number if own.unit == "line" else None
        place = f"{own.file}:{line}" if line else f"{own.file}, {own.unit} {own.number}"
        return Side(own.text, place, own.context, own.file, line, self._beside(row, -1), self._beside(row, 1))

    def _beside(self, row: int, step: int) -> str:
        if not 0 <= row + step < len(self._read):
            return ""
        own, other = self._read[row], self._read[row + step]
        return other.text if (other.file, other.context) == (own.file, own.context) else ""


def gaps(findings: Results[Finding], skipped: Sequence[SkippedFile]) -> Iterator[str]:
    """A sentence for each thing that was not checked."""
    if findings.unjudged:
        yield f"The budget ran out with {findings.unjudged:,} pairs unread. Raise --budget to read them."
    if findings.unreadable:
        yield f"The model cannot read {findings.unreadable:,} of the statements. {FOR_OTHER_LANGUAGES}"
    for file in skipped:
        yield f"{file.name} was skipped: {file.reason}"


def repository_top() -> Path:
    """The top of the Git repository around the working folder, or else that folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def repository_path(file: str) -> str:
    """A file's path from the top of the repository, as code hosts name it. One outside it stays absolute."""
    path, top = Path(os.path.abspath(os.path.expanduser(file))), repository_top()
    return (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()


def patterns_for(files: Iterable[Path], sources: Sequence[str]) -> Iterator[str]:
    """Patterns that leave the check's own files, such as its baseline, out of the folders that it reads."""
    folders = [Path(source).expanduser().resolve() for source in sources if os.path.isdir(os.path.expanduser(source))]
    for file in map(Path.resolve, files):
        for folder in filter(file.is_relative_to, folders):
            yield "/" + re.sub(r"[^\w/]", r"\\\g<0>", file.relative_to(folder).as_posix())
