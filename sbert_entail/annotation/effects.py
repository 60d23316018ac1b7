"""Whether a phenomenon goes with lower agreement, when the others are held fixed."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from sbert_entail.annotation.judgements import JudgedPair

# Clustered errors cannot be trusted with fewer pairs than this, in all or on either side of a term.
_LEAST_PAIRS, _LEAST_ON_A_SIDE = 20, 5


def regress(pairs: Sequence[JudgedPair], terms: Sequence[Mapping[str, bool]], outcome: str) -> dict[str, Any] | None:
    """Least squares, with errors clustered by pair, since its two directions are not independent.

    It uses the pairs that have every term. A term that is too rare, or that the others imply, is left out.
    """
    import numpy as np
    from statsmodels.regression.linear_model import OLS

    names = list(dict.fromkeys(name for marks in terms for name in marks))
    rows = [
        (pair, marks)
        for pair, marks in zip(pairs, terms, strict=True)
        if len(marks) == len(names) and getattr(pair, outcome) is not None
    ]
    clusters: dict[frozenset[str], int] = {}
    groups = np.array([clusters.setdefault(frozenset(pair.key), len(clusters)) for pair, _ in rows])
    values = np.array([getattr(pair, outcome) for pair, _ in rows])
    if len(clusters) < _LEAST_PAIRS or np.ptp(values) == 0:
        return None
    design = np.ones((len(rows), 1))
    kept: list[str] = []
    for name in names:
        column = np.array([marks[name] for _, marks in rows])
        wider = np.column_stack([design, column])
        is_common = min(len(set(groups[column])), len(set(groups[~column]))) >= _LEAST_ON_A_SIDE
        if is_common and np.linalg.matrix_rank(wider) == wider.shape[1]:
            design, kept = wider, [*kept, name]
    if not kept:
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A perfect fit has no error.
        fit = OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        estimates = zip(
            kept, fit.params[1:].tolist(), fit.conf_int()[1:].tolist(), fit.pvalues[1:].tolist(), strict=True
        )
    effects = {
        name: {"effect": effect, "low": low, "high": high, "p": p}
        for name, effect, (low, high), p in estimates
        if math.isfinite(low + p)
    }
    return {
        "rows": len(rows),
        "clusters": len(clusters),
        "terms": effects,
        "left_out": [name for name in names if name not in effects],
    }
