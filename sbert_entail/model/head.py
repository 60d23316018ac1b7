"""The softmax over the five scores: a 3 x 5 weight and three biases."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self

import torch
from torch import Tensor, nn

from sbert_entail.core.head import INITS
from sbert_entail.core.labels import LABELS
from sbert_entail.core.scoring import DEFAULT_SCALE, SCORE_NAMES, check_scale, choose_scores

PARAMETERS_KEY = "entailment_head_parameters"

_MOMENTUM = 0.1
# The neutral score often has no variance at all, and dividing by that would turn its rounding into signal.
_LEAST_DEVIATION = 1e-3


class EntailmentHead(nn.Module):
    """Turns the five scores into logits for entailment, neutral and contradiction.

    The raw scores vary by only 0.003 to 0.1, so a softmax on them needs weights of 20 to 60, which take thousands of
    steps to reach. The ``standardised`` head learns on scores that are centred and scaled by running statistics. That
    is still one affine map: ``weight`` and ``bias`` give it in terms of the raw scores.

    The statistics move only when the optimizer steps. So gradient accumulation and several processes give the same
    result as one large batch, and a batch may be as small as one pair.
    """

    mean: Tensor
    deviation: Tensor
    steps: Tensor
    _used: Tensor
    _moments: Tensor
    # While a trained model is adapted, new statistics would shift its answers on all other text.
    holds_statistics = False

    def __init__(
        self, scores: str | Iterable[str] = SCORE_NAMES, scale: float = DEFAULT_SCALE, init: str = INITS[0]
    ) -> None:
        super().__init__()
        check_scale(scale)
        if init not in INITS:
            raise ValueError(f"Unknown init {init!r}. Choose from {', '.join(INITS)}.")
        self.scores, self.scale, self.init = choose_scores(scores), float(scale), init
        used = torch.tensor([float(name in self.scores) for name in SCORE_NAMES])
        coefficients, intercept = torch.zeros(len(LABELS), len(SCORE_NAMES)), torch.zeros(len(LABELS))
        if init != "standardised":
            # The start of torch's linear layer, and the paper's +1 from each score to its class.
            bound = len(self.scores) ** -0.5
            coefficients.uniform_(-bound, bound)
            intercept.uniform_(-bound, bound)
            if init == "paper+1":
                coefficients[:, :3] += torch.eye(3)
        self.coefficients = nn.Parameter(coefficients * used)
        self.intercept = nn.Parameter(intercept)
        self.register_buffer("mean", torch.zeros(len(SCORE_NAMES)))
        self.register_buffer("deviation", torch.ones(len(SCORE_NAMES)))
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("_used", used, persistent=False)
        # The count, sum and sum of squares of each score since the last step, about `mean`.
        self.register_buffer("_moments", torch.zeros(3, len(SCORE_NAMES)), persistent=False)
        if init == "standardised":
            self.start_at(2.0)

    @torch.no_grad()
    def start_at(self, weight: float) -> None:
        """Set the weight from the standardised entailment and contradiction scores to their own classes."""
        for label in (0, 2):
            self.coefficients[label, label] = weight * self._used[label]

    @property
    def weight(self) -> Tensor:
        """``(3, 5)``: a row for each label and a column for each raw score. It is a copy, for reading."""
        return self.folded()[0].float().to(self.mean.device)

    @property
    def bias(self) -> Tensor:
        """``(3,)``: one for each label. It is a copy, for reading."""
        return self.folded()[1].float().to(self.mean.device)

    @property
    def is_trained(self) -> bool:
        return bool(self.steps > 0)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias on the raw scores, in float64 so that ``unfold`` recovers the parameters exactly."""
        coefficients, intercept, mean, deviation = (
            tensor.detach().cpu().double()
            for tensor in (self.coefficients * self._used, self.intercept, self.mean, self.deviation)
        )
        weight = coefficients / deviation
        return weight, intercept - weight @ mean

    @torch.no_grad()
    def unfold(self, weight: Tensor, bias: Tensor, mean: Tensor, deviation: Tensor, steps: int) -> None:
        self.coefficients.copy_(weight * deviation)
        self.intercept.copy_(bias + weight @ mean)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation)
        self.steps.fill_(steps)

    def forward(self, features: dict[str, Any]) -> dict[str, Any]:
        """Pass the embeddings through. The parameters go along, since DDP syncs only what a forward pass returns."""
        if torch.is_grad_enabled():
            features[PARAMETERS_KEY] = self._flat()[None]
        return features

    def logits(self, scores: Tensor, parameters: Tensor | None = None) -> Tensor:
        """``(..., 5)`` raw scores to ``(..., 3)`` logits. ``parameters`` is what ``forward`` put in its output."""
        flat = self._flat() if parameters is None else parameters[0]
        coefficients, intercept = flat[: -len(LABELS)].view_as(self.coefficients), flat[-len(LABELS) :]
        standard = (scores - self.mean) * (self._used / self.deviation)
        return (standard[..., None, :] * coefficients).sum(dim=-1) + intercept  # A matrix product would be autocast.

    @torch.no_grad()
    def probabilities(self, scores: Tensor) -> Tensor:
        return self.logits(scores.to(self.mean.device)).softmax(dim=-1)

    def observe(self, scores: Tensor) -> None:
        """Count a training batch's scores towards the next step's statistics."""
        centred = scores.detach() - self.mean
        finite = centred.isfinite()  # float16 can overflow in a step that is then skipped.
        centred = torch.where(finite, centred, 0.0)
        self._moments += torch.stack([finite.sum(dim=0), centred.sum(dim=0), centred.square().sum(dim=0)])

    @torch.no_grad()
    def finish_step(self) -> None:
        """Take in what was observed since the last step. Every rank calls it, whichever loss its batch had."""
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            torch.distributed.all_reduce(self._moments)
        count, total, squares = self._moments.clone()
        self._moments.zero_()
        if not count.all():
            return
        self.steps += 1
        if self.init != "standardised" or self.holds_statistics:
            return
        # A plain average at first, so that the start is forgotten at once.
        share = (1 / self.steps).clamp(min=_MOMENTUM)
        shift = total / count
        spread = squares / count - shift.square()
        variance = (1 - share) * (self.deviation.square() + share * shift.square()) + share * spread
        self.mean += share * shift
        self.deviation.copy_(variance.clamp(min=_LEAST_DEVIATION**2).sqrt())

    def extra_repr(self) -> str:
        return f"scores={self.scores}, scale={self.scale}, init={self.init!r}"

    def _flat(self) -> Tensor:
        return torch.cat([self.coefficients.flatten(), self.intercept])

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the model to another device, but stay float32 through ``model.half()``."""

        def move(tensor: Tensor) -> Tensor:
            moved = fn(tensor)
            return moved if moved.dtype == tensor.dtype else tensor.to(moved.device)

        return super()._apply(move, recurse)
