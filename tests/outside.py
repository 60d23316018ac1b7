"""What the tests keep between runs, in the user's own cache: the ready-made models' bases, and their graphs."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

OF_THE_HUB = ("HF_", "HUGGING", "SENTENCE_TRANSFORMERS", "ACCELERATE_")
_GRAPHS = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "sbert_entail-tests")
_GRAPH_BUILDERS = ("ready_made/weights.py", "runtime/building.py", "runtime/graph.py", "runtime/transformer.py")
_KEPT_FOR_SECONDS = 7 * 24 * 3600
_SCRIPT = """
import sys
from huggingface_hub import snapshot_download
files = ["*.json", "vocab.txt", "merges.txt", "model.safetensors"]
print(snapshot_download(sys.argv[1], revision=sys.argv[2], allow_patterns=files))
"""


def download(model, revision):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(OF_THE_HUB)}
    environment |= json.loads(os.environ["ENVIRONMENT_BEFORE_TESTS"])
    done = subprocess.run(
        [sys.executable, "-c", _SCRIPT, model, revision], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        (pytest.fail if os.getenv("CI") else pytest.skip)(f"{model} could not be downloaded: {done.stderr[-300:]}")
    return Path(done.stdout.strip())


def base_of(model):
    """What a ready-made model says of its base, and the base's ``folder``."""
    return model.base | {"folder": download(model.base["model"], model.base["revision"])}


def put_in_cache(model):
    """Copy a ready-made model into this run's cache. It is built again only if its weights or its builders change."""
    # Imported here, since the Hub's client reads the environment that conftest.py has yet to set.
    from sbert_entail.runtime import cache

    target = cache.ready_made_folder(model)
    code = b"".join((Path(cache.__file__).parents[1] / name).read_bytes() for name in _GRAPH_BUILDERS)
    kept = _GRAPHS / f"{target.name}-{hashlib.sha256(code).hexdigest()[:16]}"
    _GRAPHS.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{kept}.lock"):
        if kept.exists():
            kept.touch()
            shutil.copytree(kept, target, dirs_exist_ok=True)
            return
        cache.ready_made_session(model, base_of(model)["folder"])
        shutil.copytree(target, f"{kept}.part", dirs_exist_ok=True)
        os.rename(f"{kept}.part", kept)
    for folder in _GRAPHS.glob("*/"):
        if folder.stat().st_mtime < time.time() - _KEPT_FOR_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
