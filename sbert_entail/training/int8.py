"""Training an adapter on a CPU, with the frozen weights and what they multiply rounded to 8 bits.

Processors with VNNI multiply such numbers four times as fast as float32. The adapter itself stays in float32.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

# Rounding mixes each channel with others, in up to so many rounds of sums and differences.
_MIXING_ROUNDS = 4


@contextmanager
def int8_products(model: nn.Module) -> Iterator[None]:
    """Within the block, each frozen linear layer of ``model`` computes in 8 bits. No weight is changed."""
    from peft.tuners.lora import LoraLayer  # Late, since it is slow to import.

    faster: dict[Any, Callable[[Tensor], Tensor]] = {}
    for module in model.modules():
        if isinstance(module, LoraLayer):
            faster[module] = functools.partial(_with_adapter, module)
        elif isinstance(module, nn.Linear) and not module.weight.requires_grad:
            faster[module] = Int8Linear(module.weight, module.bias)
    for module, forward in faster.items():
        module.forward = forward
    try:
        yield
    finally:
        for module in faster:
            del module.forward


def _with_adapter(layer: Any, states: Tensor) -> Tensor:
    """The stock layer would pass over the whole result twice more, which takes longer than the adapter itself."""
    rows, up = states.flatten(0, -2), layer.lora_B["default"].weight
    result = layer.base_layer(rows).addmm_(layer.lora_A["default"](rows), up.T, alpha=layer.scaling["default"])
    return result.unflatten(0, states.shape[:-1])


class Int8Linear:
    """``states @ weight.T + bias``. Only ``states`` gets a gradient."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight, self.forward = weight.detach(), _Product(weight.detach(), bias)

    def __call__(self, states: Tensor) -> Tensor:
        return _WithGradient.apply(states, self)

    @functools.cached_property
    def backward(self) -> _Product:
        return _Product(self._weight.T, None)


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, layer: Int8Linear) -> Tensor:
        context.layer = layer
        return layer.forward(states)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward(gradient), None


class _Product:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        levels, self._scales = _round(weight.contiguous().numpy())
        self._levels = torch.from_numpy(levels.T.copy())
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.detach().numpy()

    def __call__(self, states: Tensor) -> Tensor:
        levels, scales = _round(states.detach().flatten(0, -2).contiguous().numpy())
        result = torch.empty(*states.shape[:-1], len(self._bias))
        # The sums are written where the result will be, since more memory would not fit in the processor's cache.
        sums = result.flatten(0, -2).view(torch.int32)
        torch._int_mm(torch.from_numpy(levels), self._levels, out=sums)
        _rescale(sums.numpy(), scales, self._scales, self._bias)
        return result


@numba.njit
def _round(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levels and a scale for each row, after a rotation that leaves the product of two such matrices as it was.

    A few channels are many times larger than the rest, and without the rotation they would take up all of the bits.
    """
    levels, scales = np.empty(rows.shape, np.int8), np.empty(len(rows), np.float32)
    mixed = np.empty(rows.shape[1], np.float32)
    bits = mixed.view(np.int32)
    for row in range(len(rows)):
        for column in range(len(mixed)):
            mixed[column] = rows[row, column]
        half, gain = len(mixed), 1.0
        for _ in range(_MIXING_ROUNDS):
            if half % 2 == 0:
                half, gain = half // 2, gain * 2**0.5
                for start in range(0, len(mixed), 2 * half):
                    _sum_and_difference(mixed[start : start + half], mixed[start + half : start + 2 * half])
        # Without their signs, floats are in the order of their bits, and the compiler vectorises a maximum of those.
        largest_bits = np.int32(0)
        for column in range(len(bits)):
            largest_bits = max(largest_bits, np.int32(bits[column] & 0x7FFFFFFF))
        step = float(np.int32(largest_bits).view(np.float32)) / 127
        factor, scales[row] = np.float32(1 / max(step, 1e-30)), step / gain
        for column in range(len(mixed)):
            levels[row, column] = np.int32(np.rint(mixed[column] * factor))
    return levels, scales


@numba.njit(inline="always")
def _sum_and_difference(first: np.ndarray, second: np.ndarray) -> None:
    for place in range(len(first)):
        first[place], second[place] = first[place] + second[place], first[place] - second[place]


@numba.njit
def _rescale(sums: np.ndarray, row_scales: np.ndarray, column_scales: np.ndarray, bias: np.ndarray) -> None:
    """Turn the sums into float32, in place."""
    result, kept = sums.view(np.float32), np.empty(len(bias), np.float32)
    for row in range(len(sums)):
        for column in range(len(kept)):
            kept[column] = np.float32(sums[row, column]) * row_scales[row] * column_scales[column] + bias[column]
        for column in range(len(kept)):
            result[row, column] = kept[column]
