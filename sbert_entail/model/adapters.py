"""Writes and merges a ready-made model's weights in torch. ``sbert_entail.ready_made`` describes their format."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from sbert_entail.model.loading import merge_difference  # noqa: F401
from sbert_entail.ready_made import WEIGHTS_FILE


@torch.no_grad()
def difference(encoder: nn.Module, base: nn.Module, rank: int) -> dict[str, torch.Tensor]:
    """The two factors of each changed weight. ``encoder`` must be ``base`` with an adapter of ``rank`` merged in."""
    tensors: dict[str, torch.Tensor] = {}
    before = base.state_dict()
    for name, value in encoder.state_dict().items():
        if torch.equal(value, before[name]):
            continue
        change = torch.atleast_2d(value - before[name]).float()
        left, sizes, right = torch.linalg.svd(change, full_matrices=False)
        if value.ndim != 2 or sizes[rank:].norm() > 1e-2 * sizes.norm():
            raise ValueError(f"{name} has changed by more than an adapter of rank {rank}. Train with --lora-rank.")
        root = sizes[:rank].sqrt()
        tensors |= {f"up/{name}": left[:, :rank] * root, f"down/{name}": root[:, None] * right[:rank]}
    return tensors


def save_difference(
    encoder: nn.Module, base: nn.Module, projection: nn.Module, rank: int, folder: Path, description: dict[str, str]
) -> None:
    """Write the projection, and what ``encoder`` has that ``base`` lacks."""
    tensors = {f"projection/{name}": value for name, value in projection.state_dict().items()}
    tensors |= difference(encoder, base, rank)
    halves = {name: value.half().cpu().contiguous() for name, value in tensors.items()}
    save_file(halves, folder / WEIGHTS_FILE, description)
