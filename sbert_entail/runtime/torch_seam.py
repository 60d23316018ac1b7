"""The one way from the torch-free packages to those that need torch. Nothing is imported until it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sbert_entail.core.light import explained_imports

if TYPE_CHECKING:
    from sbert_entail.model.cross_encoder import TorchBackend
    from sbert_entail.model.entailment_model import EntailmentModel


def open_model(name: Any, device: str | None = None, revision: str | None = None) -> EntailmentModel:
    with explained_imports(f"Running {name} on torch"):
        from sbert_entail.model.entailment_model import EntailmentModel
    return EntailmentModel(name, device=device, revision=revision)


def judge_backend(model: object, device: str | None, revision: str | None, feature: str) -> TorchBackend:
    """``model`` is a name or a ``CrossEncoder``. If torch is missing, the error names the ``feature``."""
    with explained_imports(feature):
        from sbert_entail.model.cross_encoder import TorchBackend
    return TorchBackend(model, device, revision)
