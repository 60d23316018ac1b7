"""Fits a trained model's topic map against the encoder that its training started from."""

from __future__ import annotations

import logging
import random
from collections.abc import Iterable

import numpy as np

from sbert_entail.core.errors import ModelError
from sbert_entail.model.entailment_model import EntailmentModel, find_head
from sbert_entail.search.topics import fit_topic_map, topic_vectors
from sbert_entail.training.recipe import Recipe

logger = logging.getLogger(__name__)


def refit_topic_map(model: EntailmentModel, start: EntailmentModel, recipe: Recipe, texts: Iterable[str]) -> None:
    """Fit the trained model's topic map on ``texts``. If that cannot be done, it is left with none."""
    distinct = list(dict.fromkeys(texts))
    sample = random.Random(recipe.seed).sample(distinct, min(len(distinct), recipe.topic_texts))
    if not sample:
        model.topic_map = None
        return
    logger.info("Fitting the topic map on %d texts.", len(sample))
    base: np.ndarray | EntailmentModel | str | None
    try:
        if start.topic_map is not None:
            base = topic_vectors(start, sample, show_progress_bar=True)
        elif find_head(start) is None:
            base = start
        elif (base := start.model_card_data.base_model) is None:
            raise ModelError(f"{recipe.model} has none, and does not name the encoder that it was trained from.")
        fit_topic_map(model, sample, base, show_progress_bar=True)
    except (OSError, ValueError) as error:  # The trained model is worth saving all the same.
        model.topic_map = None
        logger.warning("The model gets no topic map. %s To fit one, call sbert_entail.search.fit_topic_map.", error)
