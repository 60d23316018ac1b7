"""From a recipe to the trainer's arguments."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import CrossEncoderTrainingArguments, SentenceTransformerTrainingArguments
from transformers import TrainingArguments
from transformers.integrations import get_available_reporting_integrations

from sbert_entail.training.batching import choose_sampler
from sbert_entail.training.recipe import JudgeRecipe, Recipe


def build_arguments(
    recipe: Recipe, folder: Path, report_to: Sequence[str] = (), *, has_eval: bool = False
) -> TrainingArguments:
    """Under a launcher, this is also where the processes find each other."""
    kind = CrossEncoderTrainingArguments if isinstance(recipe, JudgeRecipe) else SentenceTransformerTrainingArguments
    if missing := set(report_to) - {*get_available_reporting_integrations(), "all", "none"}:
        raise ValueError(f"The logger {min(missing)!r} is unknown or not installed. Check the name, or install it.")
    precision = choose_precision(recipe.precision)
    evaluates = has_eval and (recipe.eval_steps > 0 or recipe.epochs > 1)
    optional: dict[str, Any] = {"optim": "sgd"} if recipe.optimizer == "sgd" else {}
    if recipe.gradient_checkpointing and not recipe.freeze_encoder:
        is_renamed = "activation_checkpointing" in {one.name for one in fields(kind)}
        optional["activation_checkpointing" if is_renamed else "gradient_checkpointing"] = True
    arguments = kind(
        output_dir=str(folder),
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
        seed=recipe.seed,
        batch_sampler=choose_sampler(recipe),
        eval_strategy="no" if not evaluates else "steps" if recipe.eval_steps else "epoch",
        eval_steps=recipe.eval_steps or None,
        metric_for_best_model="dev_accuracy" if evaluates else None,
        save_steps=recipe.save_steps,
        save_total_limit=2,
        restore_callback_states_from_checkpoint=True,
        logging_steps=recipe.log_steps,
        logging_nan_inf_filter=False,
        disable_tqdm=False,
        report_to="all" if "all" in report_to else [name for name in report_to if name != "none"],
        dataloader_pin_memory=torch.cuda.is_available(),
        dataloader_drop_last=int(os.getenv("WORLD_SIZE", "1")) > 1,
        **optional,
    )
    # Set here, because the check that ties saving to evaluating is met by a callback in loop.py.
    arguments.load_best_model_at_end = evaluates
    return arguments


def choose_precision(wanted: str) -> str:
    """``wanted``, or for "auto" the fastest precision that the hardware has."""
    if wanted == "fp16" and not torch.accelerator.is_available():
        raise ValueError("--precision fp16 needs a GPU. Use bf16 or fp32 on a CPU.")
    if wanted != "auto" and not (wanted == "int8" and torch.accelerator.is_available()):
        return wanted
    # What was chosen in `accelerate config`, or with `accelerate launch --mixed_precision`.
    if (launched := os.getenv("ACCELERATE_MIXED_PRECISION")) in ("bf16", "fp16"):
        return str(launched)
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    cpu = torch.cpu.get_capabilities()
    return "bf16" if cpu.get("avx512_bf16") or cpu.get("amx_bf16") else "fp32"
