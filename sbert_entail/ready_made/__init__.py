"""The models that come with the package: their names, their files, and the public models that they build on.

Each folder here is one model. ``judge`` is the judge ``"ready-made"``, ``judge-large`` is ``"ready-made-large"``, and
``embeddings`` are named alike. To add a size, add its folder.

``weights.safetensors`` holds only what training added to the base model, whose ``model`` and ``revision`` are in its
metadata. ``up/NAME`` and ``down/NAME`` are two thin factors whose product is added to the base's tensor ``NAME``, and
``add/NAME`` is added as it is. Embeddings also have their projection there, under ``projection/``.
"""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sbert_entail.core.errors import HubError, ModelError
from sbert_entail.core.model_folder import MODEL_FOLDER

Kind = Literal["embeddings", "judge"]

DEFAULT, LARGE, MULTILINGUAL = "ready-made", "ready-made-large", "ready-made-multilingual"
FOLDER = Path(__file__).parent
WEIGHTS_FILE = "weights.safetensors"

_NAME = re.compile(rf"{DEFAULT}(-\w+)?")
_ENCODER_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_MODULE_FILES = ("modules.json", "config_sentence_transformers.json", "sentence_bert_config.json")
_BASE_FILES = {"judge": _ENCODER_FILES, "embeddings": (*_ENCODER_FILES, *_MODULE_FILES, "1_Pooling/config.json")}


@dataclass(frozen=True)
class ReadyMade:
    kind: Kind
    name: str = DEFAULT

    def __str__(self) -> str:
        return f'the {self.kind} "{self.name}"'

    @property
    def folder(self) -> Path:
        return FOLDER / self.name.replace(DEFAULT, self.kind, 1)

    @property
    def base(self) -> dict[str, str]:
        """The base's ``model`` and ``revision``, and for embeddings the projection's ``width``."""
        from safetensors import safe_open

        with safe_open(self.folder / WEIGHTS_FILE, "np") as weights:
            return dict(weights.metadata())

    @property
    def converts_units(self) -> bool:
        """Whether a judge has numbers and units rewritten for it, by rules that hold only for English."""
        return self.name != MULTILINGUAL

    @property
    def settings(self) -> dict[str, Any]:
        """A judge's settings: each ``SECTION.json`` in its folder is one section."""
        return {file.stem: json.loads(file.read_bytes()) for file in sorted(self.folder.glob("*.json"))}

    def fetch_base(self, **access: Any) -> Path:
        """The base's folder. Once it is cached, no request is made. ``access`` is passed to ``hub.download``."""
        from sbert_entail.core import hub

        try:
            return hub.fetch(self.base["model"], _BASE_FILES[self.kind], self.base["revision"], **access)
        except HubError as error:
            smaller = f' Or choose the {self.kind} "{DEFAULT}" alone.' if self.name == LARGE else ""
            command = "sbert-entail download" + f" --only {self.folder.name}" * (self not in BY_DEFAULT)
            raise HubError(
                f"On first use, {self} must download its base model {self.base['model']}, and the Hugging Face Hub "
                f"could not be reached. Try again with a connection, or run `{command}` on a machine that "
                f"has one and copy its HF_HOME folder here.{smaller}"
            ) from error


# What users give for a model: the name of a ready-made one, a folder or a Hub id.
ModelName = str | os.PathLike[str] | ReadyMade


# What stores, scans and checks use unless they are given a name.
BY_DEFAULT = (ReadyMade("embeddings"), ReadyMade("judge"), ReadyMade("judge", LARGE))


def available(kind: Kind | None = None) -> list[ReadyMade]:
    """The models of one kind, or of both."""
    kinds: list[Kind] = [kind] if kind else ["embeddings", "judge"]
    return [
        ReadyMade(kind, DEFAULT + weights.parent.name.removeprefix(kind))
        for kind in kinds
        for weights in sorted(FOLDER.glob(f"{kind}*/{WEIGHTS_FILE}"))
    ]


def is_name(name: object) -> bool:
    """Whether this is ``"ready-made"`` or ``"ready-made-SIZE"``. A model in a folder of that name comes first."""
    return isinstance(name, str) and bool(_NAME.fullmatch(name)) and not MODEL_FOLDER.is_in(Path(name))


def find(kind: Kind, name: object, revision: str | None = None) -> ReadyMade | None:
    """The model that ``name`` stands for, or ``None`` if it is not a ready-made one. No name means the default."""
    if isinstance(name, ReadyMade):
        found = name
    elif name is None:
        found = ReadyMade(kind)
    elif is_name(name):
        found = ReadyMade(kind, str(name))
    else:
        return None
    if found not in available(kind):
        names = " or ".join(f'"{model.name}"' for model in available(kind))
        raise ModelError(f'This release has no {kind} "{found.name}". Give {names}, a folder or a Hub id.')
    if revision:
        raise ValueError("A revision chooses a version of a model on the Hub. Name that model too.")
    return found
