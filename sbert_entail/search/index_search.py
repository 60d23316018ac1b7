"""One search of an index in memory: it makes the shortlist, and hands it to the engine."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sbert_entail.core.errors import ModelError
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.topic_map import TopicMap
from sbert_entail.search.engine import NEAREST_BY_WORDS, Engine
from sbert_entail.search.most_probable import MostProbable
from sbert_entail.search.neighbours import largest
from sbert_entail.search.ranking import Candidates
from sbert_entail.search.relations import Relation
from sbert_entail.search.results import Hit, Pair, Results, Statement
from sbert_entail.search.table import Snapshot
from sbert_entail.search.topics import checked_topic_map
from sbert_entail.search.vectors import Vectors
from sbert_entail.search.words import WordIndex

# Under a threshold, the results beyond top_k are counted up to this many.
_MOST_COUNTED = 1000
# With a threshold and no top_k, a judge reads this many pairs for each statement.
_PAIRS_FOR_A_STATEMENT = 5
# One lock serves all caches, so that an index can be copied and pickled.
_extending = threading.Lock()


class Topics(NamedTuple):
    """The topic vectors and the words of a snapshot's rows, and perhaps of later ones that share its ``statements``."""

    map: TopicMap
    statements: list[Statement]
    vectors: np.ndarray
    words: WordIndex


class TopicCache:
    """Computes each stored row's topic vector and words once, when a search first needs them."""

    _last: Topics | None = None

    def has_map(self, model: Encoder) -> bool:
        """Whether the model has a map that is not stale."""
        try:
            self._map(model)
        except ModelError:
            return False
        return True

    def of(self, model: Encoder, snapshot: Snapshot) -> Topics:
        with _extending:
            topic_map, last = self._map(model), self._last
            if last is None or last.map is not topic_map or last.statements is not snapshot.statements:
                last = Topics(topic_map, snapshot.statements, topic_map(snapshot.vectors[:0]), WordIndex())
            if len(new := snapshot.vectors[len(last.vectors) :]):
                last.words.extend(
                    one.with_heading for one in snapshot.statements[len(last.vectors) : len(snapshot.vectors)]
                )
                last = last._replace(vectors=np.vstack([last.vectors, topic_map(new)]))
            self._last = last
        return last._replace(vectors=last.vectors[: len(snapshot.vectors)])

    def _map(self, model: Encoder) -> TopicMap:
        last = self._last
        return last.map if last is not None and last.map is model.topic_map else checked_topic_map(model)


@dataclass(frozen=True)
class IndexSearch:
    """With ``topics`` it shortlists as a store does, and without them by the embeddings' probabilities."""

    engine: Engine
    stored: Snapshot
    topics: Topics | None
    exact: bool

    def hits(self, relation: Relation, texts: list[str], embeddings: np.ndarray) -> list[Results[Hit]]:
        """For each query, given as its text and its standardised embedding. Only a judge needs the text."""
        limits, size, results = self.engine.limits, self.stored.size, []
        if self.topics is None:
            judged = limits.depth(size if self.exact else limits.shortlist_size(size))
            most_probable = self._most_probable(relation, self.stored.vectors, size, judged)
            shortlists = most_probable.rows(embeddings, self.stored.removed_rows())
        with progress("Searching", len(texts), "queries") as bar:
            for at, text in enumerate(texts):
                if self.topics:
                    found = self._by_topic(self.topics, relation, text, embeddings[[at]])
                else:
                    rows, odds = shortlists[at]
                    pairs = np.column_stack([np.full(len(rows), len(rows)), np.arange(len(rows))])
                    found = self.engine.decide(relation, self._with_query(rows, text), Candidates(pairs, odds, odds))
                if not limits.threshold:
                    found.more = size - len(found)
                results.append(
                    found.converted(lambda one: Hit(**vars(one.second), probability=one.probability, judge=one.judge))
                )
                bar.update()
        return results

    def pairs(self, relation: Relation) -> Results[Pair]:
        engine, limits, rows = self.engine, self.engine.limits, self.stored.live_rows()
        statements, all_pairs = [self.stored.statements[row] for row in rows], math.comb(len(rows), 2)
        embeddings = self.stored.vectors if len(rows) == len(self.stored.vectors) else self.stored.vectors[rows]
        vectors, parts = self.topics and Vectors(embeddings, self.topics.vectors[rows]), []
        if vectors:
            parts.append(engine.promising_pairs(relation, statements, vectors, [np.arange(len(rows))]))
        if not vectors or self.exact or limits.wants_everything or (limits.top_k is None and not engine.judge_decides):
            is_bounded = limits.top_k is None and limits.threshold and not self.exact
            judged = _PAIRS_FOR_A_STATEMENT * len(rows) if is_bounded else limits.depth(all_pairs)
            rescore = partial(self._with_topics, relation, vectors.topics) if vectors else None
            places, odds = self._most_probable(relation, embeddings, all_pairs, judged).pairs(rescore)
            pairs = np.column_stack(np.divmod(places, len(rows)))
            ranked = vectors and engine.ranker.of_pairs(relation, statements, vectors, pairs)
            parts.append(ranked or Candidates(pairs, odds, odds))
        found = engine.decide(relation, statements, Candidates.joined(parts))
        if not limits.threshold:
            found.more = all_pairs - len(found)
        return found

    def _by_topic(self, topics: Topics, relation: Relation, text: str, embedding: np.ndarray) -> Results[Pair]:
        query, rows = Vectors(embedding, topics.map(embedding)), self.stored.live_rows()
        if not self.exact:
            nearest = largest((topics.vectors @ query.topics[0])[rows], self.engine.limits.shortlist_size(len(rows)))
            rows = np.union1d(rows[nearest], rows[np.isin(rows, topics.words.best_matches(text, NEAREST_BY_WORDS))])
        vectors = Vectors.joined([Vectors(self.stored.vectors[rows], topics.vectors[rows]), query])
        return self.engine.search([relation], self._with_query(rows, text), vectors)[0]

    def _with_topics(self, relation: Relation, topics: np.ndarray, odds: np.ndarray, span: slice) -> np.ndarray:
        return self.engine.ranker.scores(relation, odds, topics[span] @ topics[span.start :].T, np.zeros(1))

    def _with_query(self, rows: np.ndarray, text: str) -> list[Statement]:
        return [*(self.stored.statements[row] for row in rows.tolist()), Statement("query", text)]

    def _most_probable(self, relation: Relation, embeddings: np.ndarray, most: int, judged: int) -> MostProbable:
        """It finds ``judged`` candidates for a judge, or else the results themselves, of ``most`` that there are."""
        engine, limits = self.engine, self.engine.limits
        listed = most if limits.top_k is None else limits.top_k + _MOST_COUNTED * bool(limits.threshold)
        count, least_odds = (judged, -math.inf) if engine.judge_decides else (listed, limits.least_odds)
        threads = engine.model.kernel_threads()
        return MostProbable(embeddings, engine.ranker.head, relation, min(most, count), least_odds, self.exact, threads)
