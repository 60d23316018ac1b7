"""The ready-made models as exported folders, built on first use and kept in the Hugging Face assets cache."""

from __future__ import annotations

import hashlib
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from huggingface_hub import constants

from sbert_entail import __version__
from sbert_entail.core.errors import ModelError, first_line
from sbert_entail.core.files import locked
from sbert_entail.core.head import HEAD_FILE
from sbert_entail.core.model_folder import MODEL_FOLDER
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.ready_made import WEIGHTS_FILE, ReadyMade
from sbert_entail.runtime.exported import checksum
from sbert_entail.runtime.session import Session

# Raise it when the same weights would give another graph, so that folders built before are not used.
_BUILD = 2


def ready_made_folder(model: ReadyMade) -> Path:
    """Where a ready-made model is kept. The name changes with its weights and with the release."""
    files = [model.folder / name for name in (WEIGHTS_FILE, HEAD_FILE, TOPIC_FILE)]
    checksums = [checksum(file) for file in files if file.exists()]
    key = hashlib.sha256(repr((__version__, _BUILD, checksums)).encode()).hexdigest()[:16]
    return Path(constants.HF_ASSETS_CACHE, "sbert_entail", f"{model.folder.name}-{key}")


def ready_made_session(model: ReadyMade, base: Path | None = None) -> Session:
    """Open a ready-made model, and build it first if it is missing or damaged.

    Opening writes nothing and asks the network nothing. Building downloads the base model, unless ``base`` holds it.
    """
    folder = ready_made_folder(model)
    with suppress(ModelError, OSError):
        return Session(folder)

    from sbert_entail.runtime.building import build_ready_made

    with ExitStack() as stack:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder.parent, model.folder.name))
        except OSError as error:
            raise OSError(
                f"The cache has no whole copy of {model}, and {folder.parent} cannot be written ({first_line(error)}). "
                "Set HF_HOME to a writable folder, or fill it ahead with `sbert-entail download`."
            ) from error
        with suppress(ModelError, OSError):
            return Session(folder)  # Another process may have built it while this one waited.
        print(f"Preparing {model} from {model.base['model']}, in {folder}. This happens once.", file=sys.stderr)
        base = base or model.fetch_base()
        with MODEL_FOLDER.replacing(folder) as staging:
            build_ready_made(model, base, staging)
        return Session(folder)
