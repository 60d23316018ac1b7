"""Opens the model or the judge that a command's flags name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sbert_entail.cli.parsing import Options
from sbert_entail.core.model_folder import is_rival

if TYPE_CHECKING:
    from sbert_entail.model.entailment_model import EntailmentModel
    from sbert_entail.paper.rival import RivalModel
    from sbert_entail.runtime.judge import Judge
    from sbert_entail.runtime.onnx_model import OnnxEntailmentModel


def wants_judge(options: Options) -> bool:
    """Whether --judge was given, or --model is a judge's folder."""
    from sbert_entail.runtime.folder import is_judge

    _check_revision(options)
    return getattr(options, "judge", False) or bool(options.model and is_judge(options.model))


def load_model(options: Options, *, fast: bool = True) -> EntailmentModel | OnnxEntailmentModel:
    """Exported models run on ONNX Runtime, and with ``fast`` so does the ready-made one on a CPU. Others use torch."""
    from sbert_entail.runtime.backends import exported_or_none
    from sbert_entail.runtime.onnx_model import OnnxEntailmentModel

    _check_revision(options)
    on_cpu = options.device in (None, "cpu")
    if options.model is None:
        return OnnxEntailmentModel.pretrained() if fast and on_cpu else load_torch_model(options)
    if folder := exported_or_none(options.model, options.revision):
        if not on_cpu:
            raise ValueError(f"{options.model} is an exported model, which runs on the CPU. Leave out --device.")
        return OnnxEntailmentModel(folder)
    return load_torch_model(options)


def load_torch_model(options: Options) -> EntailmentModel:
    """Load the model on torch, and refuse one that cannot predict before any pairs are encoded."""
    from sbert_entail.runtime.folder import is_exported

    if wants_judge(options) or (options.model and is_exported(options.model)):
        raise ValueError(
            "--explain and --update-card need embeddings as training saved them, not a judge or an export."
        )

    from sbert_entail.model.entailment_model import EntailmentModel, trained_head

    check_device(options.device)
    if options.model is None:
        return EntailmentModel.pretrained(device=options.device)
    model = EntailmentModel(options.model, revision=options.revision, device=options.device)
    trained_head(model)
    return model


def load_predictor(
    options: Options, *, fast: bool = False
) -> EntailmentModel | OnnxEntailmentModel | Judge | RivalModel:
    """For a command that needs only probabilities, which a judge and the paper's rival models give too."""
    check_device(options.device)
    if wants_judge(options):
        from sbert_entail.runtime.judge import Judge

        return Judge(options.model, device=options.device, revision=options.revision)
    if options.model and is_rival(options.model):
        from sbert_entail.paper.rival import RivalModel

        return RivalModel(options.model, device=options.device)
    return load_model(options, fast=fast)


def check_device(device: str | None) -> None:
    if device in (None, "cpu"):
        return

    import torch

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"The device {device!r} is not available here. Leave out --device.") from error


def _check_revision(options: Options) -> None:
    if options.revision and options.model is None:
        raise ValueError("--revision chooses a version of a model on the Hub. Name that model with --model.")
