"""Train a ready-made judge, and write the weights that the package ships. It resumes where it stopped."""

from __future__ import annotations

import argparse
import itertools
import json
import logging
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from sbert_entail.core.files import atomic_file
from sbert_entail.core.labels import ADMITS, LABELS
from sbert_entail.ready_made import LARGE, WEIGHTS_FILE, ReadyMade
from sbert_entail.training.replay import Pair
from shipped.judge.everyday import train_everyday
from shipped.judge.mixture import held_out, mixture
from shipped.judge.training import Reader, train
from shipped.judge.weights import Weights, joined, open_reader, write_weights

PLANS = tomllib.loads(Path(__file__).with_name("passes.toml").read_text("utf-8"))
_TEMPERATURES = torch.arange(0.7, 2, 0.02)
_CALIBRATION_PAIRS = 250
# A rule's label is kept if the stock base gives it this probability.
SURE = 0.9

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Build:
    """One judge's training. ``runs`` keeps its pairs, its teacher's opinions and its checkpoints."""

    plan: Mapping[str, Any]
    data: Path
    runs: Path
    teacher_base: Mapping[str, str]
    teacher_file: Path
    dtype: torch.dtype = torch.bfloat16

    def write(self, start: Weights, calibration: Mapping[str, Sequence[Pair]], file: Path) -> None:
        """Train one adapter through all passes, on top of ``start``, and write both to ``file``."""
        torch.manual_seed(0)
        reader = open_reader(self.plan["base"], start, self.plan["rank"], self.dtype)
        for name, plan in self.plan["passes"].items():
            folder = self.runs / name
            parts = self._parts(plan, folder / "pairs.json")
            opinions = [
                self._opinions(pairs, folder / f"{part}.json")
                if part in plan.get("taught", ())
                else torch.zeros(len(pairs), len(LABELS))
                for part, pairs in parts.items()
            ]
            pairs = [pair for part in parts.values() for pair in part]
            logger.info("The %s pass has %d pairs.", name, len(pairs))
            train(reader, pairs, torch.cat(opinions), plan["rate"], folder / "checkpoint.pt")
        weights = joined(start, reader.network.adapter())
        write_weights(self.plan["base"], weights, best_temperature(reader, calibration), file)

    def _parts(self, plan: Mapping[str, Any], file: Path) -> dict[str, list[Pair]]:
        if not file.exists():
            parts = mixture(self.data, plan["sizes"], plan["seed"], convert_units=self.plan.get("convert_units", True))
            for name in plan.get("vetted", ()):
                agreement = (self._stock.opinions(parts[name]).exp() * _admitted(parts[name])).sum(dim=1)
                parts[name] = list(itertools.compress(parts[name], agreement >= SURE))
            with atomic_file(file) as opened:
                json.dump(parts, opened)
        return {name: list(map(Pair._make, pairs)) for name, pairs in json.loads(file.read_bytes()).items()}

    def _opinions(self, pairs: Sequence[Pair], file: Path) -> torch.Tensor:
        if not file.exists():
            logger.info("The teacher reads %d pairs of %s.", len(pairs), file.stem)
            opinions = self._teacher.opinions(pairs).exp().tolist()
            with atomic_file(file) as opened:
                json.dump(opinions, opened)
        return torch.tensor(json.loads(file.read_bytes()))

    @cached_property
    def _stock(self) -> Reader:
        return open_reader(self.teacher_base, {}, 0, self.dtype)

    @cached_property
    def _teacher(self) -> Reader:
        return open_reader(self.teacher_base, load_file(self.teacher_file), 0, self.dtype)


def best_temperature(reader: Reader, kinds: Mapping[str, Sequence[Pair]]) -> float:
    """The one under which pairs that were never trained on are likeliest."""
    likelihoods = torch.zeros(len(_TEMPERATURES))
    for name, pairs in kinds.items():
        opinions, admitted = reader.opinions(pairs), _admitted(pairs)
        right = admitted.gather(1, opinions.argmax(dim=1, keepdim=True))
        logger.info("Right on %.1f%% of %d held-out pairs of %s.", 100 * right.float().mean(), len(pairs), name)
        likelihoods += ((opinions / _TEMPERATURES[:, None, None]).softmax(dim=2) * admitted).sum(dim=2).log().sum(dim=1)
    temperature = float(_TEMPERATURES[likelihoods.argmax()])
    logger.info("The temperature is %.2f.", temperature)
    return temperature


def _file_of(judge: str) -> Path:
    return ReadyMade("judge", judge).folder / WEIGHTS_FILE


def _admitted(pairs: Sequence[Pair]) -> torch.Tensor:
    return torch.tensor([ADMITS[pair.label] for pair in pairs])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", choices=PLANS, help="build the large one first, since it teaches the small one")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where pairs and checkpoints go")
    parser.add_argument("--start", type=Path, help="the small judge's weights after its everyday passes, to skip those")
    parser.add_argument("--dtype", choices=("bfloat16", "float32", "int8"), default="bfloat16", help="of the products")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    for name in (__name__, "shipped"):
        logging.getLogger(name).setLevel(logging.INFO)
    plan, runs = PLANS[options.judge], options.runs / ReadyMade("judge", options.judge).folder.name
    start = load_file(options.start) if options.start else {}
    if plan.get("everyday") and not start:
        start = train_everyday(plan["base"]["model"], plan["base"]["revision"], options.data, runs)
    build = Build(plan, options.data, runs, PLANS[LARGE]["base"], _file_of(LARGE), getattr(torch, options.dtype))
    build.write(start, held_out(options.data, _CALIBRATION_PAIRS), _file_of(options.judge))
