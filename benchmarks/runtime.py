"""The start, speed and memory of the models on ONNX Runtime, beside the stock libraries; and agreement with torch.

python -m benchmarks.runtime speed --mnli FOLDER
python -m benchmarks.runtime agreement --mnli FOLDER
"""

from __future__ import annotations

import argparse
import json
import random
import statistics
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from benchmarks.common import measure, parser, write_result
from sbert_entail import Judge, OnnxEntailmentModel, load_pairs
from sbert_entail.ready_made import LARGE, ReadyMade
from sbert_entail.runtime.session import usable_cores

PAIR = ("A dog runs in the park.", "An animal is outside.")
# It reads its own peak, since on Linux a child's ru_maxrss starts from that of its parent.
BOTH_MODELS = """
import json, re, sys
from sbert_entail import Judge, OnnxEntailmentModel
model, judge, pairs = OnnxEntailmentModel.pretrained(), Judge(), json.loads(sys.argv[1])
model.predict(pairs), judge.predict(pairs)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def sample(options: argparse.Namespace, count: int) -> tuple[list[tuple[str, str]], np.ndarray]:
    rows = load_pairs(options.mnli, options.split)
    rows = rows.select(random.Random(0).sample(range(len(rows)), min(count or len(rows), len(rows))))
    return list(zip(rows["premise"], rows["hypothesis"], strict=True)), np.array(rows["label"])


def start_times(rounds: int) -> dict[str, Any]:
    commands = {
        "import_sentence_transformers": ["-c", "import sentence_transformers"],
        "predict": ["-m", "sbert_entail", "predict", "--model", "ready-made", *PAIR],
        "predict_judge": ["-m", "sbert_entail", "predict", "--judge", *PAIR],
    }
    times = [[measure(*command).seconds for command in commands.values()] for _ in range(rounds)]
    seconds = dict(zip(commands, np.median(times, axis=0).round(3).tolist(), strict=True))
    peer = seconds["import_sentence_transformers"]
    return {"seconds": seconds, "share": {name: round(seconds[name] / peer, 3) for name in list(commands)[1:]}}


def race(ours: Callable[..., object], stock: Callable[..., object], calls: list[Any], rounds: int) -> dict[str, float]:
    """Items a second over all the calls. The two take turns, and each is given its median round."""
    times: dict[str, list[float]] = {"ours": [], "stock": []}
    for function in (ours, stock):
        function(calls[0][:4])
    for _ in range(rounds):
        for name, function in (("ours", ours), ("stock", stock)):
            start = time.perf_counter()
            for items in calls:
                function(items)
            times[name].append(time.perf_counter() - start)
    rates = {name: sum(map(len, calls)) / statistics.median(seconds) for name, seconds in times.items()}
    return {name: round(rate, 1) for name, rate in rates.items()} | {"ratio": round(rates["ours"] / rates["stock"], 2)}


def in_calls_of(size: int, items: Sequence[Any]) -> list[Any]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def speed(options: argparse.Namespace) -> dict[str, Any]:
    from sentence_transformers import CrossEncoder, SentenceTransformer

    model, judge, rounds = OnnxEntailmentModel.pretrained(), Judge(), options.rounds
    encoder, cross_encoder = (
        load(about["model"], revision=about["revision"], device="cpu")
        for load, about in (
            (SentenceTransformer, ReadyMade("embeddings").base),
            (CrossEncoder, ReadyMade("judge").base),
        )
    )
    large, large_base = Judge(LARGE), ReadyMade("judge", LARGE).base
    large_peer = CrossEncoder(large_base["model"], revision=large_base["revision"], device="cpu").float()
    pairs, _ = sample(options, 4 * (options.pairs or 200))
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    pairs, few = pairs[: len(pairs) // 4], max(5, len(pairs) // 32)
    passages = [(" ".join(premise for premise, _ in five), five[0][1]) for five in in_calls_of(5, pairs)[:few]]
    peak_kb = int(measure("-c", BOTH_MODELS, json.dumps(pairs[:200] + passages)).output)
    return {
        "pairs": len(pairs),
        "texts": len(texts),
        "start": start_times(rounds),
        "judge_pairs_a_second": {
            "all_at_once": race(judge.predict, cross_encoder.predict, [pairs], rounds),
            "five_a_call": race(judge.predict, cross_encoder.predict, in_calls_of(5, pairs[:few]), rounds),
            "one_a_call": race(judge.predict, cross_encoder.predict, in_calls_of(1, pairs[:few]), rounds),
            "long_premises": race(judge.predict, cross_encoder.predict, [passages], rounds),
        },
        "large_judge_pairs_a_second": {
            "all_at_once": race(large.predict, large_peer.predict, [pairs], rounds),
            "long_premises": race(large.predict, large_peer.predict, [passages], rounds),
        },
        "long_premise_tokens": round(statistics.mean(judge.count_tokens([premise for premise, _ in passages]))),
        "encoded_texts_a_second": {
            "all_at_once": race(model.encode, encoder.encode, [texts], rounds),
            "one_a_call": race(model.encode, encoder.encode, in_calls_of(1, texts[: 4 * few]), rounds),
        },
        "peak_mb_with_both_models": round(peak_kb * 1024 / 1e6),
    }


def agreement(options: argparse.Namespace) -> dict[str, Any]:
    from sbert_entail import EntailmentModel

    pairs, labels = sample(options, options.pairs)
    result: dict[str, Any] = {"pairs": len(pairs), "split": options.split}
    for name, ours, on_torch in (
        ("embeddings", OnnxEntailmentModel.pretrained(), EntailmentModel.pretrained(device="cpu")),
        ("judge", Judge(), Judge(backend="torch")),
        ("large_judge", Judge(LARGE), Judge(LARGE, backend="torch")),
    ):
        found, expected = (model.predict_proba(pairs, show_progress_bar=True) for model in (ours, on_torch))
        alone = np.array([ours.predict_proba(pair) for pair in pairs[:200]])
        figures = {
            "same_label": np.mean(found.argmax(axis=1) == expected.argmax(axis=1)),
            "accuracy": np.mean(found.argmax(axis=1) == labels),
            "accuracy_on_torch": np.mean(expected.argmax(axis=1) == labels),
            "mean_difference": np.abs(found - expected).max(axis=1).mean(),
            "largest_difference": np.abs(found - expected).max(),
            "largest_difference_from_a_call_alone": np.abs(found[:200] - alone).max(),
        }
        result[name] = {key: round(float(value), 6) for key, value in figures.items()}
    return result


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["speed", "agreement"])
    arguments.add_argument("--mnli", default="mnli", help="a folder with MultiNLI's files; by default the Hub's")
    arguments.add_argument("--split", default="dev_matched")
    arguments.add_argument("--pairs", type=int, default=0, help="by default 200 for speed, and all for agreement")
    arguments.add_argument("--rounds", type=int, default=3)
    chosen = arguments.parse_args()
    figures = {"speed": speed, "agreement": agreement}[chosen.part](chosen)
    runtime = {"onnxruntime": version("onnxruntime"), "onnx_threads": usable_cores()}
    write_result(chosen.results, f"runtime-{chosen.part}", figures | runtime)
