"""The experiments of `docs/research/`. Run each with ``python -m benchmarks.research.NAME``."""
