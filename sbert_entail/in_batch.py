"""What the other sentences of a batch can teach, at no cost in encoding.

Labelled data has only pairs that are about the same thing. A model that sees nothing else learns that contradiction
means "unlike". A premise and another pair's hypothesis are almost always unrelated, which is to say neutral.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from sbert_entail.scores import all_scores

# Sentences meet only within blocks of this many pairs, so the cost grows with the batch and not with its square.
_BLOCK = 48


def in_batch_losses(
    premises: Tensor, hypotheses: Tensor, texts: Tensor, admitted: Tensor, scale: float, logits: Callable[..., Tensor]
) -> tuple[Tensor, Tensor]:
    """Two mean losses: strangers are neutral; and a pair's own entailment or contradiction outranks the strangers.

    Args:
        premises, hypotheses: ``(n, d)``, with ``n`` above 0.
        texts: ``(n, 2)``, equal where the texts are equal.
        admitted: ``(n, 3)``, the classes that each pair's label admits.
    """
    strangers, neutral, ranking = ~_linked(texts), [], []
    for rows in torch.arange(len(texts), device=texts.device).tensor_split(-(-len(texts) // _BLOCK)):
        matrix = logits(all_scores(premises[rows], hypotheses[rows], scale))
        apart = strangers[rows][:, rows]
        neutral.append(-matrix.log_softmax(dim=-1)[..., 1][apart])
        rivals = apart | torch.eye(len(rows), dtype=torch.bool, device=apart.device)
        for label, others in ((0, [1, 2]), (2, [0, 1])):
            odds = (matrix[..., label] - matrix[..., others].logsumexp(dim=-1)).masked_fill(~rivals, -torch.inf)
            ranked = admitted[rows, label] & ~admitted[rows, 1]
            ranking.append(-odds.log_softmax(dim=1).diagonal()[ranked])
    return _mean(torch.cat(neutral)), _mean(torch.cat(ranking))


def _linked(texts: Tensor) -> Tensor:
    """``(n, n)``: whether a chain of shared sentences joins two pairs."""
    linked = (texts[:, None, :, None] == texts[None, :, None, :]).flatten(2).any(dim=2)
    while not torch.equal(wider := linked.float() @ linked.float() > 0, linked):
        linked = wider
    return linked


def _mean(losses: Tensor) -> Tensor:
    return losses.sum() / max(1, len(losses))
