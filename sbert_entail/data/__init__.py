"""Readers for pairs of sentences. Nothing here needs torch."""
