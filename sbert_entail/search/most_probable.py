"""The shortlist of an index that does not use topics: the rows, or pairs of rows, that the embeddings find likeliest.

A shortlist by inner product is scored exactly, and lengthened until more hits are unlikely.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sbert_entail.core.errors import DataError
from sbert_entail.core.head import FoldedHead
from sbert_entail.core.labels import LABELS, NEUTRAL
from sbert_entail.core.matrix import score_blocks
from sbert_entail.core.progress import progress
from sbert_entail.core.scoring import CACHED_VALUES, log_odds, spans
from sbert_entail.search.neighbours import largest
from sbert_entail.search.ramps import coefficients, inner_products
from sbert_entail.search.relations import Relation

MOST_PAIRS = 5_000_000
Rescore = Callable[[np.ndarray, slice], np.ndarray]

# A block of queries holds about this many products with the stored rows.
_PRODUCTS, _MOST_QUERIES = 1 << 25, 512
_SCANNED_PAIRS = 1 << 20
_FIRST_SHORTLIST = 64
# A shortlist that would pass this share of the store gives way to a scan, whose rows are cheaper.
_LONGEST_SHORTLIST = 1 / 16
# In a smaller store, scoring every pair is quicker than making a shortlist for each row.
_LEAST_FOR_SHORTLISTED_PAIRS = 4000
# A shortlist is long enough when its hits lie in its first third. At least ten rows count as hits for that.
_SPARE, _LEAST_HITS = 3, 10
_DEVIATIONS, _LEAST_MARGIN = 3, 0.25


class Found(NamedTuple):
    """Stored rows, with the relation's log odds. The place of a pair of rows is ``first * (all rows) + second``."""

    places: np.ndarray
    odds: np.ndarray

    def best(self, count: int, least_odds: float) -> Found:
        """Up to ``count`` distinct places that reach ``least_odds``, best first, and among equals the oldest."""
        kept = np.flatnonzero((self.odds >= least_odds) & (self.odds > -math.inf))
        if len(kept) > 2 * count > 0:  # Each of its two rows may have found a pair.
            kept = kept[self.odds[kept] >= np.partition(self.odds[kept], -2 * count)[-2 * count]]
        kept = kept[np.unique(self.places[kept], return_index=True)[1]]
        kept = kept[np.argsort(-self.odds[kept], kind="stable")[:count]]
        return Found(self.places[kept], self.odds[kept])


_NOTHING = Found(np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(frozen=True)
class MostProbable:
    """Finds up to ``count`` results whose log odds reach ``least_odds``, in standardised embeddings.

    Attributes:
        exact: score every row, and not a shortlist.
        threads: how many the compiled kernel may use.
    """

    stored: np.ndarray
    head: FoldedHead
    relation: Relation
    count: int
    least_odds: float
    exact: bool
    threads: int

    def rows(self, queries: np.ndarray, skipped: np.ndarray) -> list[Found]:
        """The best rows for each standardised query. The ``skipped`` rows are never returned."""
        results: list[Found] = []
        with progress("Scoring", len(queries) * len(self.stored), "pairs") as bar:
            for span in self._query_blocks(len(queries)):
                results += self._best(queries[span], [skipped] * len(queries[span]), self.least_odds)
                bar.update(len(queries[span]) * len(self.stored))
        return results

    def pairs(self, rescore: Rescore | None = None) -> Found:
        """The best pairs of stored rows. The earlier row of each is first.

        ``rescore`` may change what is best. It takes the log odds of a span of rows with all rows from its start on.
        """
        size, best, least_odds = len(self.stored), _NOTHING, -math.inf if rescore else self.least_odds
        too_many = DataError(f"That would list over {MOST_PAIRS:,} pairs. Give a smaller top_k, or a higher threshold.")
        if self.count > MOST_PAIRS and self.least_odds == -math.inf:
            raise too_many
        is_shortlisted = not rescore and size >= _LEAST_FOR_SHORTLISTED_PAIRS and self._uses_shortlist(least_odds)
        with progress("Scoring", size * size, "pairs") as bar:
            for span in self._query_blocks(size if self.count else 0):
                new = (
                    self._shortlisted_pairs(span, least_odds)
                    if is_shortlisted
                    else [self._scanned_pairs(span, rescore)]
                )
                best = Found(*map(np.concatenate, zip(best, *new, strict=True))).best(self.count, least_odds)
                if len(best.places) > MOST_PAIRS:
                    raise too_many
                if len(best.places) == self.count:
                    least_odds = float(best.odds[-1])
                bar.update((span.stop - span.start) * size)
        return best

    def _query_blocks(self, count: int) -> Iterator[slice]:
        return spans(count, min(_MOST_QUERIES, _PRODUCTS // max(1, len(self.stored))))

    def _uses_shortlist(self, least_odds: float) -> bool:
        longest = _LONGEST_SHORTLIST * len(self.stored)
        return not self.exact and longest >= _FIRST_SHORTLIST and (self.count <= longest or least_odds > -math.inf)

    def _best(self, queries: np.ndarray, skipped: list[np.ndarray], least_odds: float) -> list[Found]:
        """``skipped`` has, for each query, the rows that it must not find."""
        found: list[Found | None] = [None if self.count else _NOTHING] * len(queries)
        if self.count and self._uses_shortlist(least_odds):
            blocks = spans(len(queries), CACHED_VALUES // queries.shape[1])
            vectors = np.vstack([coefficients(self.head, self.relation, queries[span]) for span in blocks])
            for at, estimates in enumerate(inner_products(vectors, self.stored, self.threads)):
                estimates[skipped[at]] = -math.inf
                found[at] = self._lengthened(queries[at], estimates, least_odds)
        if pending := [at for at, one in enumerate(found) if one is None]:
            for at, odds in zip(pending, self._all_odds(queries[pending], self.stored), strict=True):
                odds[skipped[at]] = -math.inf
                found[at] = Found(np.arange(len(odds)), odds).best(self.count, least_odds)
        return [one for one in found if one is not None]

    def _lengthened(self, query: np.ndarray, estimates: np.ndarray, least_odds: float) -> Found | None:
        """The best of a shortlist that doubles until it is long enough, or ``None`` if it grows too long."""
        rows, odds = _NOTHING
        while len(rows) + (more := len(rows) or _FIRST_SHORTLIST) <= _LONGEST_SHORTLIST * len(self.stored):
            added = largest(estimates, more)
            added = added[np.argsort(-estimates[added])]
            (logits,), (new_odds,) = self._logits_and_odds(query[None], self.stored[added])
            leads = logits[:, self.relation.label] - logits[:, LABELS.index(NEUTRAL)]
            rows, odds = np.concatenate([rows, added]), np.concatenate([odds, new_odds])
            if (
                _hits_lie_early(odds, self.count, least_odds)
                or _bound_on_the_rest(estimates[added], leads) < least_odds
            ):
                return Found(rows, odds).best(self.count, least_odds)
            estimates[added] = -math.inf
        return None

    def _all_odds(self, queries: np.ndarray, statements: np.ndarray) -> np.ndarray:
        """``(queries, statements)`` log odds. Only a part of the logits is held at a time."""
        odds = np.empty((len(queries), len(statements)), dtype=np.float32)
        for span in spans(len(statements), _SCANNED_PAIRS // len(queries)):
            odds[:, span] = self._logits_and_odds(queries, statements[span])[1]
        return odds

    def _logits_and_odds(self, queries: np.ndarray, statements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each query with each statement: the logits in the relation's own direction, and its log odds."""
        if self.relation.query_is_premise:
            logits = self._logits(queries, statements)
        else:
            logits = self._logits(statements, queries).swapaxes(0, 1)
        odds = log_odds(logits, self.relation.label)
        if self.relation.both_ways:
            backward = logits if queries is statements else self._logits(statements, queries)
            odds = np.minimum(odds, log_odds(backward, self.relation.label).T)
        return logits, odds

    def _logits(self, premises: np.ndarray, hypotheses: np.ndarray) -> np.ndarray:
        logits = np.empty((len(premises), len(hypotheses), len(LABELS)), dtype=np.float32)
        blocks = score_blocks(premises, hypotheses, self.head.scale, self.threads, standardised=True)
        for rows, columns, scores in blocks:
            logits[rows, columns] = self.head.logits(scores)
        return logits

    def _scanned_pairs(self, span: slice, rescore: Rescore | None) -> Found:
        """Every pair of a row in ``span`` with a later row. Each direction of each is scored once."""
        some, size = self.stored[span], len(self.stored)
        odds = np.hstack([self._logits_and_odds(some, some)[1], self._all_odds(some, self.stored[span.stop :])])
        if rescore:
            odds = np.where(odds >= self.least_odds, rescore(odds, span), -math.inf)
        odds[np.tril_indices(len(some))] = -math.inf
        places = np.arange(span.start, span.stop)[:, None] * size + np.arange(span.start, size)
        return Found(places.ravel(), odds.ravel())

    def _shortlisted_pairs(self, span: slice, least_odds: float) -> list[Found]:
        own, size = np.arange(span.start, span.stop), len(self.stored)
        return [
            found._replace(places=np.minimum(row, found.places) * size + np.maximum(row, found.places))
            for row, found in zip(own, self._best(self.stored[span], list(own[:, None]), least_odds), strict=True)
        ]


def _hits_lie_early(odds: np.ndarray, count: int, least_odds: float) -> bool:
    """Whether the hits lie so early in a shortlist that more are unlikely beyond it. ``odds`` is in its order."""
    hits = max(_LEAST_HITS, min(count, int(np.count_nonzero(odds >= least_odds))))
    return bool(odds[len(odds) // _SPARE :].max() < np.sort(odds)[-hits])


def _bound_on_the_rest(estimates: np.ndarray, leads: np.ndarray) -> float:
    """Log odds that rows beyond a shortlist are unlikely to reach, since they are at most the lead over neutral."""
    errors = leads - estimates
    return float(estimates[-1] + errors.mean() + _DEVIATIONS * errors.std(ddof=1) + _LEAST_MARGIN)
