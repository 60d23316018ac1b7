"""A run's data and output folder: whether the folder may be written to, and whose checkpoints are in it."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sbert_entail.core.files import STAGING_PREFIX, atomic_file
from sbert_entail.core.model_folder import RIVAL_FILE
from sbert_entail.core.versions import Format
from sbert_entail.data.pairs import NamedPairs

logger = logging.getLogger(__name__)

CHECKPOINTS = "checkpoints"
# An empty file in each checkpoint that our trainers write.
CHECKPOINT_MARK = ".sbert_entail-checkpoint"

_RECORD = "run.json"
_FORMAT = Format("record of a run", "The run cannot be resumed. Start again with --overwrite.")
# Settings that change how long a run goes on, or where, how fast and what follows it, but not what it is.
_FREE_ON_RESUME = {
    *("epochs", "max_steps", "patience", "eval_steps", "save_steps", "log_steps"),
    *("precision", "gradient_checkpointing", "train", "calibrate", "calibrate_bias", "topic_texts"),
}


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a run needs beside its recipe: the pairs, the output folder, and what to put in the model card."""

    output: Path
    train: Sequence[NamedPairs]
    eval: NamedPairs | None = None
    recipe_name: str = "default"
    resume: bool = False
    overwrite: bool = False
    report_to: Sequence[str] = ()
    license: str | None = None
    quote_examples: int = 0
    revision: str | None = None


def own_checkpoints(folder: str | Path) -> list[Path]:
    """The checkpoints in ``folder`` that this package wrote, whole or not, newest first."""
    paths = [path for path in Path(folder).glob("checkpoint-*") if _is_own(path)]
    return sorted(paths, key=lambda path: int(path.name.removeprefix("checkpoint-")), reverse=True)


def foreign_checkpoints(folder: str | Path) -> list[Path]:
    """The other folders in ``folder`` that a trainer would take for its checkpoints. An empty one does not count."""
    paths = sorted(Path(folder).glob("checkpoint-*"))
    return [path for path in paths if path.is_dir() and any(path.iterdir()) and not _is_own(path)]


def check_output(output: Path, *, resume: bool, overwrite: bool) -> None:
    """Refuse, before any slow work, a folder that would be overwritten unasked or cannot be written."""
    if resume and overwrite:
        raise ValueError("--resume and --overwrite cannot both hold. Leave one out.")
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise NotADirectoryError(f"{nearest} is not a folder that can be written to. Give another --output.")
    held = [path for path in output.glob("*") if not path.name.startswith(STAGING_PREFIX)]
    has_run = (output / CHECKPOINTS / _RECORD).exists()
    if has_run and not any((output / CHECKPOINTS).glob("checkpoint-*")):  # That run left nothing to lose.
        held.remove(output / CHECKPOINTS)
    if held and not overwrite and not (resume and has_run):
        advice = "--resume to go on with its run, --overwrite" if has_run else "--overwrite"
        raise FileExistsError(f"{output} is not empty. Give a new folder, or add {advice} to replace the model in it.")


def claim_output(run: Run, settings: dict[str, Any], digest: str) -> None:
    """Record the run's settings and the ``digest`` of its data, so that ``--resume`` with others is refused."""
    record = run.output / CHECKPOINTS / _RECORD
    settings = settings | {"the data's digest": digest[:16], "revision": run.revision}
    if run.resume and own_checkpoints(record.parent):
        with _FORMAT.reading(record.read_bytes(), record) as saved:
            before = dict(saved["settings"])
        changed = [
            f"{key} was {before[key]!r} and is now {value!r}"
            for key, value in settings.items()
            if key not in _FREE_ON_RESUME and before.get(key, value) != value
        ]
        if changed:
            raise ValueError(
                f"Cannot resume the run in {run.output}: {'; '.join(changed)}. Repeat its command with --resume."
            )
    else:
        if run.resume:
            logger.info("Starting from the first step, since %s holds no checkpoint.", record.parent)
        for checkpoint in own_checkpoints(record.parent):
            shutil.rmtree(checkpoint)
    with atomic_file(record) as stream:
        stream.write(_FORMAT.to_bytes({"settings": settings}).decode())


def _is_own(checkpoint: Path) -> bool:
    from sbert_entail.core.head import HEAD_FILE  # Late, since it loads NumPy and `--help` must be quick.

    if not re.fullmatch(r"checkpoint-\d+", checkpoint.name):
        return False
    # Checkpoints from the first release have no mark. They hold a trainer's state and one of our heads.
    has_head = any((checkpoint / name).exists() for name in (HEAD_FILE, RIVAL_FILE))
    return (checkpoint / CHECKPOINT_MARK).exists() or (has_head and (checkpoint / "trainer_state.json").exists())
