"""Similar statements of one manual. A manual seldom contradicts itself, so they are taken not to conflict.

``python -m shipped.manuals.similar`` lists in mined.txt those that the small judge mistakes for conflicts.
"""

from __future__ import annotations

import random
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from shipped.manuals.fetch import names
from shipped.manuals.statements import Statement, listed_pairs, statements

MINED = Path(__file__).with_name("mined.txt")
_PAIRS_TO_JUDGE = 750  # Of each manual.
_LONGEST = 200  # Characters. Longer statements cost more to train on, and teach no more.


def similar_pairs(manual: str) -> list[tuple[Statement, Statement]]:
    """Each statement with the two that share most of its rare words, but for those that may merely repeat it."""
    distinct = list({one.digest: one for one in statements(manual) if len(one.text) <= _LONGEST}.values())
    vectors = TfidfVectorizer(sublinear_tf=True).fit_transform(one.text for one in distinct)
    cosines = (vectors @ vectors.T).toarray()
    cosines[cosines > 0.92] = 0
    nearest = np.argsort(-cosines, kind="stable")[:, :2]
    rows = {(min(row, other), max(row, other)) for row, others in enumerate(nearest) for other in others}
    return [(distinct[row], distinct[other]) for row, other in sorted(rows) if cosines[row, other] > 0.2]


def mined_pairs() -> list[tuple[Statement, Statement]]:
    """The false conflicts of mined.txt."""
    return listed_pairs(MINED, lambda one: one.digest)


def mine() -> None:
    from sbert_entail import Judge

    judge, lines = Judge("ready-made"), []
    for manual in names("train"):
        pairs = similar_pairs(manual)
        pairs = random.Random(0).sample(pairs, min(len(pairs), _PAIRS_TO_JUDGE))
        labels = judge.predict([(first.text, second.text) for first, second in pairs])
        mistaken = [pair for pair, label in zip(pairs, labels, strict=True) if label == "contradiction"]
        lines += [f"{manual} {first.digest} {second.digest}\n" for first, second in mistaken]
    MINED.write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    mine()
