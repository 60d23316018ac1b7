"""The package's progress bar."""

import os
import threading

from tqdm.auto import tqdm

_SECONDS_BEFORE_IT_APPEARS = 3


class _Bar(tqdm):
    """tqdm's own lock is shared with forked children, so one that is killed while it holds it would hang all others."""

    _lock = threading.RLock()


def progress(action: str, total: int | None, unit: str, show: bool | None = None) -> tqdm:
    """A bar that counts ``unit``, a plural. By default it appears only if the work takes a while."""
    delay = 0 if show else _SECONDS_BEFORE_IT_APPEARS
    return _Bar(total=total, desc=action, unit=f" {unit}", delay=delay, disable=show is False)


if hasattr(os, "register_at_fork"):  # Another thread may hold the lock at that moment.
    os.register_at_fork(after_in_child=lambda: _Bar.set_lock(threading.RLock()))
