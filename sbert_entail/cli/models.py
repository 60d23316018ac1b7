"""Opens the model or the judge that a command's flags name."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sbert_entail import ready_made
from sbert_entail.cli.parsing import Options
from sbert_entail.core.model_folder import is_rival

if TYPE_CHECKING:
    from sbert_entail.core.predictor import Predictor
    from sbert_entail.core.protocols import Encoder
    from sbert_entail.evaluation.report import PairClassifier
    from sbert_entail.model.entailment_model import EntailmentModel
    from sbert_entail.search.judges import Judges


def wants_judge(options: Options) -> bool:
    """Whether --judge was given, or --model names a judge."""
    from sbert_entail.runtime.opening import is_judge

    return getattr(options, "judge", False) or bool(options.model and is_judge(options.model))


def load_model(options: Options, *, prefer_torch: bool = False) -> Predictor:
    from sbert_entail.core.head import require_trained
    from sbert_entail.runtime.opening import is_judge, open_model

    if (name := options.model) and is_judge(name):
        raise ValueError(f"{name} is a judge, and --model takes embeddings here. Give it as --judge-model.")
    model = open_model(name, device=options.device, revision=options.revision, prefer_torch=prefer_torch)
    require_trained(model.folded_head())
    return model


def load_torch_model(options: Options) -> EntailmentModel:
    from sbert_entail.model.entailment_model import EntailmentModel

    if not wants_judge(options) and isinstance(model := load_model(options, prefer_torch=True), EntailmentModel):
        return model
    raise ValueError("--explain and --update-card need embeddings as training saved them, not a judge or an export.")


def load_judges(options: Options, model: Encoder | None) -> Judges | bool:
    """The judges of a search or a check: none, the one that is named, or else the usual ones for the embeddings.

    With no ``model`` yet, that may be ``True``, which leaves the choice to whoever opens one.
    """
    from sbert_entail.runtime.judge import Judge
    from sbert_entail.search.judges import Judges, open_judges, usual_judges

    name = options.judge_model
    if getattr(options, "no_judge", False):
        if name:
            raise click.UsageError("Give --judge-model or --no-judge, not both.")
        return False
    if options.device not in (None, "cpu"):
        return Judges(*(Judge(one, device=options.device) for one in ([name] if name else usual_judges(model))))
    return (name is None and model is None) or open_judges(name, model) or False


def load_predictor(options: Options, *, prefer_torch: bool = False) -> tuple[PairClassifier, str]:
    """What labels pairs, and its name for the output. That is the judge, unless --model names something else."""
    if options.model is None or wants_judge(options):
        from sbert_entail.runtime.judge import Judge

        judge = Judge(options.model, device=options.device, revision=options.revision)
        return judge, f"judge {judge.name}"
    if is_rival(options.model):
        from sbert_entail.paper.rival import RivalModel

        return RivalModel(options.model, device=options.device), embeddings_name(options)
    return load_model(options, prefer_torch=prefer_torch), embeddings_name(options)


def embeddings_name(options: Options) -> str:
    return f"embeddings {options.model or ready_made.DEFAULT}"
