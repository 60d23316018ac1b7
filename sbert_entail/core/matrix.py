"""The five scores of many premises against many hypotheses: exact, and a block at a time."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import psutil

from sbert_entail.core.scoring import CACHED_VALUES, SCORE_NAMES, Features, feature_scores, spans, standardise

# The rows and the columns of a block, and its ``(rows, columns, 5)`` scores.
Block: TypeAlias = tuple[slice, slice, np.ndarray]

_PREMISES, _HYPOTHESES, _FEW = 512, 1024, 4
_CGROUP = Path("/sys/fs/cgroup")

# Work is counted in values read. Below the first figure a compiled loop gains nothing. The second is about what NumPy
# gets through while a loop is compiled.
_SMALL_JOB, _COST_OF_COMPILING = 1 << 15, 1 << 28
_work_so_far: collections.Counter[object] = collections.Counter()


def score_blocks(
    premises: np.ndarray, hypotheses: np.ndarray, scale: float, threads: int = 0, *, standardised: bool = False
) -> Iterator[Block]:
    """Blocks that cover every pair. The embeddings may be mapped from a disk, and may be ``standardised`` already.

    ``threads`` is how many the compiled kernel may use. With 0 it is never loaded.
    """
    compiled = threads and worth_compiling(("scores", premises.shape[1]), len(premises) * hypotheses.size)
    # Against a few rows, preparing the other side is most of the work. That is fastest in pieces that fit the cache.
    piece = 2 * CACHED_VALUES // premises.shape[1]
    for rows in spans(len(premises), _PREMISES if len(hypotheses) > _FEW else piece):
        some = Features.of(premises[rows] if standardised else standardise(premises[rows]), scale)
        for columns in spans(len(hypotheses), _HYPOTHESES if len(premises) > _FEW else piece):
            others = Features.of(hypotheses[columns] if standardised else standardise(hypotheses[columns]), scale)
            if compiled:
                from sbert_entail.core import kernel

                yield rows, columns, kernel.all_scores(some, others, threads)
            else:
                yield rows, columns, _all_scores(some, others)


def worth_compiling(loop: object, work: int) -> bool:
    """Whether to use a compiled loop: numba is installed, and this process has had enough such work to repay it."""
    if work < _SMALL_JOB:
        return False
    _work_so_far[loop] += work
    return _work_so_far[loop] >= _COST_OF_COMPILING and _has_numba()


def free_memory() -> int:
    """The bytes that can still be allocated. A container may allow fewer than the machine has."""
    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # There is no container, or its limit is "max".
        limit, used = (int((_CGROUP / name).read_text()) for name in ("memory.max", "memory.current"))
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        file_cache = sum(int(usage.get(kind, 0)) for kind in ("active_file", "inactive_file"))
        free = min(free, max(0, limit - used + file_cache))
    return free


@functools.cache
def _has_numba() -> bool:
    return importlib.util.find_spec("numba") is not None


def _all_scores(premises: Features, hypotheses: Features) -> np.ndarray:
    (count, width), others = premises.values.shape, len(hypotheses.values)
    scores = np.moveaxis(np.empty((len(SCORE_NAMES), count, others), dtype=np.float32), 0, -1)
    for columns in spans(others, CACHED_VALUES // width // min(count, _FEW)):
        some = hypotheses[columns]
        for rows in spans(count, 2 * CACHED_VALUES // some.values.size):
            scores[rows, columns] = feature_scores(premises[rows, None], some)
    return scores
