"""Stopping at a checkpoint, and resuming from one, without harm to checkpoints that another program wrote."""

from __future__ import annotations

import json
import logging
import shutil
import signal
import threading
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_utils import TrainOutput

from sbert_entail.training.output import CHECKPOINT_MARK, foreign_checkpoints, own_checkpoints

logger = logging.getLogger(__name__)


class ResumableTrainer(Trainer):
    """Makes a trainer safe to stop and to resume. List it first among the base classes.

    Ctrl-C or SIGTERM leaves a checkpoint, and ``resume_from_checkpoint=True`` takes the last that was written whole.
    A checkpoint that this package did not write is never resumed from unasked, overwritten or deleted.
    """

    _foreign: Sequence[Path] = ()

    def last_checkpoint(self) -> str | None:
        """The newest checkpoint in the output folder that training can go on from."""
        return next((str(path) for path in own_checkpoints(self.args.output_dir) if _is_whole(path)), None)

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        with self.args.main_process_first(local=False):
            self._foreign = foreign_checkpoints(self.args.output_dir)
            if resume_from_checkpoint and self.args.should_save:
                self._remove_unfinished_checkpoints()
        self.accelerator.wait_for_everyone()
        if self._foreign and self.args.save_total_limit and self.args.save_strategy != "no":
            raise _in_the_way(self._foreign[0], "the limit on the number of checkpoints would delete it")
        if resume_from_checkpoint is True and not (resume_from_checkpoint := self.last_checkpoint()):
            raise ValueError(
                f"{self.args.output_dir} holds no whole checkpoint that sbert_entail wrote. "
                "Give the path of a checkpoint, or leave out resume_from_checkpoint."
            )
        with ExitStack() as stack:
            # Mixed precision would otherwise stay on, and the model would not predict as its saved copy does.
            stack.callback(lambda: self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False))
            if self.args.save_strategy != "no" and threading.current_thread() is threading.main_thread():
                CheckpointOnSignal(self).listen(stack)
            return super().train(resume_from_checkpoint, *args, **kwargs)

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        """A checkpoint begins with this call, so it is marked as ours before anything else is written."""
        checkpoint = Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")
        if self.is_in_train and output_dir and Path(output_dir) == checkpoint:
            if checkpoint in self._foreign:
                raise _in_the_way(checkpoint, "this run would overwrite it")
            checkpoint.mkdir(parents=True, exist_ok=True)
            (checkpoint / CHECKPOINT_MARK).touch()
        super().save_model(output_dir, *args, **kwargs)

    def _save(self, *args: Any, **kwargs: Any) -> None:
        """Transformers calls this on every rank, and sentence-transformers expects it on the first alone."""
        if self.args.should_save:
            super()._save(*args, **kwargs)

    def _remove_unfinished_checkpoints(self) -> None:
        """Left in place, they would count towards the limit and push out a whole one."""
        for path in own_checkpoints(self.args.output_dir):
            if _is_whole(path):
                return
            logger.warning("%s was not written to its end, and is removed.", path)
            shutil.rmtree(path)


class TrainingInterrupted(KeyboardInterrupt):
    """Training stopped on a signal, after writing a checkpoint."""


class CheckpointOnSignal(TrainerCallback):
    """Ctrl-C or SIGTERM finishes the step, saves and raises. A second Ctrl-C stops at once."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._signalled = self._stopping = False

    def listen(self, stack: ExitStack) -> None:
        """Take over both signals until ``stack`` closes."""
        self._trainer.add_callback(self)
        stack.callback(self._trainer.remove_callback, self)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, self._handle) or signal.SIG_DFL)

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
            raise TrainingInterrupted(f"Stopped after step {state.global_step}. {args.output_dir} has its checkpoint.")


def _in_the_way(checkpoint: Path, danger: str) -> FileExistsError:
    return FileExistsError(
        f"{checkpoint} was not written by sbert_entail, and {danger}. Move it away, or train in another folder."
    )


def _is_whole(checkpoint: Path) -> bool:
    """The trainer writes its state last. The other files are checked too, since a power cut keeps no order."""
    try:
        for path in (checkpoint / "trainer_state.json", *checkpoint.glob("modules.json")):
            json.loads(path.read_bytes())
        for weights in checkpoint.rglob("*.safetensors"):
            with safe_open(weights, "pt"):
                pass
    except (FileNotFoundError, ValueError, SafetensorError):
        return False
    return all(zipfile.is_zipfile(path) for path in checkpoint.glob("*.pt*"))
