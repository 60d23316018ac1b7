"""Prediction from embeddings, which every kind of model shares."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sbert_entail.core.errors import DataError
from sbert_entail.core.head import require_trained
from sbert_entail.core.inputs import Pairs, TextsOrEmbeddings, as_batch, embed, embed_pairs, encode_texts, is_one_pair
from sbert_entail.core.labels import LABELS
from sbert_entail.core.matrix import Block, free_memory, score_blocks
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import CACHED_VALUES, DEFAULT_SCALE, SCORE_NAMES, check_width, pair_scores, spans
from sbert_entail.core.tokens import Unread, differ_unread, without_entailment


class Predictor(Encoder):
    """Gives an ``Encoder`` its methods for pairs and matrices.

    Each pair is ``(premise, hypothesis)``, and either may be a text or an embedding from ``encode``. A single pair of
    texts gives a single result. Each distinct text is encoded once, ``batch_size`` at a time. By default a progress
    bar appears only for long work.
    """

    # Each kind of model has its own, with its own options.
    encode: Callable[..., Any]

    def predict(self, pairs: Pairs, *, batch_size: int = 32, show_progress_bar: bool | None = None) -> np.ndarray:
        """Return the name of the most probable label for each (premise, hypothesis) pair, ``(n,)``."""
        probabilities = self.predict_proba(pairs, batch_size=batch_size, show_progress_bar=show_progress_bar)
        return np.array(LABELS, dtype=object)[probabilities.argmax(axis=-1)]

    def predict_proba(self, pairs: Pairs, *, batch_size: int = 32, show_progress_bar: bool | None = None) -> np.ndarray:
        """Return the probabilities of entailment, neutral and contradiction for each pair, ``(n, 3)``.

        Two texts that differ in what the model cuts off or cannot read are never entailed.
        """
        head, alone = require_trained(self.folded_head()), is_one_pair(pairs)
        scores, unknowable = self._scores([pairs] if alone else pairs, batch_size, show_progress_bar)
        probabilities = np.ascontiguousarray(head.probabilities(scores))
        probabilities[unknowable] = without_entailment(probabilities[unknowable])
        return probabilities[0] if alone else probabilities

    def scores(self, pairs: Pairs, *, batch_size: int = 32, show_progress_bar: bool | None = None) -> np.ndarray:
        """Return the raw entailment, neutral, contradiction, sim_mul and sim_diff scores, ``(n, 5)``.

        They need no head, so a plain encoder gives them too.
        """
        alone = is_one_pair(pairs)
        scores, _ = self._scores([pairs] if alone else pairs, batch_size, show_progress_bar)
        return scores[0] if alone else scores

    def proba_matrix(
        self,
        premises: TextsOrEmbeddings,
        hypotheses: TextsOrEmbeddings,
        *,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
    ) -> np.ndarray:
        """Return ``predict_proba`` of each of ``n`` premises with each of ``m`` hypotheses, ``(n, m, 3)``.

        Either side is a list of texts, or embeddings from ``encode``. A side that is one text or one embedding has no
        axis in the result. Little memory is needed beyond the result.
        """
        head = require_trained(self.folded_head())
        return self._matrix(premises, hypotheses, head.probabilities, len(LABELS), batch_size, show_progress_bar)

    def score_matrix(
        self,
        premises: TextsOrEmbeddings,
        hypotheses: TextsOrEmbeddings,
        *,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
    ) -> np.ndarray:
        """Return ``scores`` of each premise with each hypothesis, ``(n, m, 5)``. See ``proba_matrix``."""
        return self._matrix(premises, hypotheses, np.asarray, len(SCORE_NAMES), batch_size, show_progress_bar)

    def _scores(self, pairs: Any, batch_size: int, show_progress_bar: bool | None) -> tuple[np.ndarray, list[int]]:
        """The pairs' scores, and the numbers of those pairs whose texts differ in what is unread."""
        scale, texts, unread = self._scale(), list[str](), dict[str, Unread]()

        def encode(distinct: list[str]) -> np.ndarray:
            texts.extend(distinct)
            return encode_texts(self, distinct, unread, batch_size=batch_size, show_progress_bar=show_progress_bar)

        check_width(width := self.embedding_width())
        embeddings, rows = embed_pairs(pairs, width, encode)
        scores = np.empty((len(rows), len(SCORE_NAMES)), dtype=np.float32)
        for span in spans(len(rows), CACHED_VALUES // width):
            scores[span] = pair_scores(embeddings[rows[span, 0]], embeddings[rows[span, 1]], scale)
        of_texts = np.flatnonzero((rows >= 0).all(axis=1)).tolist() if unread else []
        return scores, [pair for pair in of_texts if differ_unread(texts[rows[pair, 0]], texts[rows[pair, 1]], unread)]

    def _matrix(
        self,
        premises: TextsOrEmbeddings,
        hypotheses: TextsOrEmbeddings,
        from_scores: Callable[[np.ndarray], np.ndarray],
        depth: int,
        batch_size: int,
        show_progress_bar: bool | None,
    ) -> np.ndarray:
        premise_batch, one_premise = as_batch(premises, "premise")
        hypothesis_batch, one_hypothesis = as_batch(hypotheses, "hypothesis")
        check_width(self.embedding_width())
        height, width = len(premise_batch), len(hypothesis_batch)
        needed, free = 4 * height * width * depth, free_memory()
        if needed > free:
            raise DataError(
                f"{height:,} premises by {width:,} hypotheses need {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of "
                "memory is free. Pass the premises in parts, or use EntailmentIndex, which keeps only the best pairs."
            )
        embedded = functools.partial(embed, self, batch_size=batch_size, show_progress_bar=show_progress_bar)
        blocks = self._score_blocks(embedded(premise_batch, "premise"), embedded(hypothesis_batch, "hypothesis"))
        matrix = np.empty((height, width, depth), dtype=np.float32)
        with progress("Scoring", height * width, "pairs", show_progress_bar) as bar:
            for rows, columns, scores in blocks:
                matrix[rows, columns] = from_scores(scores)
                bar.update(scores[..., 0].size)
        return matrix[0 if one_premise else slice(None), 0 if one_hypothesis else slice(None)]

    def _score_blocks(self, premises: np.ndarray, hypotheses: np.ndarray) -> Iterator[Block]:
        return score_blocks(premises, hypotheses, self._scale(), self.kernel_threads())

    def _scale(self) -> float:
        head = self.folded_head()
        return DEFAULT_SCALE if head is None else head.scale
