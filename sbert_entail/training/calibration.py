"""Calibration: rescaling the head so that its probabilities match how often it is right. It adds no parameter."""

from __future__ import annotations

import torch
from torch import Tensor

from sbert_entail.data.pairs import LabelledPairs
from sbert_entail.model.head import EntailmentHead
from sbert_entail.training.targets import cross_entropy

# The range is bounded, since a few pairs that are all right would drive the temperature to 0.
_TEMPERATURES = torch.logspace(-2, 2, 161, base=2)
_BIAS_STEPS = 200
_FOLDS = 5


@torch.no_grad()
def calibrate(head: EntailmentHead, scores: Tensor, pairs: LabelledPairs, *, bias: float = 0) -> tuple[float, Tensor]:
    """Divide the head's logits by the temperature under which ``pairs`` are likeliest, which changes no label.

    A ``bias`` of 1 also shifts each class until it is as likely as it is frequent, and less goes that share of the way.
    It returns the temperature, and each pair's probabilities under a calibration that was fitted without that pair.
    """
    logits, targets = head.logits(scores).cpu(), torch.tensor(pairs.as_targets())
    folds = torch.randperm(len(logits), generator=torch.Generator().manual_seed(0)) % _FOLDS
    held_out = torch.empty_like(logits)
    for fold in range(_FOLDS):
        temperature, shift = _fit(logits[folds != fold], targets[folds != fold], bias)
        held_out[folds == fold] = (logits[folds == fold] + shift) / temperature
    temperature, shift = _fit(logits, targets, bias)
    head.coefficients.div_(temperature)
    head.intercept.add_(shift.to(head.intercept)).div_(temperature)
    return temperature, held_out.softmax(dim=-1)


def _fit(logits: Tensor, targets: Tensor, bias: float) -> tuple[float, Tensor]:
    """The temperature and the shift for ``(logits + shift) / temperature``."""
    temperature, shift = _best_temperature(logits, targets), torch.zeros(logits.shape[1])
    if bias:
        shift = bias * temperature * _best_shift(logits / temperature, targets)
        temperature = _best_temperature(logits + shift, targets)
    return temperature, shift


def _best_temperature(logits: Tensor, targets: Tensor) -> float:
    losses = torch.stack([cross_entropy(logits / temperature, targets).sum() for temperature in _TEMPERATURES])
    return float(_TEMPERATURES[losses.argmin()])


@torch.enable_grad()
def _best_shift(logits: Tensor, targets: Tensor) -> Tensor:
    """Gradient descent, with a unit Gaussian prior so that a class which the pairs lack is not ruled out."""
    shift = torch.zeros(logits.shape[1], requires_grad=True)
    for _ in range(_BIAS_STEPS):
        loss = (cross_entropy(logits + shift, targets).sum() + shift.square().sum() / 2) / (len(logits) + 1)
        shift = shift - torch.autograd.grad(loss, shift)[0]
    return shift.detach()
