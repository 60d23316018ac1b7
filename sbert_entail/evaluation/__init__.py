"""Accuracy and its companions."""
