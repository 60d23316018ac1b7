"""One run of a recipe, from the data to a saved model, on one process or many."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast_object_list
from sentence_transformers import SentenceTransformerTrainingArguments
from transformers import EarlyStoppingCallback, TrainerCallback, TrainerControl, set_seed
from transformers.integrations import get_available_reporting_integrations

from sbert_entail.data.pairs import NamedPairs
from sbert_entail.errors import DataError
from sbert_entail.evaluation.evaluator import EntailmentEvaluator, evaluate_for_card
from sbert_entail.loss import EntailmentLoss
from sbert_entail.model import EntailmentModel, find_head, projection_of, update_card
from sbert_entail.training.adapter import add_adapter, merge_adapter
from sbert_entail.training.batching import FamilySampler, MiningSampler
from sbert_entail.training.calibration import calibrate
from sbert_entail.training.checkpoints import last_whole_checkpoint
from sbert_entail.training.frozen import frozen_encoder
from sbert_entail.training.mixture import Mixture
from sbert_entail.training.output import CHECKPOINTS, check_output, claim_output
from sbert_entail.training.recipe import Recipe
from sbert_entail.training.trainer import EntailmentTrainer

logger = logging.getLogger(__name__)

_OF_THE_LOSS = ("head_learning_rate", "unrelated_weight", "ranking_weight", "self_weight")
_NOT_IN_CARD = ("model", "train", "shares", "eval_steps", "save_steps", "log_steps")


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a run needs beside its recipe."""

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


def train(recipe: Recipe, run: Run) -> dict[str, Any] | None:
    """Train, evaluate and save. The main process returns a summary, and the others ``None``."""
    if run.eval is None and (recipe.patience or recipe.eval_steps or recipe.calibrate):
        raise ValueError("--patience, --eval-steps and --calibrate need pairs to evaluate on. Add --eval.")
    if missing := set(run.report_to) - {*get_available_reporting_integrations(), "all", "none"}:
        raise ValueError(f"The logger {min(missing)!r} is unknown or not installed. Check the name, or install it.")
    model, loss = _build_model(recipe, run)
    pairs = Mixture(recipe, run.train)
    arguments = _arguments(recipe, run, len(pairs))
    checkpoint = _open_output(recipe, run, arguments, pairs.digest())

    texts = [*pairs.premises, *pairs.hypotheses]
    evaluator = None
    if run.eval is not None:
        evaluator = EntailmentEvaluator(run.eval.pairs.to_dataset(), name="dev", batch_size=64)
        texts += [*run.eval.pairs.premises, *run.eval.pairs.hypotheses]
    callbacks = [_SaveWhatIsEvaluated(), *([EarlyStoppingCallback(recipe.patience)] if recipe.patience else [])]
    with frozen_encoder(model, texts, arguments) if recipe.freeze_encoder else contextlib.nullcontext():
        trainer = EntailmentTrainer(
            model=model,
            args=arguments,
            train_dataset=pairs.to_dataset(),
            loss=loss,
            evaluator=evaluator,
            callbacks=callbacks,
            projection_learning_rate=recipe.projection_learning_rate,
        )
        _describe(model, recipe, run, pairs, arguments)
        result = trainer.train(checkpoint)
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise ValueError("Training diverged, and no model was saved. Lower the rates, or use --precision fp32.")
    if not trainer.is_world_process_zero():
        return None

    summary = {
        "output": str(run.output),
        "pairs": len(pairs),
        "steps": trainer.state.global_step,
        "best_step": trainer.state.best_global_step,
        "processes": arguments.world_size,
        "precision": "bf16" if arguments.bf16 else "fp16" if arguments.fp16 else "fp32",
        "seconds": result.metrics["train_runtime"],
        "pairs_per_second": result.metrics["train_samples_per_second"],
        "loss": [[entry["step"], entry["loss"]] for entry in trainer.state.log_history if "loss" in entry],
    }
    model.model_card_data.results.clear()
    if recipe.lora_rank:
        merge_adapter(model)
    if recipe.calibrate and run.eval is not None:
        summary["temperature"] = calibrate(model, run.eval.pairs)
    model.save(run.output)  # Before the evaluation, so that stopping that loses nothing.
    if run.eval is not None:
        summary["eval"] = evaluate_for_card(model, run.eval)
        update_card(model, run.output)
    return summary


def _arguments(recipe: Recipe, run: Run, pairs: int) -> SentenceTransformerTrainingArguments:
    precision = choose_precision(recipe.precision)
    evaluates = run.eval is not None and (recipe.eval_steps > 0 or recipe.epochs > 1)
    arguments = SentenceTransformerTrainingArguments(
        output_dir=str(run.output / CHECKPOINTS),
        num_train_epochs=recipe.epochs,
        max_steps=recipe.max_steps or -1,
        per_device_train_batch_size=recipe.batch_size,
        gradient_accumulation_steps=recipe.gradient_accumulation,
        learning_rate=recipe.learning_rate,
        lr_scheduler_type="constant_with_warmup" if recipe.schedule == "constant" else recipe.schedule,
        weight_decay=recipe.weight_decay,
        max_grad_norm=recipe.max_grad_norm,
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        use_cpu=not torch.accelerator.is_available() or os.getenv("ACCELERATE_USE_CPU", "").lower() == "true",
        activation_checkpointing=recipe.gradient_checkpointing and not recipe.freeze_encoder,
        seed=recipe.seed,
        batch_sampler=MiningSampler if recipe.mine else FamilySampler if recipe.minimal_pairs else "batch_sampler",
        eval_strategy="no" if not evaluates else "steps" if recipe.eval_steps else "epoch",
        eval_steps=recipe.eval_steps or None,
        metric_for_best_model="dev_accuracy" if evaluates else None,
        save_steps=recipe.save_steps,
        save_total_limit=2,
        restore_callback_states_from_checkpoint=True,
        logging_steps=recipe.log_steps,
        logging_nan_inf_filter=False,
        disable_tqdm=False,
        report_to="all" if "all" in run.report_to else [name for name in run.report_to if name != "none"],
        dataloader_pin_memory=torch.cuda.is_available(),
        dataloader_drop_last=int(os.getenv("WORLD_SIZE", "1")) > 1,
    )
    # Set here, because the check that ties saving to evaluating is met by _SaveWhatIsEvaluated.
    arguments.load_best_model_at_end = evaluates
    at_once = arguments.train_batch_size * arguments.world_size
    batches = pairs // at_once if arguments.dataloader_drop_last else math.ceil(pairs / at_once)
    if not batches:
        raise DataError(
            f"{pairs} pairs do not fill one batch on each of {arguments.world_size} processes. Lower --batch-size."
        )
    if arguments.dataloader_drop_last and pairs % at_once and arguments.process_index == 0:
        logger.warning(
            "Each epoch leaves out %d random pairs, so that all processes take the same steps.", pairs % at_once
        )
    epoch = math.ceil(batches / recipe.gradient_accumulation)
    arguments.warmup_steps = round(recipe.warmup * min(epoch, recipe.max_steps or epoch * recipe.epochs))
    return arguments


def choose_precision(wanted: str) -> str:
    if wanted == "fp16" and not torch.accelerator.is_available():
        raise ValueError("--precision fp16 needs a GPU. Use bf16 or fp32 on a CPU.")
    if wanted != "auto":
        return wanted
    # What was chosen in `accelerate config`, or with `accelerate launch --mixed_precision`.
    if (launched := os.getenv("ACCELERATE_MIXED_PRECISION")) in ("bf16", "fp16"):
        return str(launched)
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    cpu = torch.cpu.get_capabilities()
    return "bf16" if cpu.get("avx512_bf16") or cpu.get("amx_bf16") else "fp32"


def _build_model(recipe: Recipe, run: Run) -> tuple[EntailmentModel, EntailmentLoss]:
    set_seed(recipe.seed)
    model = EntailmentModel(recipe.model, device="cpu", revision=run.revision).float()
    if recipe.max_length:
        limit = getattr(model.config, "max_position_embeddings", recipe.max_length)
        if not 2 < recipe.max_length <= limit:
            raise ValueError(f"--max-length is {recipe.max_length}, and must be from 3 to {limit} for this encoder.")
        model.max_seq_length = recipe.max_length
    if not recipe.dropout:
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
    if recipe.lora_rank:
        add_adapter(model, recipe.lora_rank)
    options = {key: getattr(recipe, key) for key in _OF_THE_LOSS}
    if find_head(model) is not None:
        logger.warning(
            "%s has a head, which is trained further: projection, scores, scale and init stay.", recipe.model
        )
        return model, EntailmentLoss(model, **options)
    if recipe.projection and not projection_of(model):
        model.add_projection(recipe.projection)
    return model, EntailmentLoss(model, scores=recipe.scores, scale=recipe.scale, init=recipe.init, **options)


def _open_output(recipe: Recipe, run: Run, arguments: SentenceTransformerTrainingArguments, digest: str) -> str | None:
    """The main process decides for all, and returns the checkpoint to resume from."""
    outcome: Any = None
    if arguments.process_index == 0:
        try:
            check_output(run.output, resume=run.resume, overwrite=run.overwrite)
            settings = json.loads(json.dumps(asdict(recipe))) | {
                "the data's digest": digest[:16],
                "processes": arguments.world_size,
            }
            claim_output(run.output, settings, resume=run.resume)
            outcome = last_whole_checkpoint(arguments.output_dir, tidy=True) if run.resume else None
        except (OSError, ValueError) as error:
            outcome = error
    (outcome,) = broadcast_object_list([outcome])
    if isinstance(outcome, Exception):
        raise outcome
    if run.resume:
        logger.info("Resuming from %s.", outcome or "the start, since there is no whole checkpoint")
    return outcome


def _describe(model: EntailmentModel, recipe: Recipe, run: Run, pairs: Mixture, arguments: Any) -> None:
    card, head = model.model_card_data, model.head
    card.data = pairs.for_card()
    card.recipe = {"recipe": Path(run.recipe_name).name} | {
        key: value for key, value in asdict(recipe).items() if key not in _NOT_IN_CARD
    }
    card.recipe |= {"scores": ", ".join(head.scores), "scale": head.scale, "init": head.init}
    card.recipe |= {"precision": choose_precision(recipe.precision), "processes": arguments.world_size}
    card.recipe["projection"] = model.get_embedding_dimension() if projection_of(model) else 0
    card.recipe["teacher"] = Path(recipe.teacher).name if os.path.exists(recipe.teacher) else recipe.teacher
    card.license = run.license or card.license
    quoted = pairs.parts[0].pairs.select(range(min(run.quote_examples, len(pairs.parts[0].pairs.labels))))
    card.quoted = [
        {"premise": premise, "hypothesis": hypothesis, "label": quoted.label_names[label]}
        for premise, hypothesis, label in zip(quoted.premises, quoted.hypotheses, quoted.labels, strict=True)
    ]


class _SaveWhatIsEvaluated(TrainerCallback):
    """Any evaluated model may turn out to be the best, so each gets a checkpoint."""

    def on_evaluate(self, args: Any, state: Any, control: TrainerControl, **_: Any) -> None:
        control.should_save = True
