"""What a run of embeddings and a run of a judge share: the first checks, and driving the trainer as the recipe says."""

from __future__ import annotations

import contextlib
import logging
import math
from typing import Any

from torch import nn
from transformers import EarlyStoppingCallback, ProgressCallback, TrainerCallback, TrainingArguments

from sbert_entail.training.arguments import build_arguments, choose_precision
from sbert_entail.training.checkpoints import ResumableTrainer
from sbert_entail.training.int8 import int8_products
from sbert_entail.training.output import CHECKPOINTS, Run, check_output
from sbert_entail.training.processes import on_first_process
from sbert_entail.training.recipe import Recipe

logger = logging.getLogger(__name__)

# The trainer's logs that are shown, and their names. Loggers such as TensorBoard still get all of them.
_SHOWN = {
    "loss": "loss",
    "learning_rate": "rate",
    "head_learning_rate": "head's rate",
    "eval_dev_accuracy": "dev accuracy",
}


def begin(recipe: Recipe, run: Run) -> TrainingArguments:
    """Join the other processes, and refuse a run that cannot succeed before any slow work is done."""
    if not run.train:
        raise ValueError("The recipe names no training pairs. Give --train.")
    arguments = build_arguments(recipe, run.output / CHECKPOINTS, run.report_to, has_eval=run.eval is not None)
    on_first_process(lambda: check_output(run.output, resume=run.resume, overwrite=run.overwrite))
    return arguments


def run_trainer(trainer: ResumableTrainer, recipe: Recipe) -> dict[str, Any]:
    """Train, from the last whole checkpoint if there is one, and return a summary."""
    arguments = trainer.args
    batches = len(trainer.get_batch_sampler(trainer.train_dataset, arguments.train_batch_size, drop_last=False))
    epoch = math.ceil(batches / arguments.world_size / recipe.gradient_accumulation)
    arguments.warmup_steps = round(recipe.warmup * min(epoch, recipe.max_steps or epoch * recipe.epochs))
    for module in trainer.model.modules():
        if isinstance(module, nn.Dropout) and not recipe.dropout:
            module.p = 0.0
    if trainer.pop_callback(ProgressCallback):  # A notebook has a bar of its own.
        trainer.add_callback(_PlainProgress())
    trainer.add_callback(_SaveWhatIsEvaluated())
    if recipe.patience and arguments.eval_strategy != "no":
        trainer.add_callback(EarlyStoppingCallback(recipe.patience))
    if checkpoint := on_first_process(trainer.last_checkpoint):
        logger.info("Resuming from %s.", checkpoint)
    with int8_products(trainer.model) if choose_precision(recipe.precision) == "int8" else contextlib.nullcontext():
        metrics = trainer.train(checkpoint).metrics
    if not all(parameter.isfinite().all() for parameter in trainer.model.parameters()):
        raise ValueError("Training diverged, and no model was saved. Lower the rates, or use --precision fp32.")
    return {
        "steps": trainer.state.global_step,
        "best_step": trainer.state.best_global_step,
        "processes": arguments.world_size,
        "precision": choose_precision(recipe.precision),
        "seconds": metrics["train_runtime"],
        "pairs_per_second": metrics["train_samples_per_second"],
        "loss": [[entry["step"], entry["loss"]] for entry in trainer.state.log_history if "loss" in entry],
    }


class _PlainProgress(ProgressCallback):
    """Plain words, in place of the dicts that the stock trainer prints."""

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        figures = [f"{name} {logs[key]:.4g}" for key, name in _SHOWN.items() if key in logs]
        if figures and self.training_bar is not None:
            with self.training_bar.external_write_mode():
                logger.info("Step %d: %s.", state.global_step, ", ".join(figures))


class _SaveWhatIsEvaluated(TrainerCallback):
    """Any evaluated model may turn out to be the best, so each gets a checkpoint."""

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_save = True
