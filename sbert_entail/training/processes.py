"""Work before training, when a launcher has started several processes. With one process, it is simply done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm.auto import trange

_Result = TypeVar("_Result")
Pairs = Sequence[tuple[str, str]]

_PAIRS_IN_A_ROUND = 128


def on_first_process(work: Callable[[], _Result]) -> _Result:
    """The first process does the work, and all get its result or its error. It must be quick, since they wait."""
    return _from_each_process(work if PartialState().is_main_process else lambda: None)[0]


def predict_together(predict: Callable[[Pairs], np.ndarray], pairs: Pairs, title: str) -> np.ndarray:
    """``predict(pairs)``, shared among the processes in short rounds, so that none waits long enough to time out."""
    state, answers = PartialState(), {}
    distinct = sorted(set(pairs), key=lambda pair: (len("".join(pair)), pair))
    size = _PAIRS_IN_A_ROUND * state.num_processes
    for start in trange(0, len(distinct), size, desc=title, disable=not state.is_main_process):
        own = distinct[start + state.process_index : start + size : state.num_processes]
        for part in _from_each_process(lambda own=own: dict(zip(own, predict(own), strict=True)) if own else {}):
            answers.update(part)
    return np.array([answers[pair] for pair in pairs], dtype=np.float32)


def _from_each_process(work: Callable[..., Any]) -> list[Any]:
    """Every process's result. An error in one is raised in all, or the others would wait for it."""
    try:
        outcome = work()
    except (OSError, ValueError) as error:
        outcome = error
    outcomes: list[Any] = gather_object([outcome])
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes
