"""Scoring a model on labelled pairs, and on pairs with several judgements."""

from sbert_entail.evaluation.disagreement import evaluate_judgements

__all__ = ["evaluate_judgements"]
