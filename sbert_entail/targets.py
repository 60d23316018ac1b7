"""What a pair is trained towards: a mass on each set of classes. It serves ids, two classes, votes and weights."""

from __future__ import annotations

import torch
from torch import Tensor

from sbert_entail.errors import DataError
from sbert_entail.labels import LABELS, TARGETS

_ADMITTED = torch.tensor(TARGETS, dtype=torch.bool)


def from_matrix(labels: Tensor) -> Tensor:
    """Targets from rows of admitted classes, from soft labels, or from targets."""
    if labels.dtype == torch.bool and labels.shape[1] == len(LABELS):
        return (labels[:, None] == _ADMITTED.to(labels.device)).all(dim=-1).float()
    if (wrong := ~(labels.isfinite() & (labels >= 0)).all(dim=1)).any():
        row = int(wrong.nonzero()[0])
        raise DataError(f"Row {row} of the batch has the soft label {labels[row].tolist()}. Each must be 0 or more.")
    return torch.nn.functional.pad(labels.float(), (0, len(TARGETS) - labels.shape[1]))


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """``(n,)``. The probability of a set of classes is the sum of theirs."""
    classes = logits.log_softmax(dim=-1)[:, None]
    return -(targets * classes.masked_fill(~_ADMITTED.to(logits.device), -torch.inf).logsumexp(dim=-1)).sum(dim=-1)
