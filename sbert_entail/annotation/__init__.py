"""Several judgements for each pair: reading them, how far they agree, and training on them. It needs no model."""

from sbert_entail.annotation.reading import load_judgements
from sbert_entail.annotation.report import agreement_report

__all__ = ["agreement_report", "load_judgements"]
