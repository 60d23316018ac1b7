"""Each ready-made judge alone, beside the stock model that it was trained from."""

from __future__ import annotations

import argparse
import csv
import itertools
import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import ROOT, write_result
from sbert_entail import Judge
from sbert_entail.core.labels import ADMITS, CONTRADICTION, ENTAILMENT, LABELS, NOT_ENTAILMENT
from sbert_entail.ready_made import DEFAULT, LARGE, ReadyMade
from sbert_entail.training.replay import Pair
from shipped.edits.lexicon import OPPOSITE, RIVAL
from shipped.judge.build import SURE
from shipped.judge.mixture import HELD_OUT
from shipped.judge.weights import open_reader
from shipped.pairs import grounded, neighbours, values, words
from shipped.pairs.public import read_pairs

Predict = Callable[[Sequence[Pair]], np.ndarray]

DEV_PAIRS = ROOT / "benchmarks" / "data" / "dev-pairs.tsv"
SWAPS = "opposites and siblings"
_BINS = 10


def ready_made(name: str) -> Predict:
    judge = Judge(name)
    return lambda pairs: judge.predict_proba([pair[:2] for pair in pairs], show_progress_bar=False)


def stock_base(name: str) -> Predict:
    reader = open_reader(ReadyMade("judge", name).base, {}, 0, torch.int8)
    return lambda pairs: reader.opinions(pairs).exp().numpy()


def everyday_pairs(path: Path) -> dict[str, list[Pair]]:
    with path.open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t") if path.suffix == ".tsv" else map(json.loads, lines))
    kinds = defaultdict(list)
    for row in rows:
        kinds[f"kind: {row['kind']}"].append(Pair(row["premise"], row["hypothesis"], row["label"]))
    return kinds


def public_sets(data: Path, size: int, *, dev: bool) -> dict[str, list[Pair]]:
    """Samples of ``size`` pairs, with more of MultiNLI, where a small difference matters, and fewer of long pairs."""
    generator = random.Random(int(dev))

    def sample(pairs: Iterable[Pair], count: int = size) -> list[Pair]:
        return generator.sample(listed := list(pairs), min(count, len(listed)))

    sets = {"mnli": read_pairs(data, "mnli/dev_matched" if dev else "mnli/dev_mismatched", any_length=True)}
    for name in ("vitaminc", "paws_wiki"):
        sets[name] = (
            read_pairs(data, f"{name}/train")[-HELD_OUT:] if dev else read_pairs(data, f"{name}/dev", any_length=True)
        )
    short = sorted({pair.hypothesis for pairs in sets.values() for pair in pairs if len(pair.hypothesis) < 100})
    sets = {name: sample(pairs, size * (3 if name == "mnli" else 1)) for name, pairs in sets.items()}
    sets["unrelated"] = neighbours.unrelated(short, size, generator)
    changed = values.changed_in_sentences(short, generator)
    sets["changed values"] = sample((pair for pair in changed if pair.label == CONTRADICTION), size // 2)
    swaps = words.swapped_words(data, size, generator, held_out=True)
    sets[SWAPS] = sample(swaps[OPPOSITE], size // 2) + sample(swaps[RIVAL], size // 2)
    for name, label in (("supported", ENTAILMENT), ("unsupported", NOT_ENTAILMENT)):
        claims = grounded.ragtruth(data, generator, supported=label == ENTAILMENT, split="dev" if dev else "test")
        sets[f"ragtruth, {name}"] = [pair._replace(label=label) for pair in itertools.islice(claims, size // 5)]
    return sets


def are_right(probabilities: np.ndarray, pairs: Sequence[Pair]) -> np.ndarray:
    return np.array([ADMITS[pair.label][best] for pair, best in zip(pairs, probabilities.argmax(axis=1), strict=True)])


def calibration_error(probabilities: np.ndarray, pairs: Sequence[Pair]) -> float:
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, are_right(probabilities, pairs) - confidence)).sum() / len(pairs))


def percentages(answers: dict[str, np.ndarray], sets: dict[str, list[Pair]], clear: np.ndarray) -> dict[str, float]:
    """``clear`` marks the swaps that count as clear conflicts. A rule made them all, and some are no conflict."""
    right = {name: are_right(answers[name], pairs) for name, pairs in sets.items()}
    right["everyday pairs"] = np.concatenate([right[name] for name in sets if name.startswith("kind: ")])
    right[f"clear {SWAPS}"] = right[SWAPS][clear]
    figures = {name: flags.mean() for name, flags in right.items()}
    for name, mistake in (("unrelated", CONTRADICTION), ("changed values", ENTAILMENT)):
        figures[f"{name} read as {mistake}"] = np.mean(answers[name].argmax(axis=1) == LABELS.index(mistake))
    for name in ("mnli", "vitaminc"):
        figures[f"calibration error: {name}"] = calibration_error(answers[name], sets[name])
    supported, unsupported = (answers[f"ragtruth, {name}"][:, 0] for name in ("supported", "unsupported"))
    figures["ragtruth, area under the curve"] = np.mean(supported[:, None] > unsupported)
    return {name: round(100 * float(share), 1) for name, share in figures.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--pairs", type=Path, default=DEV_PAIRS, help="everyday pairs, each with its kind")
    parser.add_argument("--dev", action="store_true", help="measure on the public data that settings were chosen on")
    parser.add_argument("--size", type=int, default=1000, help="pairs from each public set")
    parser.add_argument("--results", type=Path, default=ROOT / "benchmarks" / "results")
    options = parser.parse_args()
    sets = public_sets(options.data, options.size, dev=options.dev) | everyday_pairs(options.pairs)
    clear = stock_base(LARGE)(sets[SWAPS])[:, LABELS.index(CONTRADICTION)] >= SURE
    percent = {}
    for name in (DEFAULT, LARGE):
        for title, opener in ((name, ready_made), (ReadyMade("judge", name).base["model"], stock_base)):
            predict = opener(name)
            percent[title] = percentages({part: predict(pairs) for part, pairs in sets.items()}, sets, clear)
            print(title, percent[title], file=sys.stderr)
    sizes = {name: len(pairs) for name, pairs in sets.items()} | {f"clear {SWAPS}": int(clear.sum())}
    write_result(options.results, "judge-dev" if options.dev else "judge", {"pairs": sizes, "percent": percent})
