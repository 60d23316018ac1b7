"""Replaces a saved model or index so that the old and the new never mix, even after a kill.

The folder may also hold the user's files, so it cannot be swapped in one rename. A save instead renames all that it
wrote to a hidden name inside the folder. From then on the new files count: the old ones are deleted and the new ones
move in, and if that is cut short, the next load or save completes it.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sbert_entail.core.files import STAGING_PREFIX, atomic_folder, keep_modes, locked, move_into

T = TypeVar("T")

# The hidden names of the new files while the old ones are deleted, and then while they move in.
_DELETING, _MOVING = STAGING_PREFIX + "deleting", STAGING_PREFIX + "moving"


@dataclass(frozen=True)
class Layout:
    """Which files make up one kind of saved folder.

    Attributes:
        entry_files: loading starts from one of these. They are deleted first and arrive last, so a library that knows
            nothing of an unfinished save fails on one, and never loads a mixture.
        owns: whether a save deletes a file or a subfolder, given its relative path of one or two parts.
    """

    entry_files: tuple[str, ...]
    owns: Callable[[str], object]

    def is_in(self, folder: Path) -> bool:
        """Whether ``folder`` holds such a save, perhaps an unfinished one."""
        return any(os.path.exists(folder / name) for name in (*self.entry_files, _DELETING, _MOVING))

    def replacing(self, folder: Path, check: Callable[[], None] = lambda: None) -> AbstractContextManager[Path]:
        """Give an empty folder to fill, which replaces the save in ``folder`` if the block ends without an error.

        ``check`` may raise to keep what is there. It runs at the start, and again while no other save can intervene.
        """

        def replace(new: Path, folder: Path) -> None:
            with locked(folder):
                self._finish(folder)
                check()
                keep_modes(new, folder)  # Only under the lock are the old files sure to be there.
                new.rename(folder / (_DELETING if self.is_in(folder) else _MOVING))
                self._finish(folder)

        self._finish_stopped_save(folder)
        check()
        return atomic_folder(folder, replace)

    def read(self, folder: Path, load: Callable[[], T]) -> T:
        """Return ``load()``, which reads ``folder``. It is called again if a save overlaps with it."""
        while True:
            self._finish_stopped_save(folder)
            if (before := self._state(folder)) is None:
                continue
            try:
                loaded = load()
            except Exception:
                if self._state(folder) == before:
                    raise
            else:
                if self._state(folder) == before:
                    return loaded

    def _state(self, folder: Path) -> list[tuple[int, int]] | None:
        """A value that changes with every save, or ``None`` during one."""
        state = []
        for name in self.entry_files:
            with suppress(OSError):
                status = (folder / name).stat()
                state.append((status.st_ino, status.st_mtime_ns))
        return None if _is_unfinished(folder) else state

    def _finish_stopped_save(self, folder: Path) -> None:
        if _is_unfinished(folder):
            with locked(folder):  # If that save is alive, this waits for it.
                self._finish(folder)

    def _finish(self, folder: Path) -> None:
        """Each step can be repeated, so it does not matter where an earlier attempt stopped."""
        new = folder / _MOVING
        if _is_real_folder(folder / _DELETING):
            self._delete(folder)
            (folder / _DELETING).rename(new)
        if _is_real_folder(new):
            move_into(new, folder, last=self.entry_files[::-1])
            shutil.rmtree(new)

    def _delete(self, folder: Path) -> None:
        for name in self.entry_files:
            (folder / name).unlink(missing_ok=True)
        subfolders = filter(_is_real_folder, folder.iterdir())
        for path in [*(path for subfolder in subfolders for path in subfolder.glob("*")), *folder.iterdir()]:
            if self.owns(path.relative_to(folder).as_posix()) and os.path.lexists(path):
                shutil.rmtree(path) if _is_real_folder(path) else path.unlink()
                with suppress(OSError):
                    path.parent.rmdir()  # Only if it is now empty.


def _is_unfinished(folder: Path) -> bool:
    return _is_real_folder(folder / _DELETING) or _is_real_folder(folder / _MOVING)


def _is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
