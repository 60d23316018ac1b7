#!/bin/sh
# The GPU tests, then the benchmarks of training. Arguments, such as --snli FOLDER, go to the benchmarks.
set -eu
cd "$(dirname "$0")/.."
make .venv/installed-extras
python=.venv/bin/python
$python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "Torch finds no CUDA device.")'
$python -m pytest -m gpu
results="--runs runs/gpu --results benchmarks/results/gpu --cards runs/gpu"
$python -m benchmarks.training accuracy peer-accuracy speed $results "$@"
$python -m benchmarks.research.bert_large $results "$@"
