"""Converts between the trainable head and the saved one, and fingerprints the encoder that it was trained with."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sbert_entail.core.head import FoldedHead
from sbert_entail.model.head import EntailmentHead

_FINGERPRINT_MATRICES = 16
_FINGERPRINT_VALUES = 4
_SAMPLED_VALUES = 64


def fold(head: EntailmentHead, model: nn.Module | None = None) -> FoldedHead:
    """The head for inference. With ``model``, it carries that encoder's fingerprint and is ready to be saved."""
    weight, bias = (part.numpy() for part in head.folded())
    mean, deviation = (part.cpu().double().numpy() for part in (head.mean, head.deviation))
    sample = () if model is None else tuple(fingerprint(model).tolist())
    return FoldedHead(weight, bias, head.scale, head.scores, head.init, int(head.steps), mean, deviation, sample)


def unfold(folded: FoldedHead) -> EntailmentHead:
    """The trainable head that ``fold`` was given."""
    head = EntailmentHead(folded.scores, folded.scale, folded.init)
    weight, bias, mean, deviation = map(torch.from_numpy, (folded.weight, folded.bias, folded.mean, folded.deviation))
    head.unfold(weight, bias, mean, deviation, folded.steps)
    return head


def fits_encoder(saved: Sequence[float], model: nn.Module) -> bool:
    """Whether the sampled weights are the ones that were saved, perhaps rounded to half precision since."""
    then, now = torch.tensor(saved), fingerprint(model)
    return any(torch.equal(then.to(dtype).float(), now) for dtype in (torch.float32, torch.float16, torch.bfloat16))


def fingerprint(model: nn.Module) -> Tensor:
    """A few weights from across the encoder. Unlike a hash, they can be compared after a change of precision."""
    matrices = [
        parameter.detach().reshape(-1)
        for module in model.children()
        if not isinstance(module, EntailmentHead)
        for _, parameter in sorted(module.named_parameters(), key=lambda named: named[0])
        if parameter.ndim > 1 and not parameter.is_meta
    ]
    # Both ends, because the projection comes last and may be all that was trained.
    chosen = matrices[:: max(1, len(matrices) // _FINGERPRINT_MATRICES)] + matrices[-1:]
    values = [matrix[:: max(1, len(matrix) // _FINGERPRINT_VALUES - 1)][:_FINGERPRINT_VALUES] for matrix in chosen]
    return torch.cat([value.float().cpu() for value in values]) if values else torch.zeros(0)


def sample_of_all_weights(model: nn.Module) -> list[list[float]]:
    """Values from across every tensor. Training changes all of a tensor's values, so it changes these."""
    tensors = (tensor.reshape(-1) for tensor in model.state_dict().values())
    return [tensor[:: len(tensor) // _SAMPLED_VALUES + 1].tolist() for tensor in tensors]
