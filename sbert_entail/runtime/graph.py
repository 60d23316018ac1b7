"""Writes an ONNX graph node by node, with its weights in a second file that ONNX Runtime maps into memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sbert_entail.core.scoring import spans
from sbert_entail.runtime.exported import GRAPH_FILE, INPUTS, WEIGHTS_FILE

# The name of a value in the graph, or a constant.
Value = str | np.ndarray | np.generic | list[int]

OPSET = 20
_RUNTIME_OPERATORS = {"BiasGelu", "FusedMatMul", "MatMulIntegerToFloat"}
_INLINE_BYTES, _ALIGNMENT = 1024, 64
_ROWS_AT_ONCE = 4096
_MIXED_CHANNELS = 16
_FACTOR_BITS = 20


class Graph:
    """A graph whose inputs are token ids and segment ids, each ``(batch, length)`` with no padding."""

    def __init__(self, weights_file: BinaryIO, *, int8: bool) -> None:
        self._weights_file, self._int8 = weights_file, int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._names = (f"v{number}" for number in itertools.count())

    def op(self, operator: str, *inputs: Value, **attributes: object) -> str:
        """Add a node, and return the name of its output."""
        return self.op_with_outputs(1, operator, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, operator: str, *inputs: Value, **attributes: object) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        outputs = list(itertools.islice(self._names, count))
        domain = "com.microsoft" if operator in _RUNTIME_OPERATORS else None
        self._nodes.append(helper.make_node(operator, names, outputs, None, None, domain, None, **attributes))
        return outputs

    def product(self, rows: str, weight: np.ndarray) -> str:
        """``rows @ weight.T``, for a matrix with a token in each row."""
        if not self._int8:
            return self.op("MatMul", rows, weight.T)
        # A few channels are many times larger than the rest, and would take up all of the 8 bits. Rotating each group
        # of channels spreads them out, and the same rotation of the weights leaves the product as it was.
        width = weight.shape[1]
        rotation = _hadamard(math.gcd(width, _MIXED_CHANNELS))
        rotated = repeatable_product(weight.reshape(-1, len(rotation)), rotation).reshape(weight.shape)
        integers, weight_scales = _quantised(rotated)
        rows = self.op("MatMul", self.op("Reshape", rows, [-1, len(rotation)]), rotation)
        rows = self.op("Reshape", rows, [-1, width])
        # Each token has its own scale. The usual one scale for a batch would make an answer depend on its neighbours.
        largest = self.op("ReduceMax", self.op("Abs", rows), [1])
        scales = self.op("Max", self.op("Mul", largest, np.float32(1 / 127)), np.float32(1e-20))
        zero = np.uint8(128)
        levels = self.op("QuantizeLinear", self.op("Div", rows, scales), np.float32(1), zero)
        return self.op("MatMulIntegerToFloat", levels, integers.T, scales, weight_scales, zero)

    def lookup(self, table: np.ndarray, ids: str) -> str:
        """The rows of a table in float16 or float32. Only those that are used are ever read from the disk."""
        if not self._int8:
            return self.op("Gather", table.astype(np.float32), ids)
        integers, scales = _quantised(table)
        rows = self.op("Cast", self.op("Gather", integers, ids), to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales[:, None], ids))

    def to_model(self, output: str) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"]) for name in INPUTS]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["batch", None])]
        graph = helper.make_graph(self._nodes, "sbert_entail", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _constant(self, array: np.ndarray) -> str:
        name = next(self._names)
        if array.nbytes <= _INLINE_BYTES:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        self._weights_file.write(bytes(-self._weights_file.tell() % _ALIGNMENT))
        place = {"location": WEIGHTS_FILE, "offset": self._weights_file.tell(), "length": array.nbytes}
        self._weights_file.write(np.ascontiguousarray(array).data)
        tensor = TensorProto(
            name=name,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            dims=array.shape,
            data_location=TensorProto.EXTERNAL,
            external_data=[onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in place.items()],
        )
        self._constants.append(tensor)
        return name


def write_graph(folder: Path, build: Callable[[Graph], str], *, int8: bool = True) -> None:
    """Write the graph and its weights into ``folder``. ``build`` adds the nodes, and returns the output's name."""
    with (folder / WEIGHTS_FILE).open("wb") as weights_file:
        graph = Graph(weights_file, int8=int8)
        (folder / GRAPH_FILE).write_bytes(graph.to_model(build(graph)).SerializeToString())


def repeatable_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right`` in float32, with the same bits on any processor and any number of threads.

    The factors are rounded to whole numbers so small that float64 sums their products exactly, in any order.
    """
    left_step, right_step = (2.0 ** (math.frexp(np.abs(part).max())[1] - _FACTOR_BITS) for part in (left, right))
    product = np.matmul(np.rint(left / left_step), np.rint(right / right_step), dtype=np.float64)
    return product.astype(np.float32) * (left_step * right_step)


def _quantised(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 values and a scale for each row, whose product is close to ``matrix``."""
    integers, scales = np.empty(matrix.shape, np.int8), np.empty(len(matrix), np.float32)
    for span in spans(len(matrix), _ROWS_AT_ONCE):
        rows = matrix[span].astype(np.float32)
        scales[span] = np.maximum(np.abs(rows).max(axis=1) / 127, 1e-20)
        integers[span] = np.rint(rows / scales[span, None])
    return integers, scales


def _hadamard(size: int) -> np.ndarray:
    """An orthogonal matrix whose entries all have one magnitude. ``size`` is a power of two."""
    indices = np.arange(size)
    return ((-1.0) ** np.bitwise_count(indices[:, None] & indices) / size**0.5).astype(np.float32)
