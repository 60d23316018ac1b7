"""``train --recipe judge``: adapts a judge to a user's pairs, and reports what it gained and what it forgot."""

from __future__ import annotations

import hashlib
import json
import math
import os
import random
from collections.abc import Sequence
from typing import Any

from sentence_transformers import CrossEncoder

from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.labels import LABELS
from sbert_entail.core.model_folder import READY_MADE, means_ready_made
from sbert_entail.data.pairs import LabelledPairs, NamedPairs
from sbert_entail.evaluation.report import predict_pairs, report_on
from sbert_entail.model.cross_encoder import CONFIG_KEY, load_cross_encoder, ready_made_cross_encoder, save_judge
from sbert_entail.runtime.card import Facts
from sbert_entail.runtime.folder import is_exported
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.training.changes import Change, compare, sets_to_compare
from sbert_entail.training.judge.recipe import JudgeRecipe
from sbert_entail.training.judge.trainer import Example, apply_adapter, train_adapter
from sbert_entail.training.output import CHECKPOINTS, Run, check_output, claim_output
from sbert_entail.training.replay import written_pairs


def train_judge(recipe: JudgeRecipe, run: Run) -> dict[str, Any]:
    """Train, save to ``run.output`` and evaluate. It returns a summary, whose ``changes`` compare the two judges."""
    if not run.train:
        raise ValueError("The recipe names no training pairs. Give --train.")
    if os.getenv("WORLD_SIZE", "1") != "1":
        raise ValueError("A judge trains on one process. Run the command without a launcher.")
    check_output(run.output, resume=run.resume, overwrite=run.overwrite)
    model = _load(recipe, run)
    judge = Judge(model)  # It shares the model, so it answers as the new judge once the adapter is added.
    if judge.labels != LABELS:
        raise ModelError(f"{recipe.model} has two classes. Start from a judge with three, such as {READY_MADE}.")
    for source in run.train:
        _refuse_long_pairs(judge, source)

    own = [example for source in run.train for example in _examples(source.pairs)]
    everyday = _examples(written_pairs())
    replayed = random.Random(recipe.seed).sample(everyday, min(len(everyday), math.ceil(recipe.replay * len(own))))
    examples = own + replayed
    if getattr(model.config, CONFIG_KEY, {}).get("convert_units"):
        examples = [example._replace(hypothesis=in_same_units(*example[:2])) for example in examples]
    digest = hashlib.sha256(json.dumps(examples).encode()).hexdigest()[:16]
    claim_output(run.output, recipe.model_dump(mode="json") | {"the data's digest": digest}, resume=run.resume)
    adapter, steps = train_adapter(_load(recipe, run), examples, recipe, run.output / CHECKPOINTS, run.report_to)

    compared = sets_to_compare(run)
    before = [predict_pairs(judge, data.pairs) for data in compared]
    apply_adapter(model, adapter)
    after = [predict_pairs(judge, data.pairs) for data in compared]
    changes = list(map(compare, compared, before, after))
    model.model_card_data.license = run.license
    save_judge(model, run.output, facts=_for_card(recipe, run, len(replayed), changes), overwrite=True)
    summary = {"output": str(run.output), "pairs": len(examples), "steps": steps, "changes": changes}
    for data, answers in zip(compared, after, strict=True):
        if data is run.eval:
            summary["eval"] = report_on(data.pairs, answers)
    return summary


def _load(recipe: JudgeRecipe, run: Run) -> CrossEncoder:
    if not means_ready_made(recipe.model):
        if is_exported(recipe.model):
            raise ModelError(f"{recipe.model} is exported, so it cannot be trained. Give the judge that it came from.")
        return load_cross_encoder(recipe.model, revision=run.revision).float()
    if run.revision:
        raise ValueError("--revision chooses a version of a model on the Hub. Name that model with --model.")
    return ready_made_cross_encoder()


def _refuse_long_pairs(judge: Judge, source: NamedPairs) -> None:
    """The trainer would cut them, and could cut away the words that the label rests on."""
    pairs = source.pairs
    counts = zip(judge.count_tokens(pairs.premises), judge.count_tokens(pairs.hypotheses), strict=True)
    if long := [row for row, both in enumerate(counts) if sum(both) > judge.max_tokens]:
        raise DataError(
            f"{source.name} has {len(long):,} pairs of more than the judge's {judge.max_tokens} tokens. The first is "
            f"labelled pair {long[0] + 1}, which begins {pairs.premises[long[0]][:40]!r}. Shorten or remove them."
        )


def _examples(pairs: LabelledPairs) -> list[Example]:
    return list(map(Example, pairs.premises, pairs.hypotheses, pairs.as_targets()))


def _for_card(recipe: JudgeRecipe, run: Run, replayed: int, changes: Sequence[Change]) -> Facts:
    data = {source.name: {"Pairs": len(source.pairs.labels)} for source in run.train}
    settings = recipe.model_dump(exclude={"model", "train", "save_steps", "log_steps"})
    return {
        "Fine-tuning data": data | {"everyday pairs (replayed, model-labelled)": {"Pairs": replayed}},
        "Accuracy": {
            change.name: {"Pairs": change.pairs, "Before": f"{change.before:.1%}", "After": f"{change.after:.1%}"}
            for change in changes
        },
        "Recipe": {name: {"Value": value} for name, value in settings.items()},
    }
