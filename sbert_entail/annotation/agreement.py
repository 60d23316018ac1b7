"""How far annotators agree. A pair may have any number of votes from two."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from sbert_entail.annotation.judgements import JudgedPair

# Two annotators who share fewer pairs have no kappa worth averaging, unless nobody shares more.
_ENOUGH_SHARED = 10


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def kappa(observed: float, chance: float) -> float | None:
    """Undefined if all gave one label throughout."""
    return (observed - chance) / (1 - chance) if chance < 1 - 1e-12 else None


def fleiss_chance(pairs: Sequence[JudgedPair]) -> float:
    shares: defaultdict[str, float] = defaultdict(float)
    for pair in pairs:
        for label, count in pair.votes.items():
            shares[label] += count / pair.votes.total() / len(pairs)
    return sum(share**2 for share in shares.values())


def mean_cohen(pairs: Sequence[JudgedPair]) -> float | None:
    """The mean of Cohen's kappa over each two named annotators, weighted by the pairs that they share."""
    tables: defaultdict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for pair in pairs:
        named = sorted((one.annotator, one.label) for one in pair.judgements if one.annotator)
        for (first, label), (second, other) in itertools.combinations(named, 2):
            tables[first, second][label, other] += 1
    least = min(_ENOUGH_SHARED, max((table.total() for table in tables.values()), default=0))
    found = [
        (value, table.total())
        for table in tables.values()
        if table.total() >= least and (value := _cohen(table)) is not None
    ]
    return fmean(*zip(*found, strict=True)) if found else None


def by_label(pairs: Sequence[JudgedPair], labels: Sequence[str]) -> dict[str, dict[str, Any]]:
    """``agreement`` is on the pairs with this majority. ``seconded`` is how often another vote repeats one for it."""
    rows = {}
    for label in labels:
        won = [pair for pair in pairs if pair.majority == label]
        votes = sum(pair.votes[label] for pair in pairs)
        seconded = sum(pair.votes[label] * (pair.votes[label] - 1) / (pair.votes.total() - 1) for pair in pairs)
        rows[label] = {"pairs": len(won), "agreement": mean_of(pair.agreement for pair in won)}
        rows[label] |= {"votes": votes, "seconded": seconded / votes if votes else None}
    return rows


def by_annotator(pairs: Sequence[JudgedPair]) -> dict[str, dict[str, Any]]:
    """``agreement`` is with the other votes on the same pairs."""
    judged = defaultdict(list)
    for pair in pairs:
        for one in pair.judgements:
            if one.annotator:
                judged[one.annotator].append((one, (pair.votes[one.label] - 1) / (pair.votes.total() - 1)))
    return {
        annotator: {
            "pairs": len(rows),
            "agreement": fmean(share for _, share in rows),
            "feasibility": mean_of(one.feasibility for one, _ in rows),
            "votes": dict(Counter(one.label for one, _ in rows)),
        }
        for annotator, rows in judged.items()
    }


def _cohen(table: Counter[tuple[str, str]]) -> float | None:
    first: Counter[str] = Counter()
    second: Counter[str] = Counter()
    for (label, other), count in table.items():
        first[label] += count
        second[other] += count
    total = table.total()
    return kappa(
        sum(table[label, label] for label in first) / total,
        sum(first[label] * second[label] for label in first) / total**2,
    )
