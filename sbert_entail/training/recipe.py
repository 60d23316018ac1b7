"""Recipes: the settings of a run, read from small TOML files. The command line makes a flag of each."""

from __future__ import annotations

import difflib
import math
import tomllib
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from importlib import resources
from pathlib import Path
from typing import Any

from sbert_entail.annotation.judgements import WEIGHTINGS

_FOLDER = resources.files("sbert_entail.training").joinpath("recipes")
_TYPES = {"str": str, "int": int, "float": float, "bool": bool}


def _setting(
    text: str, *, least: float = 0, most: float = math.inf, choices: tuple[str, ...] = (), **default: Any
) -> Any:
    return field(metadata={"help": text, "least": least, "most": most, "choices": choices}, **default)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Every setting's default is in ``recipes/default.toml``, on which all other recipes build."""

    model: str = _setting("the encoder to start from: a folder or a Hub id")
    train: tuple[str, ...] = _setting("the training pairs: files, folders, Hub ids or known names such as snli")
    max_train: int = _setting("train on a seeded random sample of this many pairs; 0 is all")
    shares: tuple[float, ...] = _setting("each data set's share of that sample; by default its size", least=1e-9)
    epochs: float = _setting("passes over the training pairs", least=1e-9)
    max_steps: int = _setting("stop after this many optimizer steps; 0 leaves it to the epochs")
    batch_size: int = _setting("pairs in a batch, on each process", least=1)
    group_by_length: bool = _setting("batch premises of like length, which is faster for encoders other than BERT")
    gradient_accumulation: int = _setting("batches in an optimizer step", least=1)
    optimizer: str = _setting("AdamW, or plain stochastic gradient descent", choices=("adamw", "sgd"))
    learning_rate: float = _setting("the encoder's peak rate")
    head_learning_rate: float = _setting("the head's peak rate")
    projection_learning_rate: float = _setting("the projection's peak rate")
    warmup: float = _setting("the share of the first epoch over which the rates rise", most=1)
    schedule: str = _setting("what the rates do after that", choices=("linear", "cosine", "constant"))
    weight_decay: float = _setting("the weight decay, which spares the head")
    max_grad_norm: float = _setting("clip the gradient to this norm; 0 is no clipping")
    dropout: bool = _setting("keep the encoder's dropout on")
    freeze_encoder: bool = _setting("encode each text once, and train only the projection and the head")
    lora_rank: int = _setting("train a LoRA adapter of this rank, and merge it at the end; 0 trains all weights")
    projection: int = _setting("widen the embedding to this even width; 0 is no projection", most=16384)
    new_head: bool = _setting("keep only the encoder of a trained model, and start its projection and head again")
    scores: str = _setting("the scores to use, by name or as the paper's letters")
    scale: float = _setting("the paper's s, the standard deviation of a normalised embedding", least=1e-9)
    init: str = _setting("how the head starts", choices=("standardised", "paper", "paper+1"))
    unrelated_weight: float = _setting("teach that a premise and another pair's hypothesis are neutral")
    ranking_weight: float = _setting("teach that a pair's own entailment or contradiction outranks those others")
    ranking_scale: float = _setting("multiply the log odds that are ranked; above 1, a smaller lead is enough")
    ranking_margin: float = _setting("rank as if there were e to this power times as many strangers")
    self_weight: float = _setting("teach that a sentence entails itself")
    mine: bool = _setting("put pairs that share a rare word in one batch, as harder strangers")
    minimal_pairs: int = _setting("add up to this many families of pairs that differ by one edit", most=1_000_000)
    word_swaps: int = _setting("add up to this many families of swaps that cover the lexicon", most=1_000_000)
    teacher: str = _setting("a cross-encoder that checks minimal pairs and swaps; with none, all are kept")
    distil_weight: float = _setting("the share of each label that the teacher's probabilities replace", most=1)
    soft_labels: bool = _setting("train towards the shares of each pair's votes")
    weight_by: str = _setting(
        "let a pair count more if its votes agree, or in its easier direction", choices=WEIGHTINGS
    )
    calibrate: bool = _setting("fit the probabilities' temperature on the --eval pairs")
    calibrate_bias: float = _setting("with --calibrate, move the biases this share of the way to their fit", most=1)
    max_length: int = _setting("cut texts at this many tokens; 0 keeps the encoder's limit")
    precision: str = _setting("auto is bf16 where the hardware has it", choices=("auto", "fp32", "bf16", "fp16"))
    gradient_checkpointing: bool = _setting("save memory by computing activations twice")
    seed: int = _setting("seeds the sample, the order and the start", most=2**32 - 1)
    eval_steps: int = _setting("evaluate every so many steps; 0 is after each epoch")
    patience: int = _setting("stop after this many evaluations with no gain; 0 never stops early")
    save_steps: int = _setting("write a checkpoint every so many steps", least=1)
    log_steps: int = _setting("log the loss and the rates every so many steps", least=1)

    def __post_init__(self) -> None:
        if not self.train:
            raise ValueError("The recipe names no training pairs. Give --train.")
        if self.distil_weight and not self.teacher:
            raise ValueError("--distil-weight needs a cross-encoder to learn from. Give --teacher.")
        if self.calibrate_bias and not self.calibrate:
            raise ValueError("--calibrate-bias is a part of --calibrate. Add that, or set --calibrate-bias 0.")
        if self.group_by_length and (self.mine or self.minimal_pairs or self.word_swaps):
            raise ValueError("--mine, --minimal-pairs and --word-swaps make their own batches. Drop --group-by-length.")
        if self.lora_rank and self.freeze_encoder:
            raise ValueError("--freeze-encoder leaves no adapter to train. Add --lora-rank 0, or leave it out.")


def setting_type(annotation: object) -> type:
    """The type of a setting's value, or of each of its values."""
    return _TYPES[str(annotation).removeprefix("tuple[").removesuffix(", ...]")]


def takes_several(annotation: object) -> bool:
    return str(annotation).startswith("tuple[")


def recipe_names() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in _FOLDER.iterdir() if entry.name.endswith(".toml"))


def load_recipe(name: str = "default", overrides: Mapping[str, Any] | None = None) -> Recipe:
    """The default recipe, then the named one or a TOML file, then ``overrides``.

    A recipe's ``[frozen]`` table applies on top of it when the encoder is frozen.
    """
    overrides = _checked(overrides or {}, "The command line")
    layers = [_read("default"), _read(name)]
    frozen = {**layers[0][0], **layers[1][0], **overrides}["freeze_encoder"]
    settings: dict[str, Any] = {}
    for usual, when_frozen in layers:
        settings |= usual | (when_frozen if frozen else {})
    if len(overrides.get("train", settings["train"])) != len(settings["train"]):
        settings["shares"] = ()  # They were for the recipe's own data sets.
    return Recipe(**settings | overrides)


def _read(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    source = _FOLDER.joinpath(f"{name}.toml") if name in recipe_names() else Path(name).expanduser()
    if not source.is_file():
        raise FileNotFoundError(
            f"There is no recipe {name!r}. Give a TOML file, or one of: {', '.join(recipe_names())}."
        )
    try:
        settings = tomllib.loads(source.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ValueError(f"The recipe {name} is not valid TOML in UTF-8: {error}. Mend it there.") from error
    when_frozen = settings.pop("frozen") if isinstance(settings.get("frozen"), dict) else {}
    return _checked(settings, f"The recipe {name}"), _checked(when_frozen, f"The recipe {name}")


def _checked(settings: Mapping[str, Any], source: str) -> dict[str, Any]:
    known = {setting.name: setting for setting in fields(Recipe)}
    checked = {}
    for written, value in settings.items():
        key = written.lower().replace("-", "_")
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            advice = f"Did you mean {close[0]}?" if close else "`sbert-entail train --help` lists the settings."
            raise ValueError(f"{source} has the unknown setting {written!r}. {advice}")
        if takes_several(known[key].type):
            values = value if isinstance(value, (list, tuple)) else [value]
            checked[key] = tuple(_checked_value(known[key], one, source) for one in values)
        else:
            checked[key] = _checked_value(known[key], value, source)
    return checked


def _checked_value(setting: Field[Any], value: Any, source: str) -> Any:
    kind, rules = setting_type(setting.type), setting.metadata
    if kind is float and type(value) is int:
        value = float(value)
    elif kind is int and type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not kind:
        wanted = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}[kind]
    elif rules["choices"] and value not in rules["choices"]:
        wanted = f"one of {', '.join(rules['choices'])}"
    elif isinstance(value, (int, float)) and not (math.isfinite(value) and rules["least"] <= value <= rules["most"]):
        wanted = "above 0" if 0 < rules["least"] < 1 else f"at least {rules['least']}"
        wanted += f" and at most {rules['most']}" if math.isfinite(rules["most"]) else ""
    else:
        return value
    raise ValueError(f"{source} sets {setting.name} to {value!r}. It must be {wanted}.")
