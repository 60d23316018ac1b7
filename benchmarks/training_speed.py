"""Pairs a second and peak memory of ``sbert-entail train``, against the stock trainer with ``SoftmaxLoss``.

Both get the same encoder, pairs, batch size, precision and dropout. They take turns, each in a new process.
"""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from common import command, measure, parser, sample, write_result


def time_peer(options: argparse.Namespace) -> None:
    import softmax_peer

    from sbert_entail.training.recipe import load_recipe

    trainer = softmax_peer.build(load_recipe(), sample(options.snli, options.pairs), options.peer, packed=False)
    print("\n", trainer.train().metrics["train_samples_per_second"])


def one_round(options: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        ours = command("train", "--train", options.snli, "--max-train", options.pairs, "--output", folder)
        peer = measure(__file__, "--snli", options.snli, "--pairs", options.pairs, "--peer", folder)
    rate = json.loads(peer.output.splitlines()[-1])
    return {
        "pairs_per_second": ours["pairs_per_second"],
        "peak_mb": ours["peak_mb"],
        "peer_pairs_per_second": rate,
        "peer_peak_mb": round(peer.peak_mb),
        "ratio": round(ours["pairs_per_second"] / rate, 3),
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--pairs", type=int, default=1280)
    arguments.add_argument("--rounds", type=int, default=3)
    arguments.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = arguments.parse_args()
    if options.peer:
        time_peer(options)
    else:
        rounds = [one_round(options) for _ in range(options.rounds)]
        ratio = statistics.median(one["ratio"] for one in rounds)
        write_result(options.results, "training-speed", {"pairs": options.pairs, "ratio": ratio, "rounds": rounds})
