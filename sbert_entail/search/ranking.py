"""The middle step of a search: putting candidates in the order in which they deserve a judge's time.

    rank score = the embeddings' log odds - topic weight * (1 - topic cosine)² + word weight * word overlap

The square makes another topic cost much, and lets the relation decide among texts on the same topic. The weights belong
to the model and are stored in its topic map, as is each *floor*: the rank score below which a large scan drops a pair.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sbert_entail.core.head import FoldedHead
from sbert_entail.core.progress import progress
from sbert_entail.core.scoring import spans
from sbert_entail.search.long_texts import LONG_TEXT
from sbert_entail.search.neighbours import nearest_pairs
from sbert_entail.search.relations import Relation, relation_odds
from sbert_entail.search.results import Statement
from sbert_entail.search.vectors import Vectors
from sbert_entail.search.words import WordIndex

# For a model that has not been calibrated.
_PLAIN_TOPIC_WEIGHT, _PLAIN_WORD_WEIGHT = 10.0, 6.0

# A scan ranks each text with this many of its nearest by topic and by words, and a small one ranks every pair.
_NEAREST_BY_TOPIC, _NEAREST_BY_WORDS, _FEW_TEXTS = 16, 6, 100
# Each text then keeps this many of its best partners. More bring few conflicts, and many false alarms.
_PARTNERS = 3
_PAIRS_AT_ONCE = 1024


class Candidates(NamedTuple):
    """Pairs of texts, as arrays of one length.

    Attributes:
        pairs: ``(n, 2)``, the rows of the two texts. A query is the first of its pairs.
        odds: the embeddings' log odds that the relation holds.
        scores: the rank scores.
    """

    pairs: np.ndarray
    odds: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Candidates]) -> Candidates:
        """Each pair once, best first."""
        nothing = cls(np.zeros((0, 2), np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32))
        together = cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))
        distinct = together.select(np.unique(_codes(together.pairs), return_index=True)[1])
        return distinct.select(np.argsort(-distinct.scores, kind="stable"))

    def select(self, which: np.ndarray | slice | list[int]) -> Candidates:
        return Candidates(*(part[which] for part in self))


@dataclass(frozen=True)
class Ranker:
    """``numbers`` are the topic map's ``ranking``."""

    head: FoldedHead
    numbers: Mapping[str, float]

    def scores(self, relation: Relation, odds: np.ndarray, cosines: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
        topic_weight = self.numbers.get(f"topic_weight/{relation.name}", _PLAIN_TOPIC_WEIGHT)
        word_weight = self.numbers.get(f"word_weight/{relation.name}", _PLAIN_WORD_WEIGHT)
        return odds - topic_weight * np.square(1 - cosines) + word_weight * overlaps

    def against_query(
        self, relations: Sequence[Relation], statements: Sequence[Statement], vectors: Vectors
    ) -> list[Candidates]:
        """The last statement, which is the query, with each of the others. There is one list for each relation.

        The lists share one order, in which the most alike and the best for each relation take turns. So look-alikes,
        which the embeddings hardly tell apart, cannot crowd out the one text with the query's name or number.
        """
        last = len(statements) - 1
        pairs = np.column_stack([np.full(last, last), np.arange(last)])
        cosines, overlaps = _cosines_and_overlaps(statements, vectors)
        ranked = []
        for relation in relations:
            odds = relation_odds(self.head, relation, vectors.embeddings[last], vectors.embeddings[:last])
            ranked.append(Candidates(pairs, odds, self.scores(relation, odds, cosines, overlaps)))
        orders = [np.argsort(-merit, kind="stable") for merit in (cosines + overlaps, *(one.scores for one in ranked))]
        turns = list(dict.fromkeys(np.column_stack(orders).ravel().tolist()))
        return [candidates.select(turns) for candidates in ranked]

    def of_pairs(
        self, relation: Relation, statements: Sequence[Statement], vectors: Vectors, pairs: np.ndarray
    ) -> Candidates:
        odds, cosines = np.empty((2, len(pairs)), np.float32)
        with progress("Ranking", len(pairs), "pairs") as bar:
            for span in spans(len(pairs), _PAIRS_AT_ONCE):
                first, second = vectors[pairs[span, 0]], vectors[pairs[span, 1]]
                odds[span] = relation_odds(self.head, relation, first.embeddings, second.embeddings)
                cosines[span] = first.cosines(second)
                bar.update(len(first))
        overlaps = _word_index(statements).overlaps(map(np.ndarray.tolist, pairs))
        # The vectors blur a long text or miss its end, so they must not count against a match of words.
        is_long = np.array([len(statement.text) > LONG_TEXT for statement in statements])[pairs].any(axis=1)
        by_words = np.where(is_long, self.scores(relation, np.zeros(1), np.sqrt(overlaps), overlaps), -np.inf)
        return Candidates(pairs, odds, np.maximum(self.scores(relation, odds, cosines, overlaps), by_words))

    def promising_pairs(
        self,
        relation: Relation,
        statements: Sequence[Statement],
        vectors: Vectors,
        groups: Sequence[np.ndarray],
        at_least: int,
    ) -> Candidates:
        """The best ``at_least`` pairs, and each text's best few that reach the floor. No pair spans two ``groups``."""
        parts, is_small = [], len(statements) <= _FEW_TEXTS
        for rows in (rows for rows in groups if len(rows) > 1):
            own, own_vectors = (
                [statements[row] for row in rows],
                vectors if len(rows) == len(vectors) else vectors[rows],
            )
            pairs = _neighbouring_pairs(own, own_vectors, len(own) if is_small else _NEAREST_BY_TOPIC)
            parts.append(self.of_pairs(relation, own, own_vectors, pairs)._replace(pairs=rows[pairs]))
        ranked, partners, kept = Candidates.joined(parts), Counter[int](), []
        above_floor = int(np.sum(ranked.scores >= self.numbers.get(f"floor/{relation.name}", -math.inf)))
        for place, pair in enumerate(ranked.pairs[: max(at_least, above_floor)].tolist()):
            if place < at_least or min(partners[row] for row in pair) < _PARTNERS:
                kept.append(place)
            partners.update(pair)
        return ranked.select(kept)


def likeness(statements: Sequence[Statement], vectors: Vectors) -> np.ndarray:
    """How much each statement is about the last one, whatever it says of it: at most 1, and about 0 if unrelated."""
    return np.mean(_cosines_and_overlaps(statements, vectors), axis=0)


def _cosines_and_overlaps(statements: Sequence[Statement], vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
    """Of the last statement with each of the others."""
    overlaps = _word_index(statements).overlaps((-1, row) for row in range(len(statements) - 1))
    return vectors[-1:].cosines(vectors[:-1]), overlaps


def _neighbouring_pairs(statements: Sequence[Statement], vectors: Vectors, count: int) -> np.ndarray:
    """Each text with its nearest by topic and by words. A pair is listed once, with the lower row first."""
    index = _word_index(statements)
    matches = (index.best_matches(statement.with_heading, _NEAREST_BY_WORDS + 1) for statement in statements)
    by_words = itertools.chain.from_iterable((row, other) for row, others in enumerate(matches) for other in others)
    pairs = np.sort(np.vstack([nearest_pairs(vectors.topics, count), np.fromiter(by_words, np.int64).reshape(-1, 2)]))
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    return pairs[np.unique(_codes(pairs), return_index=True)[1]]


def _word_index(statements: Sequence[Statement]) -> WordIndex:
    return WordIndex(statement.with_heading for statement in statements)


def _codes(pairs: np.ndarray) -> np.ndarray:
    """One number for each pair, which sorts as the pair does."""
    return pairs[:, 0] << 32 | pairs[:, 1]
