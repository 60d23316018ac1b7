"""Leaving a checkpoint when asked to stop, and finding the last one that was written whole."""

from __future__ import annotations

import json
import logging
import re
import shutil
import signal
import threading
import zipfile
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

logger = logging.getLogger(__name__)


class TrainingInterrupted(KeyboardInterrupt):
    """Training stopped on a signal, after writing a checkpoint."""


class CheckpointOnSignal(TrainerCallback):
    """While entered, Ctrl-C or SIGTERM finishes the step, saves and raises. A second Ctrl-C stops at once."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._handlers: dict[int, Any] = {}
        self._signalled = self._stopping = False

    def __enter__(self) -> Self:
        if self._trainer.args.save_strategy != "no" and threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._handle) for number in (signal.SIGINT, signal.SIGTERM)}
            self._trainer.add_callback(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handlers:
            self._trainer.remove_callback(self)
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _: object) -> None:
        if self._signalled and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signalled = True

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._stopping = self._signalled
        if args.world_size > 1:  # A signal may reach one rank a step before the others, or reach only one.
            votes = self._trainer.accelerator.reduce(torch.tensor(float(self._signalled), device=args.device), "sum")
            self._stopping = bool(votes > 0)
        if self._stopping:
            control.should_save = True
            control.should_evaluate &= args.save_strategy != "best"  # That strategy would cancel the save.

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._stopping:
            self._trainer.accelerator.wait_for_everyone()
            raise TrainingInterrupted(
                f"Stopped after step {state.global_step}, with a checkpoint in {args.output_dir}."
            )


def last_whole_checkpoint(folder: str | Path | None, *, tidy: bool = False) -> str | None:
    """The newest checkpoint that can be resumed from. ``tidy`` deletes newer ones that a kill left unfinished."""
    numbered = {
        int(number[1]): path
        for path in Path(folder or ".").glob("checkpoint-*")
        if (number := re.fullmatch(r"checkpoint-(\d+)", path.name))
    }
    for _, path in sorted(numbered.items(), reverse=True):
        if _is_whole(path):
            return str(path)
        if tidy:  # Left there, it would count towards the limit and push a whole one out.
            logger.warning("%s was not written to its end, and is removed.", path)
            shutil.rmtree(path)
    return None


def _is_whole(checkpoint: Path) -> bool:
    """The trainer writes its state last. The other files are checked too, since a power cut keeps no order."""
    try:
        for name in ("trainer_state.json", "modules.json"):
            json.loads((checkpoint / name).read_bytes())
        for weights in checkpoint.rglob("*.safetensors"):
            with safe_open(weights, "pt"):
                pass
    except (FileNotFoundError, ValueError, SafetensorError):
        return False
    return all(zipfile.is_zipfile(path) for path in checkpoint.glob("*.pt*"))
