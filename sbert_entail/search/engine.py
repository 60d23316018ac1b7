"""The one search engine. A store or an index shortlists texts; the engine ranks them, and has the best judged.

What is judged never depends on the threshold, so a threshold only filters.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sbert_entail.core.head import require_trained
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import spans
from sbert_entail.core.tokens import TextChecker
from sbert_entail.search.judges import Judges, Verdicts, strictest_checker
from sbert_entail.search.ranking import Candidates, Ranker
from sbert_entail.search.readability import count_unreadable, may_say_the_same
from sbert_entail.search.relations import DUPLICATE, Relation, to_log_odds, to_probability
from sbert_entail.search.results import EMBEDDINGS, Pair, Results, Statement
from sbert_entail.search.vectors import Vectors

# A query's shortlist holds this many texts that are nearest by topic, and this many that match best by words.
NEAREST_BY_TOPIC, NEAREST_BY_WORDS = 300, 30
# Among this many texts or fewer, the judge reads every one, and in a scan every pair.
SMALL_STORE = 32

# For a query, the judge reads this many candidates more than are wanted, and goes on while it finds one in so many.
_PATIENCE = 6
# In a scan, the judge reads this many of the best pairs however low they rank.
_LEAST_PAIRS = 200
_LIKELY = 0.5
_JUDGED_AT_ONCE = 64
# So that a result still reaches a threshold of its own probability.
_ROUNDING = 1e-9
_LARGEST_LOG_ODDS = 16


@dataclass(frozen=True)
class Limits:
    """``top_k`` is the most results, ``threshold`` their least probability, and ``budget`` the most pairs to judge."""

    top_k: int | None
    threshold: float | None
    budget: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("top_k", self.top_k), ("budget", self.budget)):
            if count is not None and (isinstance(count, bool) or not isinstance(count, numbers.Integral) or count < 0):
                raise ValueError(f"{name} must be a whole number of 0 or more, or None for no limit, not {count!r}.")
        if self.threshold is not None and not (isinstance(self.threshold, numbers.Real) and 0 <= self.threshold <= 1):
            raise ValueError(f"threshold is a probability, from 0 to 1, not {self.threshold!r}.")

    @property
    def wants_everything(self) -> bool:
        return self.top_k is None and not self.threshold

    @property
    def least_odds(self) -> float:
        return float(to_log_odds(self.threshold or 0)) - _ROUNDING

    def shortlist_size(self, stored: int) -> int:
        return stored if self.wants_everything else max(NEAREST_BY_TOPIC, self.top_k or 0)

    def depth(self, stored: int) -> int:
        """How many of a query's candidates the judge reads at least."""
        return stored if self.top_k is None or stored <= SMALL_STORE else self.top_k + _PATIENCE


class Engine:
    """Serves one call to a store or an index.

    Args:
        judges: with ``None``, the embeddings decide.
        judges_share: the judges' share of a result's log odds. The embeddings have the rest.
    """

    def __init__(self, model: Encoder, judges: Judges | None, limits: Limits, judges_share: float = 1) -> None:
        self.model, self.limits, self._judges_share = model, limits, judges_share
        self._verdicts = judges and Verdicts(judges)
        self.judge_decides = bool(judges) and judges_share == 1

    @cached_property
    def ranker(self) -> Ranker:
        topic_map = self.model.topic_map
        return Ranker(require_trained(self.model.folded_head()), topic_map.ranking if topic_map else {})

    @cached_property
    def checker(self) -> TextChecker | None:
        return strictest_checker(self.model, self._verdicts.judges if self._verdicts else None)

    def search(
        self, relations: Sequence[Relation], statements: Sequence[Statement], vectors: Vectors
    ) -> list[Results[Pair]]:
        """For each relation, the statements that stand in it to the last one, which is the query."""
        ranked = self.ranker.against_query(relations, statements, vectors)
        return [
            self.decide(relation, statements, candidates, depth=self.limits.depth(len(statements) - 1))
            for relation, candidates in zip(relations, ranked, strict=True)
        ]

    def promising_pairs(
        self, relation: Relation, statements: Sequence[Statement], vectors: Vectors, groups: Sequence[np.ndarray]
    ) -> Candidates:
        """The pairs that a scan decides on. Their number grows as the number of statements does."""
        in_full = self.limits.wants_everything or (self.judge_decides and len(statements) <= SMALL_STORE)
        at_least = len(statements) ** 2 if in_full else max(self.limits.top_k or 0, _LEAST_PAIRS * self.judge_decides)
        return self.ranker.promising_pairs(relation, statements, vectors, groups, at_least)

    def decide(
        self, relation: Relation, statements: Sequence[Statement], candidates: Candidates, *, depth: int | None = None
    ) -> Results[Pair]:
        """The results among the candidates. With a ``depth``, the judge may stop once it has read so many."""
        limits, checker = self.limits, self.checker
        if relation == DUPLICATE:
            is_whole = self._verdicts is not None
            candidates = candidates.select(may_say_the_same(checker, statements, candidates.pairs, is_whole=is_whole))
        if self._verdicts and not self.judge_decides:  # It only revises what the embeddings would return.
            passing = np.flatnonzero(candidates.odds >= limits.least_odds)
            candidates = candidates.select(passing[np.argsort(-candidates.scores[passing])][: limits.top_k])
        total, judges = len(candidates.pairs), None
        if self._verdicts:
            candidates, judges = self._judged(self._verdicts, relation, statements, candidates, depth)
        if relation.both_ways:
            candidates = _with_identical_texts_settled(relation, statements, candidates)

        passing = np.flatnonzero(candidates.odds >= limits.least_odds)
        is_doubted = (candidates.odds[passing] < 0) & self.judge_decides
        listed = passing[np.lexsort((-candidates.scores[passing], is_doubted))][: limits.top_k]
        rows = zip(listed, candidates.pairs[listed].tolist(), to_probability(candidates.odds[listed]), strict=True)
        checked = statements if depth is None else [statements[row] for row in np.unique(candidates.pairs[:depth])]
        return Results(
            (
                Pair(statements[first], statements[second], float(probability), judges[at] if judges else EMBEDDINGS)
                for at, (first, second), probability in rows
            ),
            more=(len(passing) if limits.threshold else total) - len(listed),
            unjudged=total - len(candidates.pairs) if depth is None else 0,
            unreadable=count_unreadable(checker, checked),
        )

    def _judged(
        self,
        verdicts: Verdicts,
        relation: Relation,
        statements: Sequence[Statement],
        candidates: Candidates,
        depth: int | None,
    ) -> tuple[Candidates, list[str]]:
        """The candidates that were read, with the judges' log odds, and who decided on each."""
        pairs = candidates.pairs[: self.limits.budget]
        # Reading on depends on the likely results, so their probabilities must be exact whatever the threshold.
        exact_from = min(self.limits.threshold or 0, _LIKELY) if self.judge_decides else 0
        probabilities: list[float] = []
        judges: list[str] = []
        with progress("Judging", len(pairs), "pairs") as bar:
            while unread := len(batch := pairs[len(judges) : self._stop(probabilities, depth)]):
                for span in spans(unread, _JUDGED_AT_ONCE):
                    texts = [(statements[one].in_context, statements[other].in_context) for one, other in batch[span]]
                    for verdict in verdicts.decide(texts, relation, exact_from):
                        probabilities.append(verdict.probability)
                        judges.append(verdict.judge)
                    bar.update(len(texts))
        read, odds = candidates.select(slice(len(judges))), to_log_odds(np.array(probabilities))
        bounded = odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        if not self.judge_decides:
            mixed = self._judges_share * bounded + (1 - self._judges_share) * read.odds
            return Candidates(read.pairs, mixed, mixed), judges
        if depth is None:  # What looks most alike is often a false alarm, so here only the judges' opinion counts.
            return Candidates(read.pairs, odds, odds), judges
        weight = verdicts.judges.setting("weight") if judges else 0
        return Candidates(read.pairs, odds, read.scores + weight * bounded), judges

    def _stop(self, probabilities: list[float], depth: int | None) -> int | None:
        """How far the judge should read, given what it has said so far."""
        if depth is None:
            return None
        likely = [place for place, probability in enumerate(probabilities) if probability >= _LIKELY]
        return max(depth, likely[-1] + 1 + _PATIENCE) if 0 < len(likely) < depth else depth


def _with_identical_texts_settled(
    relation: Relation, statements: Sequence[Statement], candidates: Candidates
) -> Candidates:
    """A text repeats itself and does not conflict with itself, whatever a model says."""
    number_of: dict[str, int] = {}
    texts = (statement.in_context if relation == DUPLICATE else statement.text for statement in statements)
    first, second = np.array([number_of.setdefault(text, len(number_of)) for text in texts], int)[candidates.pairs.T]
    certain = np.inf if relation == DUPLICATE else -np.inf
    return Candidates(candidates.pairs, *(np.where(first == second, certain, part) for part in candidates[1:]))
