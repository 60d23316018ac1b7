#!/bin/sh
# One row of Table 2 on MultiNLI, with AdamW in place of SGD and all else as in `sbert-entail reproduce`.
# Usage: lstm_adamw.sh THE_REPRODUCE_OUTPUT MNLI_FOLDER SCORES
set -eu
sbert-entail train --model "$1"/mnli/untrained-* --train "$2" --eval "$2" --eval-split dev_mismatched --scores "$3" \
    --projection 0 --epochs 1.5 --batch-size 64 --group-by-length --warmup 0 --weight-decay 0 --max-grad-norm 5 \
    --learning-rate 2e-3 --precision fp32 --output "$1/mnli/adamw-$3" --json
