"""BERT, RoBERTa and DeBERTa-v2/v3 as ONNX graphs, written from their weights with no torch.

Token states are one matrix, ``(batch * length, width)``. A batch holds texts of one length, so there is no mask.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sbert_entail.runtime.exported import INPUTS
from sbert_entail.runtime.graph import Graph, repeatable_product

# Gives a float32 tensor by its name in the model's state dict. The word embeddings may be float16.
Weights = Callable[[str], np.ndarray]

_DEBERTA = "deberta-v2"
_PREFIXES = {"bert": "bert.", "roberta": "roberta.", "xlm-roberta": "roberta.", _DEBERTA: "deberta."}
# The settings that the graphs assume. A config that lacks one has the value given here.
_ASSUMED = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
_ASSUMED_OF_DEBERTA = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "conv_kernel_size": 0,
    "pooler_hidden_act": "gelu",
}


def is_supported(config: Mapping[str, Any]) -> bool:
    """Whether this module can write the encoder that a transformers config describes."""
    assumed = _ASSUMED | {"embedding_size": config.get("hidden_size")}
    if config.get("model_type") == _DEBERTA:
        if sorted(config.get("pos_att_type") or ()) != ["c2p", "p2c"] or config.get("position_buckets", 0) <= 0:
            return False
        assumed |= _ASSUMED_OF_DEBERTA
    return config.get("model_type") in _PREFIXES and all(
        config.get(key, value) == value for key, value in assumed.items()
    )


def classifier_logits(graph: Graph, config: Mapping[str, Any], weights: Weights) -> str:
    """The output of a model for sequence classification, ``(batch, classes)``."""
    prefix = _PREFIXES[config["model_type"]]
    first, activation, second = {
        "bert.": ("bert.pooler.dense", "Tanh", "classifier"),
        "roberta.": ("classifier.dense", "Tanh", "classifier.out_proj"),
        "deberta.": ("pooler.dense", "Gelu", "classifier"),
    }[prefix]
    states = Transformer(graph, config, lambda name: weights(prefix + name)).states(first_token_only=True)
    pooled = graph.op(
        activation, graph.op("Gemm", states, weights(f"{first}.weight"), weights(f"{first}.bias"), transB=1)
    )
    return graph.op("Gemm", pooled, weights(f"{second}.weight"), weights(f"{second}.bias"), transB=1)


def sentence_embeddings(
    graph: Graph, config: Mapping[str, Any], weights: Weights, projection: tuple[np.ndarray, np.ndarray] | None
) -> str:
    """``(batch, width)``: the maximum over the tokens after the projection's weight and bias, or else their mean."""
    transformer = Transformer(graph, config, weights)
    states = transformer.states()
    if projection is None:
        return graph.op("ReduceMean", transformer.by_text(states), [1], keepdims=0)
    weight, bias = projection
    projected = transformer.by_text(graph.product(states, weight))
    return graph.op("Add", graph.op("ReduceMax", projected, [1], keepdims=0), bias)


class Transformer:
    """Adds an encoder's layers to a graph."""

    def __init__(self, graph: Graph, config: Mapping[str, Any], weights: Weights) -> None:
        self._graph, self._op, self._config, self._weights = graph, graph.op, config, weights
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._shape = graph.op("Shape", INPUTS[0])
        self._length = graph.op("Shape", INPUTS[0], start=1)
        self._by_text = graph.op("Concat", self._shape, [-1], axis=0)
        self._by_head = graph.op("Concat", self._shape, [3 * self._heads, -1], axis=0)
        is_deberta = config["model_type"] == _DEBERTA
        self._relative = _RelativePositions(graph, config, weights, self._length) if is_deberta else None

    def states(self, *, first_token_only: bool = False) -> str:
        """The last layer's output, with a row for each token, or for each text's first token."""
        states, layers = self._embeddings(), self._config["num_hidden_layers"]
        for number in range(layers):
            layer = f"encoder.layer.{number}"
            context = self._attention(states, f"{layer}.attention.self")
            if first_token_only and number == layers - 1:
                context, states = (self._op("Gather", self.by_text(x), np.int64(0), axis=1) for x in (context, states))
            states = self._add_and_normalise(context, states, f"{layer}.attention.output")
            inner = self._graph.product(states, self._weights(f"{layer}.intermediate.dense.weight"))
            inner = self._op("BiasGelu", inner, self._weights(f"{layer}.intermediate.dense.bias"))
            states = self._add_and_normalise(inner, states, f"{layer}.output")
        return states

    def by_text(self, states: str) -> str:
        """``(batch, length, width)`` from a row for each token."""
        return self._op("Reshape", states, self._by_text)

    def _embeddings(self) -> str:
        op, weights = self._op, self._weights
        states = self._graph.lookup(weights("embeddings.word_embeddings.weight"), INPUTS[0])
        if self._config["type_vocab_size"]:
            states = op("Add", states, op("Gather", weights("embeddings.token_type_embeddings.weight"), INPUTS[1]))
        if self._relative is None:
            first = 0 if self._config["model_type"] == "bert" else self._config["pad_token_id"] + 1
            positions = weights("embeddings.position_embeddings.weight")[first:]
            states = op("Add", states, op("Slice", positions, [0], self._length))
        return self._normalise(op("Reshape", states, [-1, self._width]), "embeddings")

    def _attention(self, states: str, name: str) -> str:
        op, suffix = self._op, "_proj" if self._relative else ""
        # One product gives the queries, keys and values. The softmax's scale is folded into the queries.
        scale = (self._width // self._heads * (3 if self._relative else 1)) ** -0.5
        weight, bias = (
            np.concatenate(
                [
                    factor * self._weights(f"{name}.{role}{suffix}.{part}")
                    for role, factor in (("query", scale), ("key", 1), ("value", 1))
                ]
            )
            for part in ("weight", "bias")
        )
        joined = op("Reshape", op("Add", self._graph.product(states, weight), bias), self._by_head)
        joined = op("Transpose", joined, perm=[0, 2, 1, 3])
        queries, keys, values = self._graph.op_with_outputs(3, "Split", joined, axis=1, num_outputs=3)
        scores = op("FusedMatMul", queries, keys, transB=1)
        if self._relative:
            scores = self._relative.added_to(scores, queries, keys, weight, bias)
        context = op("Transpose", op("MatMul", op("Softmax", scores), values), perm=[0, 2, 1, 3])
        return op("Reshape", context, [-1, self._width])

    def _add_and_normalise(self, inner: str, states: str, name: str) -> str:
        output = self._graph.product(inner, self._weights(f"{name}.dense.weight"))
        output = self._op("Add", output, self._weights(f"{name}.dense.bias"))
        return self._normalise(self._op("Add", output, states), name)

    def _normalise(self, states: str, name: str) -> str:
        gain, shift = (self._weights(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self._op("LayerNormalization", states, gain, shift, epsilon=self._config["layer_norm_eps"])


class _RelativePositions:
    """DeBERTa's two extra terms of attention: each query and each key against the embedding of their distance.

    The embeddings' projections are constant, so they are computed here. A run reads only the distances that it has.
    """

    def __init__(self, graph: Graph, config: Mapping[str, Any], weights: Weights, length: str) -> None:
        op = self._op = graph.op
        self._heads, self._length = config["num_attention_heads"], length
        table = weights("encoder.rel_embeddings.weight")
        table = (table - table.mean(1, keepdims=True)) / np.sqrt(table.var(1, keepdims=True) + config["layer_norm_eps"])
        self._table = table * weights("encoder.LayerNorm.weight") + weights("encoder.LayerNorm.bias")

        # The table's rows for the distances from 1 - length to length, and for the same distances negated.
        longest = config["max_position_embeddings"]
        distances = np.arange(-longest, longest + 1)
        span = op("Sub", [longest + 1], length), op("Add", [longest + 1], length)
        self._rising, self._falling = (op("Slice", _buckets(sign * distances, config), *span) for sign in (1, -1))

        self._start, narrower = op("Sub", length, [1]), op("Sub", op("Add", length, length), [1])
        self._stop = op("Add", self._start, op("Mul", length, narrower))
        self._narrower_rows = op("Concat", [0, 0], length, narrower, axis=0)

    def added_to(self, scores: str, queries: str, keys: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """``scores`` with both terms. ``weight`` and ``bias`` are the layer's, for queries, keys and values."""
        projected = (repeatable_product(self._table, weight.T) + bias).reshape(len(self._table), 3, self._heads, -1)
        as_queries, as_keys, _ = projected.transpose(1, 2, 0, 3)
        scores = self._op("Add", scores, self._by_distance(queries, as_keys, self._falling))
        from_keys = self._by_distance(keys, as_queries, self._rising)
        return self._op("Add", scores, self._op("Transpose", from_keys, perm=[0, 1, 3, 2]))

    def _by_distance(self, tokens: str, table: np.ndarray, rows: str) -> str:
        """``(batch, heads, length, length)``: at ``[i, j]``, token ``i`` times the table's row for ``j - i``."""
        op = self._op
        products = op("FusedMatMul", tokens, op("Gather", table, rows, axis=1), transB=1)
        # Read again with rows that are one shorter, each row starts one place further left than the one above it.
        flat = op("Slice", op("Reshape", products, [0, 0, -1]), self._start, self._stop, [2])
        return op("Slice", op("Reshape", flat, self._narrower_rows), [0], self._length, [3])


def _buckets(distances: np.ndarray, config: Mapping[str, Any]) -> np.ndarray:
    """Each distance's row in the table. Short distances have their own, and longer ones share on a log scale."""
    count, reach = config["position_buckets"], config["max_relative_positions"]
    exact, reach = count // 2, reach if reach > 0 else config["max_position_embeddings"]
    # In float32, as transformers rounds.
    ratios = (np.maximum(np.abs(distances), exact) / exact).astype(np.float32)
    shared = np.ceil(np.log(ratios) / np.log(np.float32((reach - 1) / exact)) * (exact - 1)) + exact
    buckets = np.where(np.abs(distances) <= exact, distances, np.sign(distances) * shared)
    return np.clip(buckets + count, 0, 2 * count - 1).astype(np.int64)
