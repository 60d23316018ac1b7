"""The ready-made judge beside stock cross-encoders, by kind of pair, on public sets and in a store of statements."""

from __future__ import annotations

import argparse
import csv
import itertools
import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.common import ROOT, command, write_result
from sbert_entail import Judge
from sbert_entail.core.labels import ADMITS, CONTRADICTION, ENTAILMENT, LABELS
from sbert_entail.training.replay import Pair
from shipped.judge.mixture import HELD_OUT
from shipped.pairs import neighbours, values
from shipped.pairs.public import read_pairs

Predict = Callable[[Sequence[tuple[str, str]]], np.ndarray]

PEERS = ["cross-encoder/nli-deberta-v3-xsmall", "cross-encoder/nli-deberta-v3-small"]
DEV = ROOT / "benchmarks" / "data"
_LEAST_COSINE, _BINS = 0.4, 10


def pairs_by_kind(path: Path) -> dict[str, list[Pair]]:
    with path.open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t") if path.suffix == ".tsv" else map(json.loads, lines))
    kinds = defaultdict(list)
    for row in rows:
        kinds[row["kind"]].append(Pair(row["premise"], row["hypothesis"], row["label"]))
    return kinds


def public_sets(data: Path, size: int, *, dev: bool) -> dict[str, list[Pair]]:
    """Samples of ``size`` pairs, and six times as many of MultiNLI, where a small difference matters."""
    generator = random.Random(0)
    sets = {"mnli": read_pairs(data, "mnli/dev_matched" if dev else "mnli/dev_mismatched", any_length=True)}
    for name in ("vitaminc", "paws_wiki"):
        sets[name] = (
            read_pairs(data, f"{name}/train")[-HELD_OUT:] if dev else read_pairs(data, f"{name}/dev", any_length=True)
        )
    short = sorted({pair.hypothesis for pairs in sets.values() for pair in pairs if len(pair.hypothesis) < 100})
    sets["unrelated"] = neighbours.unrelated(short, size, generator)
    sets["changed values"] = [
        pair for pair in values.changed_in_sentences(short, generator) if pair.label == CONTRADICTION
    ]
    sizes = {name: min(len(pairs), size * (6 if name == "mnli" else 1)) for name, pairs in sets.items()}
    return {name: generator.sample(pairs, sizes[name]) for name, pairs in sets.items()}


def similar_pairs(statements: list[str]) -> list[tuple[int, int]]:
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(statements)
    cosines = vectors @ vectors.T
    return [pair for pair in itertools.combinations(range(len(statements)), 2) if cosines[pair] >= _LEAST_COSINE]


def are_right(probabilities: np.ndarray, pairs: Sequence[Pair]) -> np.ndarray:
    return np.array([ADMITS[pair.label][best] for pair, best in zip(pairs, probabilities.argmax(axis=1), strict=True)])


def calibration_error(probabilities: np.ndarray, pairs: Sequence[Pair]) -> float:
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, are_right(probabilities, pairs) - confidence)).sum() / len(pairs))


def in_store(predict: Predict, store: dict[str, list], similar: list[tuple[int, int]]) -> dict[str, float]:
    """A pair is found if both directions reach 0.5. Recall counts the planted pairs that are similar enough."""
    texts = [(store["statements"][first], store["statements"][second]) for first, second in similar]
    lesser = np.minimum(predict(texts), predict([pair[::-1] for pair in texts]))
    figures = {}
    for name, label in (("conflicts", CONTRADICTION), ("duplicates", ENTAILMENT)):
        found = set(itertools.compress(similar, lesser[:, LABELS.index(label)] >= 0.5))
        planted = {tuple(sorted(pair)) for pair in store[name]} & set(similar)
        figures[f"{name}: precision"] = len(found & planted) / max(len(found), 1)
        figures[f"{name}: recall"] = len(found & planted) / len(planted)
    return figures


def on_pairs(predict: Predict, kinds: dict[str, list[Pair]], public: dict[str, list[Pair]]) -> dict[str, float]:
    sets = public | {f"kind: {kind}": pairs for kind, pairs in kinds.items()}
    answers = {name: predict([pair[:2] for pair in pairs]) for name, pairs in sets.items()}
    sets["everyday pairs"] = [pair for pairs in kinds.values() for pair in pairs]
    answers["everyday pairs"] = np.concatenate([answers[f"kind: {kind}"] for kind in kinds])
    figures = {name: float(are_right(answers[name], pairs).mean()) for name, pairs in sets.items()}
    for name, mistake in (("unrelated", CONTRADICTION), ("changed values", ENTAILMENT)):
        figures[f"{name} read as {mistake}"] = float(np.mean(answers[name].argmax(axis=1) == LABELS.index(mistake)))
    for name in ("mnli", "vitaminc", "everyday pairs"):
        figures[f"calibration error: {name}"] = calibration_error(answers[name], sets[name])
    return figures


def exported(name: str, runs: Path) -> Judge:
    """A peer on ONNX Runtime, as the ready-made judge is. On torch it would take several times as long."""
    folder = runs / "exported" / Path(name).name
    if not folder.exists():
        command("export", "--judge", "--model", name, "--output", folder)
    return Judge(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--cases", type=Path, help="a folder with pairs.jsonl and store.json; without it, dev data")
    parser.add_argument("--size", type=int, default=1000, help="pairs from each public set")
    parser.add_argument("--peers", nargs="*", default=PEERS)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the exported peers go")
    parser.add_argument("--results", type=Path, default=ROOT / "benchmarks" / "results")
    options = parser.parse_args()
    cases = options.cases
    kinds = pairs_by_kind(cases / "pairs.jsonl" if cases else DEV / "dev-pairs.tsv")
    store = json.loads((cases / "store.json" if cases else DEV / "dev-store.json").read_bytes())
    public, similar = public_sets(options.data, options.size, dev=not cases), similar_pairs(store["statements"])
    sizes = {name: len(pairs) for name, pairs in public.items()} | {"similar in the store": len(similar)}
    sizes |= {f"kind: {kind}": len(pairs) for kind, pairs in kinds.items()}
    percent = {}
    for name in [None, *options.peers]:
        predict = (exported(name, options.runs) if name else Judge()).predict_proba
        figures = on_pairs(predict, kinds, public) | in_store(predict, store, similar)
        percent[name or "ready-made"] = {measure: round(100 * share, 1) for measure, share in figures.items()}
        print(name, percent[name or "ready-made"], file=sys.stderr)
    write_result(options.results, "judge" if cases else "judge-dev", {"pairs": sizes, "percent": percent})
