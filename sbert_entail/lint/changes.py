"""Which statements are new since a Git commit."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sbert_entail.core.errors import DataError
from sbert_entail.lint.findings import Origins, repository_path

if TYPE_CHECKING:
    from sbert_entail.data.statements import Statement
    from sbert_entail.search.results import Id, Pair, Results


def commit_of(revision: str) -> str:
    found = _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if found is None:
        raise DataError(
            f"{revision} is not a commit of a Git repository around the working folder. Check the name, and in a "
            "shallow clone fetch it first."
        )
    return found.decode().strip()


def changed_since(commit: str, origins: Origins, read: Callable[[str], Iterable[Statement]]) -> list[Id]:
    """The ids of the statements that their file did not hold, in that context, at the commit. ``read`` reads a file."""
    unchanged_files: set[str] = set()
    earlier: set[tuple[str, str, str]] = set()
    for file in {statement.file for statement in origins.values()}:
        path, content = Path(file).expanduser(), _git("cat-file", "blob", f"{commit}:{repository_path(file)}")
        if content and content == path.read_bytes():
            unchanged_files.add(file)
        elif content:
            earlier |= {(file, old.text, old.context) for old in _statements_in(content, path.name, read)}
    return [
        id_
        for id_, now in origins.items()
        if now.file not in unchanged_files and (now.file, now.text, now.context) not in earlier
    ]


def at_changed_places(pairs: Results[Pair], changed: set[Id], store: Any) -> Results[Pair]:
    """Each pair with a changed statement second. If a statement has copies, it is the copy that has changed."""

    def changed_copy(fact: Any) -> Any:
        return next((store.get(id_) for id_ in (fact.id, *fact.copies) if id_ in changed), fact)

    def moved(pair: Pair) -> Pair:
        first, second = sorted(map(changed_copy, (pair.first, pair.second)), key=lambda fact: fact.id in changed)
        return replace(pair, first=first, second=second)

    return pairs.converted(moved)


def _statements_in(content: bytes, name: str, read: Callable[[str], Iterable[Statement]]) -> list[Statement]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        try:
            return list(read(str(Path(folder, name))))
        except DataError:  # Then all that the file holds now is new.
            return []


def _git(*arguments: str) -> bytes | None:
    """What the command prints, or ``None`` if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, check=False)
    return None if done.returncode else done.stdout
