"""Loading a folder or a Hub repository: the stock modules, then our own files, with checks that none is missing."""

from __future__ import annotations

import dataclasses
import json
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from torch import nn
from transformers import PreTrainedTokenizerBase

from sbert_entail.core import hub
from sbert_entail.core.errors import ModelError
from sbert_entail.core.head import CONFIG_KEY, HEAD_FILE, FoldedHead
from sbert_entail.core.model_folder import MODEL_FOLDER, is_rival
from sbert_entail.core.readme import README
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.model import head_format
from sbert_entail.model.card import FACTS_FILE
from sbert_entail.model.head import EntailmentHead
from sbert_entail.ready_made.weights import WeightChanges
from sbert_entail.runtime.exported import is_exported

OWN_FILES = (README, TOPIC_FILE, FACTS_FILE, HEAD_FILE)

_MODULES_FILE, _TOKENIZER_SETTINGS = "modules.json", "tokenizer_config.json"


def load_modules(
    model: SentenceTransformer, initialise: Callable[..., None], name: str, options: dict[str, Any]
) -> dict[str, bytes]:
    """Load the encoder into ``model`` by its stock ``initialise``, and return those of ``OWN_FILES`` that exist."""
    # The head is asked for last, so once the cache has an answer for it, it has everything else of that commit.
    if hub.is_cached(name, HEAD_FILE, options.get("revision"), options.get("cache_folder")):
        options = options | {"local_files_only": True}

    def load() -> dict[str, bytes]:
        with hub.explained_loading(name):
            _check_folder(name)
            initialise(name, **options)
            card = model.model_card_data
            if card.loaded_from is None:  # With local_files_only, the stock class does not tell the card.
                card.set_base_model(name, options.get("revision"))
            wanted = (_MODULES_FILE, _TOKENIZER_SETTINGS, *OWN_FILES)
            revision = card.loaded_revision or options.get("revision")
            files = hub.read_files(card.loaded_from, wanted, revision, **hub_access(options))
        _refuse_missing_files(model, files, name)
        return files

    return MODEL_FOLDER.read(Path(name), load)


def hub_access(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a model's loading arguments that say how to reach the Hub and the cache."""
    return {key: options[key] for key in ("token", "cache_folder", "local_files_only") if key in options}


def saved_head(model: SentenceTransformer, files: Mapping[str, bytes], name: str) -> EntailmentHead | None:
    """The head from its own file, or else from the copy in the encoder's config."""
    if HEAD_FILE in files:
        saved = FoldedHead.from_json(files[HEAD_FILE], name)
    elif (copy := getattr(model.config, CONFIG_KEY, None)) is not None:
        saved = FoldedHead.from_json(copy, name)
    else:
        return None
    if model.backend == "torch" and not head_format.fits_encoder(saved.encoder_fingerprint, model):
        warnings.warn(
            f"The encoder in {name} has changed since its entailment head was trained, so the head counts as "
            "untrained. The model encodes, and predicts once it is trained again with EntailmentLoss.",
            stacklevel=4,
        )
        saved = dataclasses.replace(saved, steps=0)
    return head_format.unfold(saved)


@torch.no_grad()
def merge_difference(encoder: nn.Module, projection: nn.Module | None, folder: Path) -> None:
    """Add a ready-made model's weights in ``folder`` to its base, and fill the projection if it has one."""
    changes = WeightChanges(folder)
    for name in changes.names:
        weight = encoder.get_parameter(name)
        weight.add_(torch.from_numpy(changes.of(name)).to(weight))
    if projection is not None:
        projection.load_state_dict({name: torch.from_numpy(value) for name, value in changes.projection.items()})


def refuse_empty_tokenizer(tokenizer: object, name: str) -> None:
    """Without its files, transformers builds a tokenizer that reads every word as unknown, and says nothing."""
    if isinstance(tokenizer, PreTrainedTokenizerBase) and len(tokenizer) - len(tokenizer.get_added_vocab()) < 2:
        raise _missing("tokenizer.json", name)


def _check_folder(name: str) -> None:
    """Refuse a local folder on which the stock library would fail with a message that does not help."""
    if is_rival(name):
        raise ModelError(
            f"{name} holds one of the paper's rival models. Its embeddings cannot be read with the five scores, "
            "and with attention it has no embedding of a single sentence. It works with the commands `predict`, "
            "`evaluate` and `transfer`; for anything else, use a model with the five scores."
        )
    if is_exported(name):
        raise ModelError(f"{name} holds a model exported to ONNX. Load it with OnnxEntailmentModel, or with Judge.")
    modules = Path(name, _MODULES_FILE)
    for module in json.loads(modules.read_bytes()) if modules.is_file() else ():
        config = f"{module['path']}/config.json"
        if module["type"].endswith((".Pooling", ".Dense")) and not Path(name, config).is_file():
            raise _missing(config, name)


def _refuse_missing_files(model: SentenceTransformer, files: Mapping[str, bytes], name: str) -> None:
    """The stock libraries fall back on defaults for these files, and the model would give other answers."""
    refuse_empty_tokenizer(getattr(model, "tokenizer", None), name)
    if HEAD_FILE in files and _MODULES_FILE not in files:
        raise _missing(_MODULES_FILE, name)
    if HEAD_FILE in files and hasattr(model[0], "auto_model") and _TOKENIZER_SETTINGS not in files:
        raise _missing(_TOKENIZER_SETTINGS, name)


def _missing(file: str, name: str) -> ModelError:
    return ModelError(f"The model in {name} has no {file}. Copy or download it again, with all of its files.")
