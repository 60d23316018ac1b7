"""Recipes: the settings of a run, read from small TOML files. The command line makes a flag of each."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

_FOLDER = resources.files("sbert_entail.training").joinpath("recipes")
# For each kind of recipe, the recipes that it starts from.
_BASES = {"embeddings": ["default"], "judge": ["default", "judge"]}
JUDGE_SETTINGS = (
    *("model", "train", "max_train", "shares", "epochs", "max_steps", "replay", "batch_size", "gradient_accumulation"),
    *("learning_rate", "warmup", "weight_decay", "lora_rank", "precision", "seed", "save_steps", "log_steps"),
)
NOT_IN_CARD = {"model", "train", "shares", "eval_steps", "save_steps", "log_steps"}


def _as_tuple(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, (list, tuple)) else (value,)


_Item = TypeVar("_Item")
# A list of values, or one value alone.
Several = Annotated[tuple[_Item, ...], BeforeValidator(_as_tuple)]


class Recipe(BaseModel):
    """The settings of a run. The defaults are in ``recipes/default.toml``."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    model: str = Field(description="the model to start from: a folder, a Hub id or a ready-made name")
    train: Several[str] = Field(description="the training pairs: files, folders, Hub ids or known names such as snli")
    max_train: NonNegativeInt = Field(description="train on a seeded random sample of this many pairs; 0 is all")
    shares: Several[PositiveFloat] = Field(description="each data set's share of that sample; by default its size")
    epochs: PositiveFloat = Field(description="passes over the training pairs")
    repeats: PositiveInt = Field(description="how often each training pair comes in one pass")
    replay: NonNegativeFloat = Field(description="mix in this many everyday pairs for each training pair")
    max_steps: NonNegativeInt = Field(description="stop after this many optimizer steps; 0 leaves it to the epochs")
    batch_size: PositiveInt = Field(description="pairs in a batch, on each process")
    group_by_length: bool = Field(description="batch premises of like length, to spare padding")
    gradient_accumulation: PositiveInt = Field(description="batches in an optimizer step")
    optimizer: Literal["adamw", "sgd"] = Field(description="AdamW, or plain stochastic gradient descent")
    learning_rate: NonNegativeFloat = Field(description="the encoder's peak rate")
    head_learning_rate: NonNegativeFloat = Field(description="the head's peak rate")
    projection_learning_rate: NonNegativeFloat = Field(description="the projection's peak rate")
    warmup: NonNegativeFloat = Field(le=1, description="the share of the first epoch over which the rates rise")
    schedule: Literal["linear", "cosine", "constant"] = Field(description="what the rates do after that")
    weight_decay: NonNegativeFloat = Field(description="the weight decay, which spares the head")
    max_grad_norm: NonNegativeFloat = Field(description="clip the gradient to this norm; 0 is no clipping")
    dropout: bool = Field(description="keep the encoder's dropout on")
    freeze_encoder: bool = Field(description="encode each text once, and train only the projection and the head")
    lora_rank: NonNegativeInt = Field(description="train a LoRA adapter of this rank; 0 trains all weights")
    lora_layers: NonNegativeInt = Field(description="adapt only so many of the upper layers; 0 adapts all")
    projection: NonNegativeInt = Field(le=16384, description="widen the embedding to this even width; 0 is off")
    new_head: bool = Field(description="keep only a trained model's encoder, and start a new head")
    scores: str = Field(description="the scores to use, by name or as the paper's letters")
    scale: PositiveFloat = Field(description="the paper's s, the standard deviation of a normalised embedding")
    init: Literal["standardised", "paper", "paper+1"] = Field(description="how the head starts")
    head_start: NonNegativeFloat = Field(description="a standardised head's first weight from a score to its own class")
    unrelated_weight: NonNegativeFloat = Field(description="teach that a premise and other hypotheses are neutral")
    ranking_weight: NonNegativeFloat = Field(description="teach that a pair's own hypothesis outranks the others")
    ranking_scale: NonNegativeFloat = Field(description="multiply the log odds that are ranked")
    ranking_margin: NonNegativeFloat = Field(description="rank as if among e to this power times as many pairs")
    self_weight: NonNegativeFloat = Field(description="teach that a sentence entails itself")
    mine: bool = Field(description="put pairs that share a rare word in one batch, as hard negatives")
    teacher: str = Field(description="a judge or NLI cross-encoder to learn from, with --distil-weight")
    distil_weight: NonNegativeFloat = Field(le=1, description="the teacher's share in each label")
    soft_labels: bool = Field(description="train towards the shares of each pair's votes")
    weight_by: Literal["none", "agreement", "direction"] = Field(
        description="let a pair count more if its votes agree, or in its easier direction"
    )
    calibrate: bool = Field(description="fit the probabilities' temperature on the --eval pairs")
    calibrate_bias: NonNegativeFloat = Field(le=1, description="with --calibrate, fit this share of the biases too")
    topic_texts: NonNegativeInt = Field(description="fit the topic map on this many training texts; 0 fits none")
    max_length: NonNegativeInt = Field(description="cut texts at this many tokens; 0 keeps the encoder's limit")
    precision: Literal["auto", "fp32", "bf16", "fp16", "int8"] = Field(
        description="auto is bf16 where the hardware has it; int8 speeds up LoRA on a CPU, and is auto on a GPU"
    )
    gradient_checkpointing: bool = Field(description="save memory by computing activations twice")
    seed: NonNegativeInt = Field(le=2**32 - 1, description="seeds the sample, the order and the start")
    eval_steps: NonNegativeInt = Field(description="evaluate every so many steps; 0 is after each epoch")
    patience: NonNegativeInt = Field(description="stop after this many evaluations with no gain; 0 never stops early")
    save_steps: PositiveInt = Field(description="write a checkpoint every so many steps")
    log_steps: PositiveInt = Field(description="log the loss and the rates every so many steps")

    @field_validator("*", mode="before")
    @classmethod
    def _read_whole_floats_as_integers(cls, value: object) -> object:
        """TOML reads ``1e4`` as a float."""
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if bool(self.distil_weight) != bool(self.teacher):
            raise ValueError("--teacher and --distil-weight go together. Give both, or neither.")
        if self.calibrate_bias and not self.calibrate:
            raise ValueError("--calibrate-bias is a part of --calibrate. Add that, or set --calibrate-bias 0.")
        if self.group_by_length and self.mine:
            raise ValueError("--mine makes its own batches. Drop --group-by-length.")
        if self.lora_rank and self.freeze_encoder:
            raise ValueError("--freeze-encoder leaves no adapter to train. Add --lora-rank 0, or leave it out.")
        if not (self.lora_rank or self.freeze_encoder) and (self.lora_layers or self.precision == "int8"):
            raise ValueError(
                "--lora-layers and --precision int8 are for training an adapter. Add --lora-rank, or give "
                "--lora-layers 0 --precision auto."
            )
        return self


class JudgeRecipe(Recipe):
    """A recipe with ``kind = "judge"``. It trains an adapter on a cross-encoder, and takes ``JUDGE_SETTINGS``."""

    lora_rank: PositiveInt


def recipe_names() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in _FOLDER.iterdir() if entry.name.endswith(".toml"))


def load_recipe(name: str = "default", overrides: Mapping[str, object] | None = None) -> Recipe:
    """The defaults, then the recipe ``name``, then ``overrides``. ``name`` is one of ``recipe_names()``, or a file.

    A recipe's ``[frozen]`` table applies on top of that recipe when the encoder is frozen.
    """
    own, given = _read(name), _as_field_names(overrides or {})
    if (kind := str(own.pop("kind", "embeddings"))) not in _BASES:
        raise ValueError(f"The recipe {name} sets kind to {kind!r}. It should be 'embeddings' or 'judge'.")
    known = JUDGE_SETTINGS if kind == "judge" else tuple(Recipe.model_fields)
    _refuse_unknown([*(key for key in own if key != "frozen"), *own.get("frozen", ())], known, f"The recipe {name}")
    _refuse_unknown(given, known, "The run")
    values: dict[str, Any] = {}
    for table in (*map(_read, _BASES[kind]), own):
        values |= table | (table.get("frozen", {}) if (own | given).get("freeze_encoder") else {})
    if "train" in given and len(_as_tuple(given["train"])) != len(_as_tuple(values["train"])):
        values["shares"] = ()  # They were for the recipe's own data sets.
    settings = {key: given.get(key, values[key]) for key in Recipe.model_fields}
    try:
        return (JudgeRecipe if kind == "judge" else Recipe).model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        if not fault["loc"]:
            raise ValueError(str(fault["ctx"]["error"])) from None
        key, rule = fault["loc"][0], fault["msg"].replace("Input should", "It should")
        source = "The run" if key in given else f"The recipe {name}"
        raise ValueError(f"{source} sets {key} to {fault['input']!r}. {rule}.") from None


def _read(name: str) -> dict[str, Any]:
    source = _FOLDER.joinpath(f"{name}.toml") if name in recipe_names() else Path(name).expanduser()
    if not source.is_file():
        raise FileNotFoundError(
            f"There is no recipe {name!r}. Give a TOML file, or one of: {', '.join(recipe_names())}."
        )
    try:
        table = _as_field_names(tomllib.loads(source.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ValueError(f"The recipe {name} is not valid TOML in UTF-8: {error}. Mend it there.") from error
    if not isinstance(frozen := table.get("frozen", {}), dict):
        raise ValueError(f"The recipe {name} sets frozen to {frozen!r}. Did you mean freeze_encoder?")
    return table | {"frozen": _as_field_names(frozen)}


def _as_field_names(table: Mapping[str, Any]) -> dict[str, Any]:
    """A setting may be spelled as its flag is."""
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _refuse_unknown(keys: Iterable[str], known: Sequence[str], source: str) -> None:
    if unknown := [key for key in keys if key not in known]:
        close = difflib.get_close_matches(unknown[0], known, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"This kind of recipe has: {', '.join(known)}."
        raise ValueError(f"{source} has the unknown setting {unknown[0]!r}. {advice}")
