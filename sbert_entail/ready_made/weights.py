"""Reads a ready-made model's ``weights.safetensors``: what training changed in the base model."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sbert_entail.ready_made import WEIGHTS_FILE


class WeightChanges:
    """``names`` are the base's tensors that changed. ``projection`` has the embeddings' last layer, in float32."""

    def __init__(self, folder: Path) -> None:
        self._tensors = load_file(folder / WEIGHTS_FILE)
        places = [key.split("/", 1) for key in self._tensors]
        self.names = sorted({name for part, name in places if part in ("up", "add")})
        self.projection = {
            name: self._tensors[f"{part}/{name}"].astype(np.float32) for part, name in places if part == "projection"
        }

    def of(self, name: str) -> np.ndarray:
        """What to add to the base's tensor ``name``, in float32."""
        change = self._tensors.get(f"add/{name}", np.zeros(()))
        if f"up/{name}" in self._tensors:
            # The factors are float16, so their product is exact in float64, whatever the order of the sums.
            change = change + np.matmul(self._tensors[f"up/{name}"], self._tensors[f"down/{name}"], dtype=np.float64)
        return change.astype(np.float32)
