"""The three sizes of ready-made model side by side, as they run without torch."""

from __future__ import annotations

import argparse
import json
import random
import warnings
from pathlib import Path
from typing import Any

from benchmarks.common import in_turns, measure, parser, read_set, run_jobs
from benchmarks.conflicts import dev_store_conflicts
from benchmarks.support.suite import pairs_of, share
from sbert_entail import Judge, OnnxEntailmentModel
from sbert_entail.paper.scoring import accuracy as with_interval
from sbert_entail.paper.scoring import outcomes
from sbert_entail.paper.sets import TRANSFER, load_transfer, sample
from sbert_entail.ready_made import DEFAULT, LARGE, MULTILINGUAL, available
from sbert_entail.runtime.cache import ready_made_folder

Options, Result = argparse.Namespace, dict[str, Any]

NAMES = (DEFAULT, LARGE, MULTILINGUAL)
# It reads its own peak, since on Linux a child's ru_maxrss starts from that of its parent.
_ONE_MODEL = """
import json, re, sys
from sbert_entail import Judge, OnnxEntailmentModel
(Judge if sys.argv[1] == "judge" else OnnxEntailmentModel)(sys.argv[2]).predict(json.loads(sys.argv[3]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def some(options: Options, name: str, count: int) -> list[dict[str, Any]]:
    rows = read_set(options.data, name)
    return random.Random(0).sample(rows, count) if count else rows


def accuracy(options: Options) -> Result:
    """From the vectors alone. The large embeddings get the whole sets, and the others a sample. [%, cases]"""
    result = {}
    for name in NAMES:
        model, own = OnnxEntailmentModel(name), {}
        for public in ("mnli/dev_mismatched", "snli/test"):
            rows = some(options, public, 0 if name == LARGE else options.sample)
            own[public] = share(model.predict(pairs_of(rows)) == [row["label"] for row in rows])
        texts = [row["hypothesis"] for public in list(own) for row in some(options, public, 500)]
        result[name] = own | {"entails itself": share(model.predict([(text, text) for text in texts]) == "entailment")}
    return result


def judges(options: Options) -> Result:
    """Each judge on one sample of MultiNLI mismatched. [%, cases]"""
    rows = some(options, "mnli/dev_mismatched", options.sample)
    return {name: share(Judge(name).predict(pairs_of(rows)) == [row["label"] for row in rows]) for name in NAMES}


def store(options: Options) -> Result:
    """The conflicts of our dev store, with the large embeddings and the usual judges."""
    return dev_store_conflicts(LARGE)


def cost(options: Options) -> Result:
    """Speed on MultiNLI's sentences and pairs, peak memory, and size on disk."""
    pairs, result, work = pairs_of(some(options, "mnli/dev_matched", 60)), {}, {}
    texts = [text for pair in pairs for text in pair]
    for one in available():
        model = Judge(one) if one.kind == "judge" else OnnxEntailmentModel(one)
        run, inputs = (model.predict, pairs) if one.kind == "judge" else (model.encode, texts)
        work[one.folder.name] = lambda _, run=run, inputs=inputs: run(inputs)
        folders = {"package": one.folder, "download": one.fetch_base(), "graph": ready_made_folder(one)}
        peak_kb = int(measure("-c", _ONE_MODEL, one.kind, one.name, json.dumps(pairs)).output)
        result[one.folder.name] = {"inputs": len(inputs), "peak_mb": round(peak_kb * 1024 / 1e6)} | {
            f"{name}_mb": round(sum(file.stat().st_size for file in folder.rglob("*.*")) / 1e6)
            for name, folder in folders.items()
        }
    for name, seconds in in_turns(3, **work).items():
        result[name]["inputs_a_second"] = round(result[name]["inputs"] / seconds)
    return result


def transfer(options: Options) -> Result:
    """The large embeddings on samples of the paper's transfer sets."""
    found, missing = load_transfer(list(TRANSFER), [options.data / "transfer", options.data])
    model = OnnxEntailmentModel(LARGE)
    figures = {name: with_interval(outcomes(model, sample(data, options.sample))) for name, data in found.items()}
    keys = ("value", "low", "high", "majority", "pairs")
    return {name: {key: round(one[key], 3) for key in keys} for name, one in figures.items()} | {"missing": [*missing]}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    arguments.add_argument("--sample", type=int, default=0, help="pairs from each set; 0 is all")
    warnings.simplefilter("ignore")  # A few texts are longer than the encoders read.
    run_jobs(arguments, "sizes", {job.__name__: job for job in (accuracy, judges, store, cost, transfer)})
