"""Topic vectors, whose cosine says whether two texts are about the same thing, and fitting the map that gives them."""

from __future__ import annotations

import dataclasses
import logging
import os
import random
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.inputs import TextsOrEmbeddings, as_batch, as_texts, embed, unwrapped
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import standardise
from sbert_entail.core.topic_map import TopicMap, unit_length
from sbert_entail.runtime.opening import open_model
from sbert_entail.search import identity

logger = logging.getLogger(__name__)

MOST_TEXTS = 20_000

_PENALTIES = 10.0 ** np.arange(0, 5.1, 0.5)
_POOR_FIT = 0.6
_HOW_TO_FIT = (
    "Fit one with sbert_entail.search.fit_topic_map(model, texts), on a few thousand texts like the ones you will "
    "search, and save the model. `sbert-entail train` does so itself."
)


class SentenceEncoder(Protocol):
    def encode(self, texts: list[str], /, *, show_progress_bar: bool | None) -> Any: ...


def topic_vectors(model: Encoder, statements: TextsOrEmbeddings, **encode_options: Any) -> np.ndarray:
    """Return vectors of length 1, to store in any database that searches by cosine.

    Args:
        model: a model with a topic map, such as the ready-made one or one from ``sbert-entail train``.
        statements: texts, or embeddings from ``model.encode``. One alone gives one vector.
        encode_options: such as ``batch_size`` and ``show_progress_bar``.

    Returns:
        ``(n, t)``, where ``t`` is the width of the encoder that training started from: 384 for the ready-made model.
    """
    model = unwrapped(model)
    topic_map, (batch, alone) = checked_topic_map(model), as_batch(statements, "statement")
    topics = topic_map(embed(model, batch, "statement", **encode_options))
    return topics[0] if alone else topics


def checked_topic_map(model: Encoder) -> TopicMap:
    """The model's map, if it was fitted for the encoder as it now is. That costs the encoding of one text."""
    if (topic_map := model.topic_map) is None:
        raise ModelError(f"This model has no topic map. {_HOW_TO_FIT}")
    if not identity.is_same_model(model, topic_map.probe, topic_map.tolerance):
        raise ModelError(f"This model's encoder has changed since its topic map was fitted. {_HOW_TO_FIT}")
    return topic_map


def fit_topic_map(
    model: Encoder,
    texts: Iterable[str],
    base: SentenceEncoder | str | os.PathLike[str] | np.ndarray | None = None,
    *,
    show_progress_bar: bool | None = None,
) -> float:
    """Give ``model`` a new topic map, by ridge regression of another encoder's unit embeddings on its own.

    A map that the model has already is the starting point if that fits better, so a short fine-tuning needs few texts.

    Args:
        model: the model to change. ``model.save`` keeps the map.
        texts: a few thousand, like the ones that will be searched. At most 20,000 are used.
        base: the encoder to imitate, its name, or its embeddings of ``texts``. It is best the one that ``model`` was
            trained from. By default, the ready-made model's topic vectors are imitated.

    Returns:
        The mean cosine of a text's topic vector with its target, when that text is left out of the fit.
    """
    model, texts = unwrapped(model), as_texts(texts, "text")
    if isinstance(base, np.ndarray) and (base.ndim != 2 or len(base) != len(texts) or not np.isfinite(base).all()):
        raise DataError(f"base has shape {base.shape}. Give a row of finite numbers for each of {len(texts):,} texts.")
    row_of, sample = {text: row for row, text in enumerate(texts)}, sample_texts(texts)
    if len(sample) < 2:
        raise DataError("A topic map needs at least two distinct texts. Give a few thousand, if you have them.")
    if isinstance(base, np.ndarray):
        targets = base[[row_of[text] for text in sample]]
    else:
        targets = _base_embeddings(base, sample, show_progress_bar)
    targets = unit_length(np.asarray(targets, dtype=np.float32))
    embeddings = standardise(embed(model, sample, "text", show_progress_bar=show_progress_bar))
    priors = [np.zeros((embeddings.shape[1], targets.shape[1]), dtype=np.float32)]
    if (old := model.topic_map) is not None and old.weight.shape == priors[0].shape:
        priors.append(old.weight * old.step)
    _, cosine, weight = min(_ridge_fits(embeddings, targets, priors), key=lambda fit: fit[0])
    bias = targets.mean(axis=0) - embeddings.mean(axis=0) @ weight
    fitted = TopicMap.rounded(weight, bias, identity.probe(model), model.embedding_tolerance())
    # The ranking's weights still roughly hold. Its floors could hide results, so they go until they are calibrated.
    kept = {name: value for name, value in (old.ranking if old else {}).items() if not name.startswith("floor")}
    model.topic_map = dataclasses.replace(fitted, ranking=kept)
    if cosine < _POOR_FIT:
        logger.warning(
            "The topic map fits poorly, with a cosine of %.2f on %d texts. More texts will help.", cosine, len(sample)
        )
    return cosine


def sample_texts(texts: Iterable[str]) -> list[str]:
    """The distinct texts, or a seeded sample of ``MOST_TEXTS`` of them."""
    distinct = list(dict.fromkeys(texts))
    return distinct if len(distinct) <= MOST_TEXTS else random.Random(0).sample(distinct, MOST_TEXTS)


def _base_embeddings(
    base: SentenceEncoder | str | os.PathLike[str] | None, texts: list[str], show_progress_bar: bool | None
) -> np.ndarray:
    if base is None:
        return topic_vectors(open_model(), texts, show_progress_bar=show_progress_bar)
    encoder = open_model(base) if isinstance(base, (str, os.PathLike)) else base
    return encoder.encode(texts, show_progress_bar=show_progress_bar)


def _ridge_fits(
    inputs: np.ndarray, targets: np.ndarray, priors: list[np.ndarray]
) -> Iterator[tuple[float, float, np.ndarray]]:
    """For each prior and penalty: the leave-one-out error, the leave-one-out cosine, and the weight."""
    inputs = inputs - inputs.mean(axis=0)
    left, sizes, right = np.linalg.svd(inputs, full_matrices=False)
    for prior in priors:
        wanted = targets - targets.mean(axis=0) - inputs @ prior
        projected = left.T @ wanted
        for penalty in _PENALTIES.tolist():
            shrunk = sizes / (np.square(sizes) + penalty)
            leverage = np.square(left) @ (sizes * shrunk) + 1 / len(inputs)
            errors = (wanted - (left * (sizes * shrunk)) @ projected) / (1 - leverage)[:, None]
            cosine = np.vecdot(unit_length(targets - errors), targets).mean()
            yield float(np.square(errors).mean()), float(cosine), prior + (right.T * shrunk) @ projected
