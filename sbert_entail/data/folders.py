"""Which files a user means by some paths, and which of them were not read."""

from __future__ import annotations

import mimetypes
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from sbert_entail.core.errors import DataError
from sbert_entail.data.streams import COMPRESSED_SUFFIXES

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Item = TypeVar("Item")
Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
# Patterns, each set with the folder that it is relative to. Later ones override earlier ones.
Rules: TypeAlias = "list[tuple[Path, GitIgnoreSpec]]"

# By suffix, or by name if there is none. These, and pictures, sound and fonts, hold neither prose nor data.
_SOURCE_CODE = (  # noqa: SIM905
    "bash bat c cc cjs class cmake cmd cpp cs css dart dll dockerfile dylib ex exe exs fish go gradle h hpp hs java "
    "jinja js jsx kt less lock lua m makefile map mjs mk o php pl pm proto ps1 py pyc pyi pyx r rb rs sass scala scss "
    "sh so sql svelte swift tf ts tsx typed vue wasm zsh eot otf ttf webp woff woff2"
).split()
_OUR_REPORT = b'<meta name="generator" content="sbert_entail">'


@dataclass(frozen=True)
class SkippedFile:
    """A file or a folder, or a part of a file, that could hold prose or data and was not read."""

    name: str
    reason: str


class Reading(list[Item]):
    """What some files hold. ``files`` names those that were read. It is complete only if none was ``skipped``."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[str] = []
        self.skipped: list[SkippedFile] = []


def read_files(
    paths: Paths,
    exclude: Sequence[str],
    suffixes: Sequence[str],
    read: Callable[[str, list[SkippedFile]], Iterable[Item]],
) -> Reading[Item]:
    """Call ``read`` once for each file. Its error is raised for a named file, and noted for one in a folder."""
    from pathspec import GitIgnoreSpec

    given = [os.fspath(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]
    excluded = GitIgnoreSpec.from_lines([exclude] if isinstance(exclude, str) else exclude)
    reading: Reading[Item] = Reading()
    named, seen = {os.path.realpath(os.path.expanduser(path)) for path in given}, set()
    for source in given:
        top = Path(source).expanduser()
        rules = [(Path.cwd(), excluded), *([(_absolute(top), excluded)] if top.is_dir() else [])]
        if top.is_dir():
            files = map(str, _walk(top, _outer_gitignores(_absolute(top)), rules, set(), reading.skipped))
        else:
            files = map(str, [] if _matches(top, rules) else [source])
        for file in files:
            if (real := os.path.realpath(os.path.expanduser(file))) in seen:
                continue
            seen.add(real)
            try:
                if real in named or _is_wanted(Path(file), suffixes):
                    reading += list(read(file, reading.skipped))
                    reading.files.append(file)
            except (DataError, OSError) as error:
                if real in named:
                    raise
                reason = getattr(error, "strerror", None) or str(error).removeprefix(file).lstrip(",: ")
                reading.skipped.append(SkippedFile(file, reason))
    return reading


def is_our_page(path: Path) -> bool:
    """Whether a file is a report that this package wrote."""
    with path.open("rb") as stream:
        return _OUR_REPORT in stream.read(2000)


def _is_wanted(path: Path, suffixes: Sequence[str]) -> bool:
    """Whether to read a file that was found in a folder. One that is neither that nor code or media is an error."""
    name = (path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name).lower()
    suffix = name.rpartition(".")[2]
    if suffix in _SOURCE_CODE or (mimetypes.guess_type(name)[0] or "").startswith(("image/", "audio/", "video/")):
        return False
    if not path.is_file():
        raise DataError("is a broken link, or no regular file.")
    if suffix in ("html", "htm"):
        return not is_our_page(path)
    if suffix not in suffixes and path.stat().st_size:
        raise DataError("is of a kind that is not read from a folder. Name it to read it, or exclude it.")
    return suffix in suffixes


def _walk(folder: Path, ignored: Rules, excluded: Rules, seen: set[Path], skipped: list[SkippedFile]) -> Iterator[Path]:
    """The files at any depth, in order of name. A linked folder is followed, once."""
    seen.add(folder.resolve())
    try:
        ignored, entries = [*ignored, *_gitignore(_absolute(folder))], sorted(folder.iterdir())
    except OSError as error:
        skipped.append(SkippedFile(str(folder), error.strerror or str(error)))
        return
    for path in entries:
        is_hidden = path.name.startswith((".", "~$")) or path.name == "node_modules"  # Office's lock files have "~$".
        if is_hidden or _matches(path, ignored) or _matches(path, excluded):
            continue
        if not os.path.isdir(path):
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, ignored, excluded, seen, skipped)


def _gitignore(folder: Path) -> Rules:
    from pathspec import GitIgnoreSpec

    if not (path := folder / ".gitignore").is_file():
        return []
    try:
        return [(folder, GitIgnoreSpec.from_lines(path.read_text("utf-8-sig", "replace").splitlines()))]
    except ValueError as error:
        raise DataError(f"{path} has a pattern that cannot be read ({error}). Mend or remove it.") from error


def _outer_gitignores(folder: Path) -> Rules:
    """The rules from the top of the folder's repository down. A folder that they ignore was named on purpose."""
    top = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
    rules = [rule for parent in reversed(folder.parents) if parent.is_relative_to(top) for rule in _gitignore(parent)]
    return [] if _matches(folder, rules) else rules


def _matches(path: Path, rules: Rules) -> bool:
    path, slash = _absolute(path), "/" * os.path.isdir(path)
    for folder, patterns in reversed(rules):
        name = path.relative_to(folder) if path.is_relative_to(folder) else Path(path.name)
        if (verdict := patterns.check_file(name.as_posix() + slash).include) is not None:
            return verdict
    return False


def _absolute(path: Path) -> Path:
    """Without "..", and with its links as they are."""
    return Path(os.path.abspath(path))
