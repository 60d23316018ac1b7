"""Pairs of statements from real manuals, to train the judges on and to measure a scan with."""
