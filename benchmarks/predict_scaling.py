"""Time and peak memory of ``sbert-entail predict`` on a file and on one ten times as long."""

from __future__ import annotations

import tempfile
from pathlib import Path

from common import measure, parser, sample, write_result

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", help="by default snli-12k, from snli_accuracy.py")
    arguments.add_argument("--pairs", type=int, default=1024, help="the length of the shorter file")
    options = arguments.parse_args()
    model, runs = options.model or options.runs / "snli-12k", []
    pairs = sample(options.snli, 10 * options.pairs)
    for count in (1, options.pairs, 10 * options.pairs):  # One pair shows what starting costs.
        with tempfile.TemporaryDirectory() as folder:
            pairs.select(range(count)).to_csv(file := Path(folder, "pairs.csv"))
            run = measure("-m", "sbert_entail", "predict", "--model", model, file, "--output", Path(folder, "out.csv"))
        runs.append({"pairs": count, "seconds": round(run.seconds, 1), "peak_mb": round(run.peak_mb)})
    ratios = {f"{key}_ratio": round(runs[2][key] / runs[1][key], 2) for key in ("seconds", "peak_mb")}
    write_result(options.results, "predict-scaling", ratios | {"runs": runs})
