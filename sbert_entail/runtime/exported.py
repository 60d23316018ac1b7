"""The exported folder: an ONNX graph, its weights, a tokenizer, and a manifest with a checksum for each of them."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sbert_entail.core import hub, migrations
from sbert_entail.core.errors import HubError, ModelError
from sbert_entail.core.head import HEAD_FILE
from sbert_entail.core.light import has_torch
from sbert_entail.core.model_folder import MANIFEST_FILE, MODEL_FOLDER
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.core.versions import Format
from sbert_entail.ready_made import Kind
from sbert_entail.runtime.card import Card

FORMAT = Format(
    "exported model", "Copy, download or export it again.", (migrations.add_settings_to_export,), ModelError
)
GRAPH_FILE, WEIGHTS_FILE, TOKENIZER_FILE = "model.onnx", "model.onnx_data", "tokenizer.json"
# The graph's inputs, each (batch, length). A graph may leave out the second.
INPUTS = ("input_ids", "token_type_ids")

_NEEDED = {"embeddings": (GRAPH_FILE, TOKENIZER_FILE, HEAD_FILE), "judge": (GRAPH_FILE, TOKENIZER_FILE)}
_FILES = (GRAPH_FILE, WEIGHTS_FILE, TOKENIZER_FILE, HEAD_FILE, TOPIC_FILE)


@dataclass(frozen=True)
class Manifest:
    """How to run a model.

    Attributes:
        kind: whether it gives a text's embedding, or a pair's logits.
        max_tokens: the most tokens in one input, special ones included.
        width: the length of one output.
        int8: whether the weights were rounded to 8 bits.
        prompt: what goes before each text, or each premise.
        labels: a judge's name for each logit.
        convert_units: whether a judge's hypotheses are restated in their premises' units.
        settings: a judge's ``Judge.settings``.
    """

    kind: Kind
    max_tokens: int
    width: int
    int8: bool = True
    prompt: str = ""
    labels: tuple[str, ...] = ()
    convert_units: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    card: Card = field(default_factory=Card)

    def __post_init__(self) -> None:
        if not all(isinstance(size, int) and size > 0 for size in (self.max_tokens, self.width)):
            raise ModelError("max_tokens and width must be whole numbers above 0")

    def write(self, folder: Path) -> None:
        """Complete ``folder``, whose other files are in place."""
        checksums = {name: checksum(folder / name) for name in _FILES if (folder / name).exists()}
        (folder / MANIFEST_FILE).write_bytes(FORMAT.to_bytes(dataclasses.asdict(self) | {"sha256": checksums}))


def read_manifest(folder: Path) -> tuple[Manifest, dict[str, str]]:
    """The manifest, and the checksum of each file that the folder must have."""
    with FORMAT.reading((folder / MANIFEST_FILE).read_bytes(), folder) as saved:
        checksums, card, labels = saved.pop("sha256"), Card(**saved.pop("card")), tuple(saved.pop("labels"))
        manifest = Manifest(**saved, card=card, labels=labels)
        names = [name for name in _FILES if name in checksums or name in _NEEDED[manifest.kind]]
        return manifest, {name: checksums[name] for name in names}


def is_exported(path: str | os.PathLike[str]) -> bool:
    folder = Path(path).expanduser()
    return MODEL_FOLDER.read(folder, (folder / MANIFEST_FILE).is_file)


def find_exported(name: str | os.PathLike[str], revision: str | None = None) -> Path | None:
    """The exported folder that a path or a Hub id names, downloaded if need be. ``None`` if it is another model."""
    name = os.path.expanduser(name)
    with hub.explained_loading(name):
        if os.path.exists(name):
            return Path(name) if is_exported(name) else None
        # An exported folder has no config.json, so a pinned commit that is cached with one needs no request.
        if hub.is_cached(name, "config.json", revision) and hub.download(name, "config.json", revision):
            return None
        if (manifest := hub.download(name, MANIFEST_FILE, revision)) is None:
            return None
        # The cache names the folder after the commit, so all files come from the one that the manifest describes.
        return hub.fetch(name, list(read_manifest(manifest.parent)[1]), manifest.parent.name)


def exported_or_none(name: str | os.PathLike[str], revision: str | None) -> Path | None:
    """As ``find_exported``, but a name that the Hub does not give is left to sentence-transformers, if it is there.

    That library also knows short names, and may have a cache of its own.
    """
    try:
        return find_exported(name, revision)
    except HubError:
        if has_torch():
            return None
        raise


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
