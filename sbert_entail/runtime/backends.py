"""What runs a judge or an exported model, and the saving and pushing that is alike for all of them."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tokenizers import Tokenizer

from sbert_entail import __version__
from sbert_entail.core import hub
from sbert_entail.core.model_folder import MODEL_FOLDER
from sbert_entail.runtime.exported import Manifest


class Backend(Protocol):
    """A ``Session`` on ONNX Runtime, or a ``TorchBackend``. ``mark`` is the file by which its folder is known."""

    manifest: Manifest
    tokenizer: Tokenizer
    mark: str

    def run(self, inputs: Sequence[Any], batch_size: int = 32, show_progress_bar: bool | None = None) -> np.ndarray:
        """Each text's embedding, or each pair's logits in the order of the manifest's labels."""

    def identity(self) -> object:
        """Plain values that differ between any two sets of weights, and are quick to get."""

    def write(self, folder: Path, manifest: Manifest) -> None:
        """Write all of the model's files but its card."""


class Shareable:
    """What ``Judge`` and ``OnnxEntailmentModel`` have in common."""

    _backend: Backend

    def fingerprint(self) -> str:
        """A short name for the model's answers, as a key for caches. It changes with the weights and the release."""
        about = self._backend.manifest
        return digest(self._backend.identity(), about.max_tokens, about.prompt, about.labels, about.convert_units)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Save the model and its card. ``overwrite`` allows replacing a model that is there.

        Embeddings, and a judge that was loaded from an exported folder, are saved as an exported folder. Any other
        judge is saved as an ordinary ``CrossEncoder``, which needs torch.
        """
        save_folder(*self._to_share(), path, overwrite=overwrite)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        token: str | None = None,
        private: bool | None = None,
        commit_message: str | None = None,
        exist_ok: bool = False,
        revision: str | None = None,
        create_pr: bool = False,
        license: str | None = None,
    ) -> str:
        """Upload what ``save`` writes in one commit, and return the commit's or the pull request's URL.

        A repository that holds this kind of folder is updated. One that holds anything else needs ``exist_ok``.
        ``license`` is the Hub's id of the licence to state in the card.
        """
        backend, manifest = self._to_share()
        if license:
            manifest = dataclasses.replace(manifest, card=dataclasses.replace(manifest.card, license=license))

        def write(folder: Path, full_id: str) -> None:
            backend.write(folder, manifest)
            manifest.card.write(folder, manifest.kind, load_as=full_id, replaces=folder)

        target: dict[str, Any] = {"token": token, "private": private, "revision": revision, "create_pr": create_pr}
        return hub.push(write, repo_id, mark=backend.mark, message=commit_message, exist_ok=exist_ok, **target)

    def _to_share(self) -> tuple[Backend, Manifest]:
        return self._backend, self._backend.manifest


def save_folder(backend: Backend, manifest: Manifest, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    with new_model(path, overwrite=overwrite) as staging:
        backend.write(staging, manifest)
        manifest.card.write(staging, manifest.kind, load_as=os.fspath(path), replaces=Path(path).expanduser())


def check_target(path: str | os.PathLike[str], *, overwrite: bool) -> None:
    if MODEL_FOLDER.is_in(Path(path).expanduser()) and not overwrite:
        raise FileExistsError(
            f"{path} holds a model already. Give another folder, or replace it with overwrite=True or --overwrite."
        )


def new_model(path: str | os.PathLike[str], *, overwrite: bool) -> AbstractContextManager[Path]:
    """A folder to fill, which becomes ``path`` when the block ends. A model that is there needs ``overwrite``."""
    return MODEL_FOLDER.replacing(Path(path).expanduser(), lambda: check_target(path, overwrite=overwrite))


def digest(*values: object) -> str:
    """A short hash of plain values. The release counts too, since it may prepare texts in another way."""
    return hashlib.sha256(repr((__version__, values)).encode()).hexdigest()[:16]
