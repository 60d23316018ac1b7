"""Old names, until their users have moved."""

from pathlib import Path

from safetensors import safe_open

FILE = "weights.safetensors"


def describe(folder: Path) -> dict[str, str]:
    with safe_open(folder / FILE, "np") as weights:
        return dict(weights.metadata())
