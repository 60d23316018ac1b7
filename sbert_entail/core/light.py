"""Says what to install when a feature needs a package that the light install leaves out."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

# What only the full install brings, by the name under which it is imported.
FULL_ONLY = {
    *("torch", "transformers", "sentence_transformers", "datasets", "accelerate", "peft"),
    *("numba", "pyarrow", "scipy", "sklearn", "pandas", "pydantic"),
}


def has_torch() -> bool:
    """Whether the full package is installed."""
    return all(importlib.util.find_spec(name) for name in ("torch", "sentence_transformers"))


@contextmanager
def explained_imports(feature: str) -> Iterator[None]:
    """Turn the absence of one of those packages into an error that names ``feature`` and the remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in FULL_ONLY:
            raise
        raise ImportError(
            f"{feature} needs {package}, but the light install of sbert_entail leaves out torch and the rest of the "
            "training stack. Install the full package: run `pip install .` in the repository, or give pip its git URL "
            "without `#subdirectory=light`."
        ) from error
