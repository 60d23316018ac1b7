"""Reads the public sets from a folder of gzipped JSON Lines files, such as ``mnli/train.jsonl.gz``."""

from __future__ import annotations

import gzip
import json
import re
from pathlib import Path
from typing import Any

from sbert_entail.training.replay import Pair

_LONGEST_PAIR = 420
_SPACING = [
    (r"-LRB- ?|\( ", "("),
    (r" ?-RRB-| \)", ")"),
    (r"`` ?| ?''", '"'),
    (r" ([.,;:!?%]|n't\b|'(?:s|re|ve|ll|d|m)\b)", r"\1"),
    (r"([$£€]) (?=\d)", r"\1"),
    (r"(?<=s) '(?= )", "'"),
]


def read_pairs(data: Path, name: str, *, any_length: bool = False) -> list[Pair]:
    """The labelled pairs of one file. By default the few long ones are left out, since they slow training."""
    pairs = (
        Pair(detokenise(row["premise"]), detokenise(row["hypothesis"]), row["label"]) for row in read_rows(data, name)
    )
    return [
        pair for pair in pairs if pair.label and (any_length or len(pair.premise + pair.hypothesis) <= _LONGEST_PAIR)
    ]


def read_sentences(data: Path, name: str) -> list[str]:
    """The short sentences of one file under ``sentences/``."""
    return [detokenise(row["text"]) for row in read_rows(data, f"sentences/{name}") if 15 <= len(row["text"]) <= 130]


def detokenise(text: str) -> str:
    """Some sets have a space before punctuation, which users' text does not.

    >>> detokenise("It 's $ 5 ( or less ) .")
    "It's $5 (or less)."
    """
    for pattern, replacement in _SPACING:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def read_rows(data: Path, name: str) -> list[dict[str, Any]]:
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
