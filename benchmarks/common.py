"""What the benchmarks share: their options, running the real command, and writing results."""

from __future__ import annotations

import argparse
import json
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sbert_entail import load_pairs
from sbert_entail.training.recipe import load_recipe

if TYPE_CHECKING:
    from datasets import Dataset

ROOT = Path(__file__).resolve().parent.parent


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--snli", default="snli", help="a folder with train, dev and test files; by default the Hub's")
    options.add_argument("--runs", type=Path, default=Path("runs"), help="where models and checkpoints go")
    options.add_argument("--results", type=Path, default=ROOT / "benchmarks" / "results")
    return options


def sample(snli: str, count: int, split: str = "train") -> Dataset:
    """The pairs that ``--max-train count`` takes. 0 is all."""
    pairs = load_pairs(snli, split)
    return pairs.select(random.Random(load_recipe().seed).sample(range(len(pairs)), count)) if count else pairs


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
