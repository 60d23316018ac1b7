"""Checking answers against their sources: the embeddings find the evidence, and the judges read it."""

from sbert_entail.claims.bulk import check_answers
from sbert_entail.claims.checking import check_claims
from sbert_entail.claims.report import Claim, ClaimReport, Evidence, Unchecked

__all__ = ["Claim", "ClaimReport", "Evidence", "Unchecked", "check_answers", "check_claims"]
