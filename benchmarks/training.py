"""`sbert-entail train` with the default recipe, beside the stock trainer with `SoftmaxLoss`."""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import ROOT, command, measure, parser, run_jobs, sample

RUNS = {"snli-12k": ["--max-train", 12000], "snli-frozen": ["--freeze-encoder"], "snli-full": []}


def accuracy(options: argparse.Namespace) -> dict[str, Any]:
    """Our three runs on SNLI, with their model cards. They resume where they stopped."""
    result = {}
    for name, flags in RUNS.items():
        folder = options.runs / name
        trained = command(
            "train", "--train", options.snli, "--eval", options.snli, "--output", folder, "--resume", *flags
        )
        test = command("evaluate", "--model", folder, "--data", options.snli, "--split", "test", "--update-card")
        result[name] = {key: trained[key] for key in ("pairs", "steps", "precision")} | {
            "dev": trained["eval"],
            "test": test,
        }
        card = (folder / "README.md").read_text(encoding="utf-8").replace(str(folder), f"runs/{name}")
        (options.cards / f"{name}.md").write_text(card, encoding="utf-8")
    return result


def peer_accuracy(options: argparse.Namespace) -> dict[str, Any]:
    """The peer's run on SNLI."""
    from benchmarks.support import softmax_peer  # Late, so that the parent of a measured process stays small.
    from sbert_entail import LABELS
    from sbert_entail.evaluation.report import classification_report

    trainer = softmax_peer.build(pairs := sample(options.snli, 0), options.runs / "softmax", packed=True)
    trainer.train()
    result = {"pairs": len(pairs), "steps": trainer.state.global_step}
    for split in ("dev", "test"):
        held_out = sample(options.snli, 0, split)
        result[split] = classification_report(softmax_peer.predict(trainer, held_out), held_out["label"][:], LABELS)
    return result


def speed(options: argparse.Namespace) -> dict[str, Any]:
    """Pairs a second and peak memory. The two take turns on the same pairs, each in a new process."""
    rounds = []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            ours = command("train", "--train", options.snli, "--max-train", options.pairs, "--output", folder)
            peer = measure("-m", "benchmarks.support.softmax_peer", options.snli, options.pairs, folder)
        rate = json.loads(peer.output.splitlines()[-1])
        figures = {key: ours[key] for key in ("pairs_per_second", "peak_mb")}
        figures |= {"peer_pairs_per_second": rate, "peer_peak_mb": round(peer.peak_mb)}
        rounds.append(figures | {"ratio": round(ours["pairs_per_second"] / rate, 3)})
    return {"pairs": options.pairs, "ratio": statistics.median(one["ratio"] for one in rounds), "rounds": rounds}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--pairs", type=int, default=1280, help="how many pairs are timed")
    arguments.add_argument("--rounds", type=int, default=3)
    arguments.add_argument("--cards", type=Path, default=ROOT / "model_cards", help="where the model cards go")
    run_jobs(arguments, "training", {"accuracy": accuracy, "peer-accuracy": peer_accuracy, "speed": speed})
