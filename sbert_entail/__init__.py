"""Sentence embeddings from which entailment and contradiction can be read directly, and a small judge for pairs."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from sbert_entail.core.labels import LABELS
from sbert_entail.core.light import explained_imports

if TYPE_CHECKING:
    from sbert_entail.claims.checking import check_claims
    from sbert_entail.data.pairs import load_pairs
    from sbert_entail.evaluation.evaluator import EntailmentEvaluator
    from sbert_entail.facts.store import FactStore
    from sbert_entail.model import EntailmentModel
    from sbert_entail.runtime.judge import Judge
    from sbert_entail.runtime.onnx_model import OnnxEntailmentModel
    from sbert_entail.search.index import EntailmentIndex
    from sbert_entail.training.adapting import adapt
    from sbert_entail.training.loss import EntailmentLoss
    from sbert_entail.training.trainer import EntailmentTrainer

__version__ = "0.3.0"
__all__ = [
    "LABELS",
    "EntailmentEvaluator",
    "EntailmentIndex",
    "EntailmentLoss",
    "EntailmentModel",
    "EntailmentTrainer",
    "FactStore",
    "Judge",
    "OnnxEntailmentModel",
    "adapt",
    "check_claims",
    "load_pairs",
]

# Importing sentence-transformers takes seconds, so each name is imported when it is first used.
_MODULES = {
    "EntailmentEvaluator": "evaluation.evaluator",
    "EntailmentIndex": "search.index",
    "EntailmentLoss": "training.loss",
    "EntailmentModel": "model",
    "EntailmentTrainer": "training.trainer",
    "FactStore": "facts.store",
    "Judge": "runtime.judge",
    "OnnxEntailmentModel": "runtime.onnx_model",
    "adapt": "training.adapting",
    "check_claims": "claims.checking",
    "load_pairs": "data.pairs",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with explained_imports(name):
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
