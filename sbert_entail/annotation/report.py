"""Everything that ``sbert-entail agreement`` says, as plain data."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from sbert_entail.annotation import agreement, phenomena
from sbert_entail.annotation.agreement import mean_of
from sbert_entail.annotation.effects import regress
from sbert_entail.annotation.judgements import DIRECTIONS, DONT_KNOW, EASIER, EQUAL, HARDER, JudgedPair, Judgements
from sbert_entail.core.errors import DataError

logger = logging.getLogger(__name__)

_RANGES = ("under 40%", "40% to 60%", "60% to 80%", "80% or more", "unanimous")


def agreement_report(judgements: Judgements, *, disputed: int = 10) -> dict[str, Any]:
    """Agreement overall, and by label, annotator, phenomenon and direction. Shares run from 0 to 1.

    Args:
        judgements: from ``load_judgements``.
        disputed: how many of the pairs with the least agreement to list.

    Returns:
        What ``sbert-entail agreement --json`` prints.
    """
    pairs = [pair for pair in judgements.pairs if pair.agreement is not None]
    if not pairs:
        raise DataError(f"No pair in {judgements.name} has two judgements. Give a file with several labels for each.")
    if few := [pair for pair in judgements.pairs if pair.agreement is None]:
        logger.warning("Left out %d pairs with fewer than two judgements, the first at %s.", len(few), few[0].where)
    judged = Judgements(judgements.name, pairs, judgements.labels)
    labels = [*judged.labels, *([DONT_KNOW] if any(pair.votes[DONT_KNOW] for pair in pairs) else [])]
    observed = mean_of(pair.agreement for pair in pairs) or 0.0
    split = sorted((pair for pair in pairs if pair.agreement != 1), key=lambda pair: pair.agreement or 0)
    return {
        "agreement": observed,
        "pairs": len(pairs),
        "judgements": sum(pair.votes.total() for pair in pairs),
        "left_out": len(few),
        "labels": labels,
        "fleiss_kappa": agreement.kappa(observed, agreement.fleiss_chance(pairs, labels)),
        "free_marginal_kappa": agreement.kappa(observed, 1 / len(labels)),
        "cohen_kappa": agreement.mean_cohen(pairs),
        "feasibility": mean_of(pair.feasibility for pair in pairs),
        "by_agreement": by_range(pairs, len),
        "by_label": agreement.by_label(pairs, labels),
        "by_annotator": agreement.by_annotator(pairs),
        "by_phenomenon": by_phenomenon(pairs, lambda rows: _summary(pairs, rows)),
        "by_direction": by_direction([pair.direction for pair in pairs], lambda rows: _summary(pairs, rows)),
        "rules": _rule_accuracy(pairs),
        "effects": _effects(pairs),
        "gold": _against_gold(pairs),
        "disputed": list(map(_shown, split[:disputed])),
        "more_disputed": len(split[disputed:]),
        "both_ways": _both_ways(judged),
    }


def by_range(pairs: Sequence[JudgedPair], summarise: Callable[[list[int]], Any]) -> dict[str, Any]:
    """A summary of the positions of the pairs in each range of agreement. The next two functions are alike."""
    rows: dict[str, list[int]] = {name: [] for name in _RANGES}
    for row, pair in enumerate(pairs):
        if pair.agreement is not None:
            rows[_RANGES[sum(pair.agreement >= least - 1e-9 for least in (0.4, 0.6, 0.8, 1))]].append(row)
    return {name: summarise(some) for name, some in rows.items() if some}


def by_phenomenon(pairs: Sequence[JudgedPair], summarise: Callable[[list[int]], Any]) -> dict[str, Any]:
    marks, given = phenomena.marked(pairs)
    return {
        name: {
            "source": "column" if name in given else "rule",
            "with": summarise([row for row, some in enumerate(marks) if some.get(name) is True]),
            "without": summarise([row for row, some in enumerate(marks) if some.get(name) is False]),
        }
        for name in phenomena.PHENOMENA
        if name in given or any(some.get(name) for some in marks)
    }


def by_direction(directions: Sequence[str | None], summarise: Callable[[list[int]], Any]) -> dict[str, Any]:
    rows = {name: [row for row, direction in enumerate(directions) if direction == name] for name in DIRECTIONS}
    return {name: summarise(some) for name, some in rows.items() if some}


def _summary(pairs: Sequence[JudgedPair], rows: list[int]) -> dict[str, Any]:
    means = {name: mean_of(getattr(pairs[row], name) for row in rows) for name in ("agreement", "feasibility")}
    return {"pairs": len(rows)} | means


def _rule_accuracy(pairs: Sequence[JudgedPair]) -> dict[str, dict[str, Any]]:
    """The rules against the user's columns. A sentence counts once for each other sentence that it is paired with."""
    outcomes: dict[str, dict[Any, tuple[bool, bool]]] = {}
    for pair in pairs:
        for name, guess in phenomena.by_rule(pair).items():
            if name in pair.phenomena:
                side, kind = name.split()
                sentence = pair.key if side == phenomena.SIDES[0] else pair.key[::-1]
                outcomes.setdefault(kind, {})[sentence] = guess, pair.phenomena[name]
    counts = {kind: Counter(some.values()) for kind, some in outcomes.items()}
    return {
        kind: {
            "sentences": count.total(),
            "accuracy": (count[True, True] + count[False, False]) / count.total(),
            "found": count[True, True],
            "missed": count[False, True],
            "extra": count[True, False],
        }
        for kind, count in counts.items()
    }


def _effects(pairs: Sequence[JudgedPair]) -> dict[str, Any]:
    """Only a direction that the user marked is a term. One that is measured from agreement would explain itself."""
    marks, _ = phenomena.marked(pairs)
    terms = [
        {name: some[name] for name in phenomena.PHENOMENA if name in some}
        | {f"{name} direction": pair.direction == name for name in (HARDER, EASIER) if pair.direction}
        for pair, some in zip(pairs, marks, strict=True)
    ]
    try:
        return {outcome: fit for outcome in ("agreement", "feasibility") if (fit := regress(pairs, terms, outcome))}
    except ImportError:
        logger.warning("The effects of the phenomena were not tested. Run `pip install statsmodels`.")
        return {}


def _against_gold(pairs: Sequence[JudgedPair]) -> dict[str, Any] | None:
    compared = [pair for pair in pairs if pair.gold and pair.majority not in (None, DONT_KNOW)]
    changed = [pair for pair in compared if pair.majority != pair.gold]
    if not compared:
        return None
    return {"compared": len(compared), "differ": len(changed) / len(compared), "pairs": list(map(_shown, changed))}


def _both_ways(judged: Judgements) -> list[dict[str, Any]]:
    """Each pair that is judged both ways, in its harder direction, with the largest gap first."""
    rows: list[dict[str, Any]] = []
    directions = judged.measured_directions()
    for both in judged.both_ways:
        harder, easier = (judged.pairs[row] for row in (both[::-1] if directions[both[0]] == EASIER else both))
        row = {"premise": harder.premise, "hypothesis": harder.hypothesis, "equal": directions[both[0]] == EQUAL}
        rows.append(row | {"agreement": harder.agreement, "reverse_agreement": easier.agreement})
    return sorted(rows, key=lambda row: row["agreement"] - row["reverse_agreement"])


def _shown(pair: JudgedPair) -> dict[str, Any]:
    shown = {name: getattr(pair, name) for name in ("premise", "hypothesis", "agreement", "majority", "gold")}
    reasons = [asdict(one) for one in pair.judgements if one.justification]
    return shown | {"votes": dict(pair.votes.most_common()), "justifications": reasons}
