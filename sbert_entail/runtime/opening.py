"""Opens whatever a user gives as a model or a judge. Torch is imported only for a model that runs on it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, cast

from sbert_entail import ready_made
from sbert_entail.core.inputs import unwrapped
from sbert_entail.core.light import has_torch
from sbert_entail.core.model_folder import JUDGE_FILE
from sbert_entail.core.predictor import Predictor
from sbert_entail.runtime import torch_seam
from sbert_entail.runtime.exported import exported_or_none, is_exported, read_manifest
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.onnx_model import OnnxEntailmentModel


def open_model(
    model: Any = None, *, device: str | None = None, revision: str | None = None, prefer_torch: bool = False
) -> Predictor:
    """Embeddings from a ready-made name (``None`` is the default one), a folder or a Hub id. A model stays as it is.

    Exported folders run on ONNX Runtime, and other folders on torch. Ready-made embeddings run on ONNX Runtime too,
    unless ``device`` is not the CPU, or torch is preferred and installed.
    """
    on_cpu = device in (None, "cpu")
    if found := ready_made.find("embeddings", model, revision):
        if on_cpu and not (prefer_torch and has_torch()):
            return OnnxEntailmentModel(found)
        return torch_seam.open_model(found, device)
    if not isinstance(model, (str, os.PathLike)):
        return cast(Predictor, unwrapped(model))
    if folder := exported_or_none(model, revision):
        if not on_cpu:
            raise ValueError(f"{model} is an exported model, which runs on the CPU. Name no device.")
        return OnnxEntailmentModel(folder)
    return torch_seam.open_model(model, device, revision)


def open_judge(judge: Any = None, *, device: str | None = None, revision: str | None = None) -> Judge:
    """A judge from anything that ``Judge`` takes. An object that has ``predict_proba`` stays as it is."""
    return judge if hasattr(judge, "predict_proba") else Judge(judge, device=device, revision=revision)


def is_judge(path: str | os.PathLike[str]) -> bool:
    """Whether a folder holds a judge that this package saved or exported."""
    folder = Path(path).expanduser()
    return read_manifest(folder)[0].kind == "judge" if is_exported(folder) else (folder / JUDGE_FILE).is_file()
