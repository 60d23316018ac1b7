"""``train --recipe judge``: adapts a judge to a user's pairs, and reports what it gained and what it forgot."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from sentence_transformers import CrossEncoder

from sbert_entail.core.errors import DataError
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.evaluation.report import predict_pairs, report_on
from sbert_entail.model.cross_encoder import CONFIG_KEY, save_judge
from sbert_entail.runtime.card import Facts
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.training.adapter import apply_adapter
from sbert_entail.training.changes import Change, compare, sets_to_compare
from sbert_entail.training.judge.trainer import Example, train_adapter
from sbert_entail.training.loop import begin
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.output import CHECKPOINTS, Run, claim_output
from sbert_entail.training.processes import on_first_process
from sbert_entail.training.recipe import JUDGE_SETTINGS, NOT_IN_CARD, Recipe
from sbert_entail.training.starting_model import load_judge


def train_judge(recipe: Recipe, run: Run) -> dict[str, Any] | None:
    """Train, save and evaluate. The main process returns a summary, whose ``changes`` compare the two judges."""
    arguments = begin(recipe, run)
    model, mixture = load_judge(recipe.model, run.revision), Mixture(recipe, run.train)
    for source in run.train:
        _refuse_long_pairs(Judge(model), source)
    examples = _as_the_judge_reads(model, mixture)
    settings = recipe.model_dump(mode="json") | {"processes": arguments.world_size}
    on_first_process(lambda: claim_output(run, settings, hashlib.sha256(json.dumps(examples).encode()).hexdigest()))
    adapter, summary = train_adapter(model, examples, recipe, run.output / CHECKPOINTS, run.report_to)
    if arguments.process_index != 0:
        return None

    model = load_judge(recipe.model, run.revision)
    judge, compared = Judge(model), sets_to_compare(run)  # It shares the model, so the adapter changes its answers.
    before = [predict_pairs(judge, data.pairs) for data in compared]
    apply_adapter(model, adapter)
    after = [predict_pairs(judge, data.pairs) for data in compared]
    changes = list(map(compare, compared, before, after))
    model.model_card_data.license = run.license
    save_judge(model, run.output, facts=_for_card(recipe, mixture, changes), overwrite=True)
    if run.eval is not None:
        summary["eval"] = report_on(run.eval.pairs, after[0])
    return {"output": str(run.output), "pairs": len(examples), "changes": changes} | summary


def _refuse_long_pairs(judge: Judge, source: NamedPairs) -> None:
    """The trainer would cut them, and could cut away the words that the label rests on."""
    pairs = source.pairs
    counts = zip(judge.count_tokens(pairs.premises), judge.count_tokens(pairs.hypotheses), strict=True)
    if long := [row for row, both in enumerate(counts) if sum(both) > judge.max_tokens]:
        raise DataError(
            f"{source.name} has {len(long):,} pairs of more than the judge's {judge.max_tokens} tokens. The first is "
            f"labelled pair {long[0] + 1}, which begins {pairs.premises[long[0]][:40]!r}. Shorten or remove them."
        )


def _as_the_judge_reads(model: CrossEncoder, mixture: Mixture) -> list[Example]:
    hypotheses = mixture.hypotheses
    if getattr(model.config, CONFIG_KEY, {}).get("convert_units"):
        hypotheses = list(map(in_same_units, mixture.premises, hypotheses))
    return list(map(Example, mixture.premises, hypotheses, mixture.targets.tolist()))


def _for_card(recipe: Recipe, mixture: Mixture, changes: Sequence[Change]) -> Facts:
    settings = recipe.model_dump(include={*JUDGE_SETTINGS} - NOT_IN_CARD)
    return {
        "Fine-tuning data": {part.name: {"Pairs": len(part.pairs.labels)} for part in mixture.parts},
        "Accuracy": {
            change.name: {"Pairs": change.pairs, "Before": f"{change.before:.1%}", "After": f"{change.after:.1%}"}
            for change in changes
        },
        "Recipe": {name: {"Value": value} for name, value in settings.items()},
    }
