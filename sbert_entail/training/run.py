"""One run of a recipe, from the data to a saved model, on one process or many."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from sentence_transformers import SentenceTransformer
from transformers import set_seed

from sbert_entail.data.pairs import NamedPairs
from sbert_entail.evaluation.evaluator import EntailmentEvaluator, record_in_card, score_pairs
from sbert_entail.evaluation.report import predict_pairs, report_on
from sbert_entail.model.entailment_model import EntailmentModel, projection_of
from sbert_entail.search.calibration import calibrate_search
from sbert_entail.training.adapter import apply_adapter, remove_adapter
from sbert_entail.training.arguments import choose_precision
from sbert_entail.training.calibration import calibrate
from sbert_entail.training.changes import compare, sets_to_compare
from sbert_entail.training.frozen import frozen_encoder
from sbert_entail.training.judge.run import train_judge
from sbert_entail.training.loop import begin, run_trainer
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.output import Run, claim_output
from sbert_entail.training.processes import on_first_process
from sbert_entail.training.recipe import NOT_IN_CARD, JudgeRecipe, Recipe
from sbert_entail.training.starting_model import build_model, carry_over_topics, load_unchanged, start_adapter
from sbert_entail.training.trainer import EntailmentTrainer


class Fitted(NamedTuple):
    """A trained model that is not saved yet. Only the main process gets a ``summary``."""

    model: SentenceTransformer
    summary: dict[str, Any] | None
    mixture: Mixture


def train(recipe: Recipe, run: Run) -> dict[str, Any] | None:
    """Train, evaluate and save embeddings or a judge. The main process returns a summary, and the others ``None``."""
    if isinstance(recipe, JudgeRecipe):
        return train_judge(recipe, run)
    model, summary, mixture = fit(recipe, run, build_model)
    if summary is None:
        return None
    model.model_card_data.results.clear()
    if recipe.lora_rank:
        apply_adapter(model, remove_adapter(model))
    # Both of these read the starting model, so they come before the save, which may replace it.
    carry_over_topics(model, recipe, run, [*mixture.premises, *mixture.hypotheses])
    start = load_unchanged(recipe, run) if mixture.replays_answers else None
    model.save(run.output)  # Before the evaluation, so that stopping that loses nothing.
    if run.eval is not None:
        summary |= calibrate_and_evaluate(model, recipe, run.eval, run.output)
    if start is not None:
        summary["changes"] = [
            compare(data, predict_pairs(start, data.pairs), predict_pairs(model, data.pairs))
            for data in sets_to_compare(run)
        ]
    return summary


def fit(
    recipe: Recipe, run: Run, build: Callable[[Recipe, Run], tuple[SentenceTransformer, torch.nn.Module]]
) -> Fitted:
    """Train the model and the loss that ``build`` makes. It writes checkpoints, and leaves the saving to the caller."""
    if run.eval is None and (recipe.patience or recipe.eval_steps or recipe.calibrate):
        raise ValueError("--patience, --eval-steps and --calibrate need dev pairs. Add --eval, or turn them off.")
    arguments = begin(recipe, run)
    processes = arguments.world_size
    set_seed(recipe.seed)
    model, loss = build(recipe, run)
    keeps_its_head = isinstance(model, EntailmentModel) and model.head.holds_statistics
    mixture = Mixture(recipe, run.train, model if keeps_its_head else None)
    settings = recipe.model_dump(mode="json") | {"processes": processes}
    on_first_process(lambda: claim_output(run, settings, mixture.digest()))
    if recipe.lora_rank:
        start_adapter(model, recipe, run, may_write=arguments.should_save)

    texts = [*mixture.premises, *mixture.hypotheses]
    evaluator = None
    if run.eval is not None:
        evaluator = EntailmentEvaluator(run.eval.pairs.to_dataset(), name="dev", batch_size=64)
        if arguments.eval_strategy != "no":
            texts += [*run.eval.pairs.premises, *run.eval.pairs.hypotheses]
    stand_in = frozen_encoder(model, texts, arguments) if recipe.freeze_encoder else contextlib.nullcontext(model)
    with stand_in as trained:
        loss.model = trained
        trainer = EntailmentTrainer(
            model=trained,
            args=arguments,
            # Several processes take only whole batches, and must all take the same steps.
            train_dataset=mixture.to_dataset(arguments.train_batch_size * processes if processes > 1 else 1),
            loss=loss,
            evaluator=evaluator,
            projection_learning_rate=recipe.projection_learning_rate,
        )
        if isinstance(model, EntailmentModel):
            _describe_in_card(model, recipe, run, mixture, processes)
        summary = {"output": str(run.output), "pairs": len(mixture)} | run_trainer(trainer, recipe)
    return Fitted(model, summary if trainer.is_world_process_zero() else None, mixture)


def calibrate_and_evaluate(model: EntailmentModel, recipe: Recipe, data: NamedPairs, output: Path) -> dict[str, Any]:
    """Calibrate the search, and the head if the recipe asks. Save the model with its results on ``data``."""
    pairs, summary = data.pairs, dict[str, Any]()
    scores = score_pairs(model, pairs)
    if recipe.calibrate:
        summary["temperature"], probabilities = calibrate(model.head, scores, pairs, bias=recipe.calibrate_bias)
    else:
        probabilities = model.head.probabilities(scores)
    if model.topic_map is not None:  # After the head, since a search ranks by its log odds.
        labels = [pairs.label_names[label] for label in pairs.labels]
        summary["ranking"] = calibrate_search(model, zip(pairs.premises, pairs.hypotheses, labels, strict=True))
    summary["eval"] = report_on(pairs, probabilities.cpu().numpy())
    record_in_card(model, data.name, summary["eval"], data.hub_id)
    model.save(output)
    return summary


def _describe_in_card(model: EntailmentModel, recipe: Recipe, run: Run, mixture: Mixture, processes: int) -> None:
    card, head = model.model_card_data, model.head
    has_earlier_runs = bool(card.data)
    card.data = [{"name": part.name, "id": part.hub_id, "pairs": len(part.pairs.labels)} for part in mixture.parts]
    card.recipe = {"recipe": Path(run.recipe_name).name} | recipe.model_dump(exclude=NOT_IN_CARD)
    card.recipe |= {"scores": ", ".join(head.scores), "scale": head.scale, "init": head.init}
    card.recipe |= {"precision": choose_precision(recipe.precision), "processes": processes}
    card.recipe["projection"] = model.get_embedding_dimension() if projection_of(model) else 0
    card.recipe["teacher"] = Path(recipe.teacher).name if os.path.exists(recipe.teacher) else recipe.teacher
    card.recipe |= {"earlier_runs": True} if has_earlier_runs else {}
    card.license = run.license or card.license
    first = mixture.parts[0].pairs
    quoted = first.select(range(min(run.quote_examples, len(first.labels))))
    card.quoted = [
        {"premise": premise, "hypothesis": hypothesis, "label": quoted.label_names[label]}
        for premise, hypothesis, label in zip(quoted.premises, quoted.hypotheses, quoted.labels, strict=True)
    ]
