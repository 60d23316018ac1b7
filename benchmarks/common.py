"""What the benchmarks share: their options, running the real command, and writing results."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sbert_entail import load_pairs

if TYPE_CHECKING:
    from datasets import Dataset

ROOT = Path(__file__).resolve().parent.parent


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--snli", default="snli", help="a folder with train, dev and test files; by default the Hub's")
    options.add_argument("--runs", type=Path, default=Path("runs"), help="where models and checkpoints go")
    options.add_argument("--results", type=Path, default=ROOT / "benchmarks" / "results")
    return options


def run_jobs(
    arguments: argparse.ArgumentParser, runner: str, jobs: Mapping[str, Callable[..., dict[str, Any]]]
) -> None:
    """Run the jobs that the command line names. Each gets the options, and its result is ``RUNNER-JOB.json``."""
    about = " ".join(f"{name}: {(job.__doc__ or '').splitlines()[0]}" for name, job in jobs.items())
    arguments.add_argument("jobs", nargs="+", choices=jobs, metavar="JOB", help=about.replace("%", "%%"))
    options = arguments.parse_args()
    for name in options.jobs:
        write_result(options.results, f"{runner}-{name}", jobs[name](options))


def read_set(data: Path, name: str) -> list[dict[str, Any]]:
    """The rows of a public set, such as ``mnli/train``, in the folder that README.md describes."""
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def in_turns(rounds: int, **contenders: Callable[[int], Any]) -> dict[str, float]:
    """The median seconds of each, when they take turns."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work(turn)
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def sample(snli: str, count: int, split: str = "train") -> Dataset:
    """The pairs that ``--max-train count`` takes. 0 is all."""
    pairs = load_pairs(snli, split)
    return pairs.select(random.Random(0).sample(range(len(pairs)), count)) if count else pairs


@dataclass
class Measured:
    output: str
    seconds: float
    peak_mb: float


def measure(*arguments: object) -> Measured:
    """Run Python in a new process, for its output, its wall time and its peak resident memory."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"Failed with status {process.returncode}: {arguments}")
        output.seek(0)
        return Measured(output.read(), seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def command(*arguments: object) -> dict[str, Any]:
    """The JSON of one ``sbert-entail`` command, with its peak memory."""
    measured = measure("-m", "sbert_entail", *arguments, "--json")
    return json.loads(measured.output) | {"peak_mb": round(measured.peak_mb)}


def write_result(folder: Path, name: str, result: dict[str, Any]) -> None:
    import torch

    machine = {
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu",
        "cpu": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {os.cpu_count()} cores",
        "threads": torch.get_num_threads(),
    }
    versions = {package: version(package) for package in ("torch", "transformers", "sentence-transformers")}
    text = json.dumps(result | {"machine": machine, "versions": versions}, indent=1)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(text + "\n")
    print(text)
