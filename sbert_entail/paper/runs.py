"""Trains and scores each row on each corpus, and notes every finished step, so that a stop loses little.

A run's folder holds its ``model`` and a record. Processes that share an output folder take different runs.
"""

from __future__ import annotations

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from transformers import set_seed

from sbert_entail.core.files import atomic_file, atomic_folder
from sbert_entail.core.versions import Format
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.evaluation.report import evaluate_pairs
from sbert_entail.model.encoding import warn_of_cut_texts
from sbert_entail.model.entailment_model import HEAD_NAME, EntailmentModel
from sbert_entail.model.head import EntailmentHead
from sbert_entail.paper.lstm import bilstm
from sbert_entail.paper.plan import Row, Scale
from sbert_entail.paper.rival import Architecture, RivalLoss, RivalModel
from sbert_entail.paper.scoring import outcomes
from sbert_entail.paper.sets import Corpus, digest
from sbert_entail.paper.word_vectors import word_vectors
from sbert_entail.training.output import CHECKPOINTS, Run
from sbert_entail.training.recipe import Recipe
from sbert_entail.training.run import fit, train
from sbert_entail.training.starting_model import load_encoder

logger = logging.getLogger(__name__)

_RECORD = "record.json"
_START_AGAIN = "Give another --output, or delete that run's folder to train it again."
_FORMAT = Format("record of a run", _START_AGAIN)


@dataclass(frozen=True)
class Job:
    """One row, trained on one corpus and scored on ``sets``."""

    row: Row
    corpus: Corpus
    sets: Mapping[str, NamedPairs]
    scale: Scale
    output: Path

    @property
    def folder(self) -> Path:
        return self.output / self.corpus.name / self.row.name

    def read(self) -> dict[str, Any]:
        """What has been done so far. A record of other settings or data is refused."""
        settings, path = self.scale.settings_for(self.row) | self.corpus.digests, self.folder / _RECORD
        if not path.exists():
            if (self.folder / "model").exists():
                raise FileExistsError(f"{self.folder} holds a model, and no record of its run. {_START_AGAIN}")
            return {"settings": settings, "trials": {}, "sets": {}}
        with _FORMAT.reading(path.read_bytes(), path) as record:
            changed = [key for key in settings if record["settings"][key] != settings[key]]
        if changed:
            was = "; ".join(f"{key} was {record['settings'][key]!r} and is now {settings[key]!r}" for key in changed)
            raise ValueError(f"{self.folder} holds another run: {was}. {_START_AGAIN}")
        return record

    def write(self, record: Mapping[str, Any]) -> None:
        with atomic_file(self.folder / _RECORD) as stream:
            stream.write(_FORMAT.to_bytes(record).decode())


def run_all(jobs: Sequence[Job]) -> None:
    for job in jobs:  # Refuse before the first slow step.
        job.read()
    for timeout in (0, -1):  # The second pass waits for the runs that another process took.
        for number, job in enumerate(jobs, 1):
            job.folder.mkdir(parents=True, exist_ok=True)
            try:
                held = FileLock(job.folder / ".lock").acquire(timeout)
            except Timeout:
                continue
            with held:
                _finish(job, f"Run {number} of {len(jobs)}, {job.row.title} on {job.corpus.name}")


def _finish(job: Job, title: str) -> None:
    record = job.read()
    for rate in job.scale.rates_for(job.row):
        if str(rate) not in record["trials"]:
            logger.info("%s: training%s.", title, f" at the rate {rate:g}" if rate else "")
            record["trials"][str(rate)] = _train(job, rate)
            job.write(record)
    record["rate"] = max(record["trials"], key=lambda rate: record["trials"][rate]["dev_accuracy"])
    for rate in record["trials"]:
        trial = job.folder / f"rate-{rate}"
        if rate != record["rate"]:
            shutil.rmtree(trial, ignore_errors=True)
        elif trial.exists():
            shutil.rmtree(trial / CHECKPOINTS, ignore_errors=True)
            trial.rename(job.folder / "model")
    due = {
        name: data
        for name, data in job.sets.items()
        if record["sets"].get(name, {}).get("digest") != digest(data.pairs)
    }
    if not due:
        return
    model = (RivalModel if job.row.is_rival else EntailmentModel)(job.folder / "model")
    record |= _describe(model)
    for name, data in due.items():
        logger.info("%s: scoring %s.", title, name)
        record["sets"][name] = outcomes(model, data)
        job.write(record)


def _train(job: Job, rate: float) -> dict[str, Any]:
    row, scale = job.row, job.scale
    recipe = scale.recipe(row, job.corpus.name, scale.encoder if row.encoder == "sbert" else _bilstm(job), rate)
    run = Run(output=job.folder / f"rate-{rate}", train=[job.corpus.train], eval=job.corpus.dev, resume=True)

    def build(recipe: Recipe, run: Run) -> tuple[RivalModel, RivalLoss]:
        layers = 0 if row.encoder == "sbert" else scale.mlp_layers
        architecture = Architecture(row.head, row.encoder == "attention", layers, recipe.init)
        model = RivalModel.on(load_encoder(recipe, run), architecture)
        warn_of_cut_texts(model, list({*job.corpus.train.pairs.premises, *job.corpus.train.pairs.hypotheses}))
        return model, RivalLoss(model, recipe.head_learning_rate)

    if row.is_rival:
        model, summary, _ = fit(recipe, run, build)
        model.save(run.output)
        report = evaluate_pairs(model, job.corpus.dev)
    else:
        summary = train(recipe, run)
        report = summary["eval"] if summary else {}
    assert summary is not None  # There is one process.
    trial = {key: summary[key] for key in ("pairs", "steps", "best_step", "seconds")}
    return trial | {"dev_accuracy": report["accuracy"]}


def _bilstm(job: Job) -> str:
    """The untrained encoder, from which every row of a corpus starts."""
    scale, sets = job.scale, (job.corpus.train, *job.corpus.columns.values())
    key = json.dumps([scale.vectors, scale.hidden, scale.seed, job.corpus.digests["training data"]])
    folder = job.folder.parent.resolve() / f"untrained-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
    with FileLock(job.folder.parent / ".lock"):
        if not folder.exists():
            texts = (text for data in sets for text in (*data.pairs.premises, *data.pairs.hypotheses))
            words = word_vectors(scale.vectors, texts)
            set_seed(scale.seed)
            with atomic_folder(folder) as staging:
                bilstm(words, scale.hidden).save(str(staging), create_model_card=False)
    return str(folder)


def _describe(model: torch.nn.Module) -> dict[str, Any]:
    """The counts of trained parameters, and the softmax's weights if it is over scores."""
    sizes = {name: weights.numel() for name, weights in model.named_parameters() if weights.requires_grad}
    in_head = sum(size for name, size in sizes.items() if HEAD_NAME in name)
    about: dict[str, Any] = {"parameters": {"encoder": sum(sizes.values()) - in_head, "head": in_head}}
    if softmax := next((module for module in model.modules() if isinstance(module, EntailmentHead)), None):
        about["parameters"]["head"] = len(softmax.bias) * (len(softmax.scores) + 1)
        about |= {"weight": softmax.weight.tolist(), "bias": softmax.bias.tolist()}
    return about
