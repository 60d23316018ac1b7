"""The pairs that a scan of a manual would put before the large judge. They are taken not to conflict.

``python -m shipped.manuals.scanned`` lists them in scanned.txt, each statement with its context.
"""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np

from sbert_entail import Judge, OnnxEntailmentModel
from sbert_entail.search import results
from sbert_entail.search.ranking import Ranker
from sbert_entail.search.relations import CONFLICT
from sbert_entail.search.vectors import encode
from shipped.manuals.fetch import names
from shipped.manuals.statements import Statement, listed_pairs, statements

SCANNED = Path(__file__).with_name("scanned.txt")
_MOST_STATEMENTS, _LONGEST = 1100, 220
_LEAST_PROBABILITY = 0.2


def scanned_pairs() -> list[tuple[Statement, Statement]]:
    return listed_pairs(SCANNED, lambda one: one.digest_in_context)


def mistaken_pairs(manual: str, model: OnnxEntailmentModel, judge: Judge) -> list[tuple[Statement, Statement]]:
    """The candidates of a scan that the judge does not rule out."""
    own = list({one.digest_in_context: one for one in statements(manual) if len(one.text) <= _LONGEST}.values())
    own = own[-_MOST_STATEMENTS:]
    stored = [results.Statement(row, one.text, context=one.context) for row, one in enumerate(own)]
    vectors = encode(model, model.topic_map, [one.text for one in own])
    ranker = Ranker(model.folded_head(), model.topic_map.ranking)
    rows = ranker.promising_pairs(CONFLICT, stored, vectors, [np.arange(len(own))], 0).pairs
    pairs = [(own[first], own[second]) for first, second in rows if not _may_truly_conflict(own[first], own[second])]
    probabilities = judge.predict_proba([(first.with_context, second.with_context) for first, second in pairs])
    return [pair for pair, row in zip(pairs, probabilities, strict=True) if row[CONFLICT.label] >= _LEAST_PROBABILITY]


def _may_truly_conflict(first: Statement, second: Statement) -> bool:
    """Near copies in one context differ by something that the judge is not shown."""
    words, other_words = (set(one.text.lower().split()) for one in (first, second))
    return first.context == second.context and len(words & other_words) > 0.7 * len(words | other_words)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Some statements hold symbols that the models cannot read.
    embeddings, small_judge = OnnxEntailmentModel.pretrained(), Judge()
    with SCANNED.open("w", encoding="utf-8", buffering=1) as stream:
        for name in (*names("later"), *names("train")):
            for first, second in mistaken_pairs(name, embeddings, small_judge):
                print(name, first.digest_in_context, second.digest_in_context, file=stream)
