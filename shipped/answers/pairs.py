"""Passages with claims in the forms that chat models write, for the judges to learn from. All are model-written."""

from __future__ import annotations

import random
from pathlib import Path

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, NEUTRAL

_LABELS = {"+": ENTAILMENT, "?": NEUTRAL, "-": CONTRADICTION}
_SHARE_WIDENED = 0.15


def training_pairs(seed: int = 0) -> list[tuple[str, str, str]]:
    """Each claim of ``passages.txt`` as (premise, hypothesis, label). Some premises get another passage beside them."""
    text = Path(__file__).with_name("passages.txt").read_text(encoding="utf-8")
    blocks = [block.splitlines() for block in text.strip().split("\n\n") if not block.startswith("#")]
    pairs, generator = [], random.Random(seed)
    for passage, *claims in blocks:
        others = [block[0] for block in blocks if block[0] != passage]
        for claim in claims:
            parts = [passage, *generator.sample(others, generator.random() < _SHARE_WIDENED)]
            generator.shuffle(parts)
            pairs.append((" ".join(parts), claim[2:], _LABELS[claim[0]]))
    return pairs
