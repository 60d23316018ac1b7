"""Judges on torch: loading a ``CrossEncoder``, running it for ``Judge``, and saving it with a card."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sentence_transformers import CrossEncoder
from tokenizers import Tokenizer
from torch import nn

from sbert_entail import ready_made
from sbert_entail.core import hub
from sbert_entail.core.errors import ModelError
from sbert_entail.core.model_folder import JUDGE_FILE, MODEL_FOLDER
from sbert_entail.core.versions import Format
from sbert_entail.model.head_format import sample_of_all_weights
from sbert_entail.model.loading import merge_difference, refuse_empty_tokenizer
from sbert_entail.runtime.backends import save_folder
from sbert_entail.runtime.card import Card, Facts, ready_made_card
from sbert_entail.runtime.exported import Manifest

# The key in a judge's config.json. It survives a stock load, training and save.
CONFIG_KEY = "sbert_entail_judge"

_CONFIG = Format("judge", "Copy or download it again.", error=ModelError)
_CARD = Format(f"file {JUDGE_FILE}", "Copy it again, or delete it: only the model card needs it.", error=ModelError)


def load_cross_encoder(name: Any, device: str | None = None, revision: str | None = None) -> CrossEncoder:
    """Load a ready-made judge, a folder or a Hub id. It is in float32, however it was stored."""
    if found := ready_made.find("judge", name, revision):
        model = load_cross_encoder(found.fetch_base(), device)
        merge_difference(model.model, None, found.folder)
        _configure(model, convert_units=found.converts_units, settings=found.settings)
        model.model_card_data.base_model = found.base["model"]
        return model
    name = os.path.expanduser(name)
    with hub.explained_loading(name):
        # The judge's own file is the last one asked for, so with it the cache has everything of that commit.
        is_at_hand = os.path.exists(name) or hub.is_cached(name, JUDGE_FILE, revision)
        options = {"device": device, "revision": revision, "local_files_only": is_at_hand}
        model = MODEL_FOLDER.read(Path(name), lambda: CrossEncoder(name, model_kwargs={"dtype": "float32"}, **options))
    refuse_empty_tokenizer(model.tokenizer, name)
    if not os.path.exists(name):
        model.model_card_data.base_model = model.model_card_data.base_model or name
    return model


def save_judge(
    model: CrossEncoder,
    folder: str | os.PathLike[str],
    *,
    facts: Facts | None = None,
    settings: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Save ``model`` as an ordinary ``CrossEncoder``. Its card shows ``facts``, and ``settings`` replace its own."""
    backend = TorchBackend(model)
    card = dataclasses.replace(backend.manifest.card, facts=facts or {})
    settings = backend.manifest.settings if settings is None else settings
    manifest = dataclasses.replace(backend.manifest, card=card, settings=settings)
    save_folder(backend, manifest, folder, overwrite=overwrite)


class TorchBackend:
    """Runs a ``CrossEncoder`` for ``Judge``. ``model`` is one, or its name, or ``None`` for the default judge."""

    mark = JUDGE_FILE

    def __init__(self, model: object, device: str | None = None, revision: str | None = None) -> None:
        card: Card | None = None
        if found := ready_made.find("judge", model, revision):
            self.model, self.name, card = load_cross_encoder(found, device), found.name, ready_made_card(found)
        elif isinstance(model, (str, os.PathLike)):
            self.model, self.name = load_cross_encoder(model, device, revision), os.fspath(model)
            card = _saved_card(os.path.expanduser(model), revision)
        elif isinstance(model, CrossEncoder):
            self.model, self.name = model.to(device) if device else model, model.config.name_or_path
        else:
            raise ModelError(f"The judge is a {type(model).__name__}. Give a CrossEncoder, its folder or its Hub id.")
        config, about = self.model.config, self.model.model_card_data
        with _CONFIG.reading({"format_version": 1} | getattr(config, CONFIG_KEY, {}), self.name) as own:
            self.manifest = Manifest(
                "judge",
                self.model.max_seq_length,
                width=len(config.id2label),
                int8=False,
                prompt=self.model.prompts.get(self.model.default_prompt_name) or "",
                labels=tuple(label for _, label in sorted(config.id2label.items())),
                convert_units=bool(own.get("convert_units")),
                settings=dict(own.get("settings", {})),
                card=card or Card(about.base_model, about.license),
            )
        self.tokenizer = plain_tokenizer(self.model)
        self._lock = threading.Lock()  # The library's tokenizer changes its settings at each call.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def run(self, inputs: Sequence[Any], batch_size: int = 32, show_progress_bar: bool | None = False) -> np.ndarray:
        with self._lock:
            was_training = self.model.training
            options = {"batch_size": batch_size, "show_progress_bar": show_progress_bar, "activation_fn": nn.Identity()}
            try:
                return self.model.predict(inputs, **options)
            finally:
                self.model.train(was_training)

    def identity(self) -> object:
        return sample_of_all_weights(self.model), self.tokenizer.get_vocab_size()

    def write(self, folder: Path, manifest: Manifest) -> None:
        with self._lock:
            _configure(self.model, convert_units=manifest.convert_units, settings=manifest.settings)
            self.model.save(str(folder), create_model_card=False)
        (folder / JUDGE_FILE).write_bytes(_CARD.to_bytes({"card": dataclasses.asdict(manifest.card)}))


def plain_tokenizer(model: Any) -> Tokenizer:
    """A copy of a sentence-transformers model's tokenizer, which neither pads nor truncates."""
    own = getattr(getattr(model, "tokenizer", None), "backend_tokenizer", None)
    if own is None:
        raise ModelError(
            "This model's tokenizer is not one of the `tokenizers` library. Use one with a tokenizer.json."
        )
    tokenizer = Tokenizer.from_str(own.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _configure(model: CrossEncoder, **fields: object) -> None:
    setattr(model.config, CONFIG_KEY, {"format_version": _CONFIG.version, **fields})


def _saved_card(name: str, revision: str | None) -> Card | None:
    # The library finds a name with no owner among its own models, and none of those has our file.
    if not ("/" in name or os.path.exists(name)) or not (files := hub.read_files(name, [JUDGE_FILE], revision)):
        return None
    with _CARD.reading(files[JUDGE_FILE], name) as saved:
        return Card(**saved["card"])
