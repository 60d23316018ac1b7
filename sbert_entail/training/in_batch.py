"""Loss terms from the other sentences of a batch (in-batch negatives), at no cost in encoding.

Labelled data has only pairs that are about the same thing. A model that sees nothing else learns that contradiction
means "unlike". A premise and another pair's hypothesis are almost always unrelated, which is to say neutral.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import torch
from torch import Tensor

from sbert_entail.scores import all_scores, log_odds, pair_scores

# Sentences meet only within blocks of this many pairs, so the cost grows with the batch and not with its square.
_BLOCK = 48


@dataclass(frozen=True)
class InBatchLoss:
    """The terms that ``EntailmentLoss`` adds to the cross-entropy. Its docstring explains the settings."""

    unrelated_weight: float
    ranking_weight: float
    ranking_scale: float
    ranking_margin: float
    self_weight: float

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a number of 0 or more, not {value!r}.")

    def __call__(
        self,
        premises: Tensor,
        hypotheses: Tensor,
        texts: Tensor,
        targets: Tensor,
        scale: float,
        logits: Callable[[Tensor], Tensor],
    ) -> Tensor | float:
        """The weighted sum of the terms for ``n`` pairs. ``texts`` is ``(n, 2)``: a number for each distinct text."""
        loss: Tensor | float = 0.0
        if self.self_weight:
            both = torch.cat([premises, hypotheses])
            loss = -self.self_weight * logits(pair_scores(both, both, scale)).log_softmax(dim=-1)[:, 0].mean()
        if not (self.unrelated_weight or self.ranking_weight):
            return loss
        unrelated, neutral, ranking = ~_linked(texts), [], []
        for rows in torch.arange(len(texts), device=texts.device).tensor_split(-(-len(texts) // _BLOCK)):
            matrix, apart = logits(all_scores(premises[rows], hypotheses[rows], scale)), unrelated[rows][:, rows]
            neutral.append(-matrix.log_softmax(dim=-1)[..., 1][apart])
            for label in (0, 2):
                has_majority = 2 * targets[rows, label] > targets[rows].sum(dim=1)
                ranking.append(self._ranking(log_odds(matrix, label), apart)[has_majority])
        return loss + self.unrelated_weight * _mean(neutral) + self.ranking_weight * _mean(ranking)

    def _ranking(self, odds: Tensor, apart: Tensor) -> Tensor:
        """For each row, the cross-entropy of its own hypothesis among the unrelated ones."""
        candidates = apart | torch.eye(len(apart), dtype=torch.bool, device=apart.device)
        odds = (self.ranking_scale * odds + self.ranking_margin * apart).masked_fill(~candidates, -torch.inf)
        return -odds.log_softmax(dim=1).diagonal()


def _linked(texts: Tensor) -> Tensor:
    """``(n, n)``: whether a chain of shared sentences joins two pairs."""
    linked = (texts[:, None, :, None] == texts[None, :, None, :]).flatten(2).any(dim=2)
    while not torch.equal(wider := linked.float() @ linked.float() > 0, linked):
        linked = wider
    return linked


def _mean(losses: list[Tensor]) -> Tensor:
    joined = torch.cat(losses)
    return joined.sum() / max(1, len(joined))
