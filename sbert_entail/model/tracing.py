"""Has torch write the ONNX graph, in float32, of an architecture that ``runtime/transformer.py`` does not know."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sbert_entail.core.errors import ModelError, first_line
from sbert_entail.runtime.exported import GRAPH_FILE, INPUTS, WEIGHTS_FILE, Manifest
from sbert_entail.runtime.graph import OPSET


class _OnTokens(nn.Module):
    """A sentence-transformers model as a function of token ids without padding."""

    def __init__(self, model: nn.Module, features: dict[str, Any], output: str) -> None:
        super().__init__()
        self.model, self._output = model, output
        self._settings = {name: value for name, value in features.items() if not isinstance(value, Tensor)}

    def forward(self, input_ids: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        features = self._settings | {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        if token_type_ids is not None:
            features["token_type_ids"] = token_type_ids
        return self.model(features)[self._output]


def write_traced_graph(model: Any, folder: Path, manifest: Manifest) -> None:
    try:
        import onnx_ir
        import onnxscript  # noqa: F401  torch's exporter needs it.
    except ModuleNotFoundError as error:
        raise ImportError(
            "This architecture is exported by tracing, which needs the extra `export`: pip install '.[export]'."
        ) from error
    text = "A man is reading."
    example, output = ((text, text), "scores") if manifest.kind == "judge" else (text, "sentence_embedding")
    features = dict(model.preprocess([example] * 2, prompt=manifest.prompt))
    names = [name for name in INPUTS if name in features]
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about torch's own internals.
            program = torch.onnx.export(
                _OnTokens(model, features, output).eval(),
                tuple(features[name] for name in names),
                input_names=names,
                dynamic_shapes=[{0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}] * len(names),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ModelError(f"torch cannot trace it: {first_line(error.__cause__ or error)}") from error
    assert program is not None
    onnx_ir.save(program.model, folder / GRAPH_FILE, external_data=WEIGHTS_FILE)
