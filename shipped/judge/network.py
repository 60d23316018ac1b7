"""A DeBERTa-v3 classifier with a LoRA adapter, laid out so that one CPU core can train it.

It gives the stock model's answers. It is faster since the base is frozen for good: relative positions are projected
once, each weight is also kept as the backward pass reads it, and the last layer finishes only the first token.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, linear
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from sbert_entail.training.int8 import Int8Linear

LONGEST = 512


class Network(nn.Module):
    """Adapts the upper two thirds of ``model``, but for queries and keys. Only the adapter is a parameter."""

    def __init__(self, model: Any, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        model.requires_grad_(False).eval()
        encoder, config = model.deberta.encoder, model.config
        distances = torch.arange(-LONGEST, LONGEST + 1)
        buckets = make_log_bucket_position(distances, config.position_buckets, config.max_position_embeddings).long()
        rows = (buckets + config.position_buckets).clamp(0, 2 * config.position_buckets - 1)
        positions = encoder.get_rel_embedding()[rows]
        lowest = len(encoder.layer) // 3
        self.embeddings, self.dtype = model.deberta.embeddings, dtype
        self.layers = nn.ModuleList(
            _Layer(layer, f"deberta.encoder.layer.{number}", positions, rank * (number >= lowest), dtype)
            for number, layer in enumerate(encoder.layer)
        )
        self.pooler = _Linear(model.pooler.dense, "pooler.dense", rank, torch.float32)
        self.classifier = _Linear(model.classifier, "classifier", rank, torch.float32)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """The logits, in the base's order of labels."""
        states = self.embeddings(input_ids=tokens).to(self.dtype)
        padding = torch.zeros(mask.shape, dtype=self.dtype).masked_fill(~mask, -1e4)[:, None]
        for layer in self.layers:
            states = layer(states, padding, only_first=layer is self.layers[-1])
        return self.classifier(gelu(self.pooler(states[:, 0].float())))

    def use_int8(self) -> None:
        """Round the frozen products to 8 bits. On a processor without bfloat16, that is twice as fast as float32."""
        for module in self.layers.modules():
            if isinstance(module, _Linear):
                module.frozen = Int8Linear(module.weight, module.bias)

    def adapter(self) -> dict[str, Tensor]:
        """The adapter's own tensors, under the names that shipped weights have."""
        adapted = [module for module in self.modules() if isinstance(module, _Linear) and module.rank]
        return {f"{side}/{one.name}.weight": getattr(one, side) for one in adapted for side in ("up", "down")}

    @torch.no_grad()
    def load_adapter(self, tensors: dict[str, Tensor]) -> None:
        for name, own in self.adapter().items():
            own.copy_(tensors[name])


class _Layer(nn.Module):
    def __init__(self, layer: Any, name: str, positions: Tensor, rank: int, dtype: torch.dtype) -> None:
        super().__init__()

        def part(path: str, rank: int) -> _Linear:
            return _Linear(layer.get_submodule(path), f"{name}.{path}", rank, dtype)

        self.query, self.key = part("attention.self.query_proj", 0), part("attention.self.key_proj", 0)
        self.value, self.mix = part("attention.self.value_proj", rank), part("attention.output.dense", rank)
        self.widen, self.narrow = part("intermediate.dense", rank), part("output.dense", rank)
        norms = layer.attention.output.LayerNorm, layer.output.LayerNorm
        self.norms = [(norm.normalized_shape, norm.weight.to(dtype), norm.bias.to(dtype), norm.eps) for norm in norms]
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.scale = 1 / math.sqrt(3 * attention.attention_head_size)
        # For each distance from a query to a key, and back: (heads, distances, width).
        self.position_keys = self._by_head(attention.key_proj(positions.flip(0))).to(dtype)
        self.position_queries = self._by_head(attention.query_proj(positions) * self.scale).to(dtype)

    def forward(self, states: Tensor, padding: Tensor, *, only_first: bool) -> Tensor:
        queries, keys = self._by_head(self.query(states) * self.scale), self._by_head(self.key(states))
        scores = queries @ keys.mT + _by_distance(queries, self.position_keys)
        scores = scores.add_(_by_distance(keys, self.position_queries).mT).add_(padding)
        if only_first:
            scores = scores[:, :, :1]
        read = (scores.softmax(dim=-1) @ self._by_head(self.value(states))).movedim(0, -2).flatten(-2)
        states = layer_norm(self.mix(read) + states[:, : read.shape[1]], *self.norms[0])
        return layer_norm(self.narrow(gelu(self.widen(states))) + states, *self.norms[1])

    def _by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).movedim(-2, 0).contiguous()


def _by_distance(states: Tensor, positions: Tensor) -> Tensor:
    """Cell ``i, j`` is state ``i`` times the position for ``j - i``. Rows of a shorter stride shift it into place."""
    heads, pairs, length, _ = states.shape
    products = states.flatten(1, 2) @ positions[:, LONGEST - length : LONGEST + length].mT
    shifted = products.view(heads, pairs, -1)[..., length:]
    return shifted.unflatten(-1, (length, 2 * length - 1))[..., :length]


class _Linear(nn.Module):
    def __init__(self, base: nn.Linear, name: str, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.name, self.rank = name, rank
        self.weight, self.bias = base.weight.data.to(dtype), base.bias.data.to(dtype)
        self.transposed = self.weight.T.contiguous()
        self.frozen: Callable[[Tensor], Tensor] = lambda rows: _FrozenProduct.apply(rows, self)
        if rank:
            self.up = nn.Parameter(torch.zeros(base.out_features, rank))
            self.down = nn.Parameter(torch.empty(rank, base.in_features).uniform_(-1, 1) / math.sqrt(base.in_features))

    def forward(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        result = self.frozen(rows)
        if self.rank:
            result = result.addmm_(linear(rows, self.down.to(rows.dtype)), self.up.to(rows.dtype).T)
        return result.unflatten(0, states.shape[:-1])


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, layer: _Linear) -> Tensor:
        context.layer = layer
        return linear(rows, layer.weight, layer.bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return linear(gradient, context.layer.transposed), None
