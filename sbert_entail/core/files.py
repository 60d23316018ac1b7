"""Writing files and folders so that a failure leaves what was there before.

Everything is first written to a hidden staging folder, whose writer holds a lock on it. A staging folder that nobody
holds was left by a killed process, and the next write to that place removes it.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from filelock import FileLock

STAGING_PREFIX = ".staging-"

_STAGING_NAME = re.compile(re.escape(STAGING_PREFIX) + r"([0-9a-f]{32})(\.lock)?")
# safetensors and tokenizers are written in Rust, and give the system's error number only in their message.
_RUST_OS_ERROR = re.compile(r"\(os error (\d+)\)")


@contextmanager
def locked(folder: Path, name: str = "folder", *, timeout: float = -1) -> Iterator[None]:
    """Wait until no other thread or process holds the lock ``name`` in ``folder``, and hold it for the block.

    The lock is not re-entrant. It is released if its holder is killed, and its file is removed after the block.
    """
    file = folder / f"{STAGING_PREFIX}{name}.lock"
    with FileLock(file, timeout=timeout):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there filelock removes the file itself.
                file.unlink()


def refuse_input_as_output(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Raise if ``output`` is one of the ``inputs``, under any name or through any link. ``"-"`` is standard input."""
    for name in inputs if os.path.isfile(output) or os.path.isdir(output) else ():
        with suppress(OSError):  # An input that is no file, such as a database's address.
            if os.path.samestat(os.stat(output), os.stat(0 if name == "-" else name)):
                raise ValueError(f"{output} is the input {name}, which writing would destroy. Give another output.")


@contextmanager
def atomic_file(path: Path, *, widest_mode: int = 0o7777) -> Iterator[TextIO]:
    """Give a text stream whose content replaces ``path`` if the block ends without an error.

    The file keeps its mode, or gets the usual one if it is new, less any permission that ``widest_mode`` lacks.
    """
    if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    path = path.resolve()
    with _staging_folder(path.parent) as staging:
        with (staging / path.name).open("w", encoding="utf-8", newline="") as stream:
            yield stream
        _flush(staging)
        keep_modes(staging, path.parent)
        (staging / path.name).chmod(stat.S_IMODE((staging / path.name).stat().st_mode) & widest_mode)
        move_into(staging, path.parent)


def move_into(source: Path, target: Path, last: Sequence[str] = ()) -> None:
    """Move what is in ``source`` into ``target``, replacing files. The names in ``last`` go last, in that order."""
    for entry in sorted(source.iterdir(), key=lambda entry: last.index(entry.name) if entry.name in last else -1):
        if entry.is_dir() and (target / entry.name).is_dir():
            move_into(entry, target / entry.name)
        else:
            os.replace(entry, target / entry.name)


def keep_modes(staging: Path, target: Path) -> None:
    """Give each staged file the mode of the file in ``target`` that it will replace."""
    for entry in staging.rglob("*"):
        old = target / entry.relative_to(staging)
        try:
            mode = old.stat().st_mode
        except FileNotFoundError:
            continue
        if stat.S_ISDIR(mode) != entry.is_dir():
            raise FileExistsError(f"{old} is in the way of what is being saved. Move it, or save elsewhere.")
        if entry.is_file():
            entry.chmod(stat.S_IMODE(mode))


def _replace_files(staging: Path, target: Path) -> None:
    keep_modes(staging, target)
    move_into(staging, target)


@contextmanager
def atomic_folder(path: Path, merge: Callable[[Path, Path], None] = _replace_files) -> Iterator[Path]:
    """Give a folder to fill, whose files move to ``path`` if the block ends without an error.

    A new ``path`` appears in one rename. If it exists, ``merge(filled folder, path)`` moves the files in: by default
    each is replaced whole and keeps its mode, and other files stay. A full disk raises ``OSError``.
    """
    path = path.resolve()
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file. Give a folder to save to.")
    with _staging_folder(path if path.exists() else path.parent) as staging:
        filled = staging / "new"
        filled.mkdir()
        try:
            yield filled
        except Exception as error:
            if not isinstance(error, OSError) and (found := _RUST_OS_ERROR.search(str(error))):
                raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from error
            raise
        _flush(filled)
        if not path.exists():
            try:
                filled.rename(path)
                return
            except OSError:
                if not path.is_dir():  # Otherwise another writer has just made the folder.
                    raise
        merge(filled, path)


@contextmanager
def _staging_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(parent)
    name = uuid.uuid4().hex
    staging = parent / (STAGING_PREFIX + name)
    with locked(parent, name):
        staging.mkdir(mode=0o700)  # Nobody else may read a private file before it has its mode.
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    for name in {found[1] for entry in os.listdir(parent) if (found := _STAGING_NAME.fullmatch(entry))}:
        staging = parent / (STAGING_PREFIX + name)
        # The lock times out, which is an OSError, if the writer is alive.
        with suppress(OSError), locked(parent, name, timeout=0):
            shutil.rmtree(staging) if staging.is_dir() else staging.unlink()


def _flush(staging: Path) -> None:
    for file in filter(Path.is_file, staging.rglob("*")):
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())
