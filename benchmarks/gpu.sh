#!/bin/sh
# The GPU tests, then every benchmark. Arguments, such as --snli FOLDER, go to the benchmarks.
set -eu
cd "$(dirname "$0")/.."
make .venv/installed-extras
python=.venv/bin/python
$python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "Torch finds no CUDA device.")'
$python -m pytest -m gpu
for benchmark in snli_accuracy training_speed predict_scaling bert_large; do
    $python "benchmarks/$benchmark.py" --runs runs/gpu --results benchmarks/results/gpu "$@"
done
