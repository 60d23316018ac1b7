"""Sentences that are about different things, from unrelated to close in topic. All are labelled neutral by rule."""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy as np
from sentence_transformers import SentenceTransformer

from sbert_entail.core.labels import NEUTRAL
from sbert_entail.training.replay import Pair

_ENCODER, _REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_NEAREST = 8


def mined(groups: Sequence[Sequence[str]], most_alike: float, generator: random.Random) -> list[Pair]:
    """Each text with one of its nearest in another group, among those whose cosine is under ``most_alike``.

    Texts that are nearer than that may really agree or conflict.
    """
    texts = [text for group in groups for text in group]
    group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    encoder = SentenceTransformer(_ENCODER, revision=_REVISION, model_kwargs={"dtype": "bfloat16"})
    vectors = encoder.encode(texts, batch_size=128, normalize_embeddings=True, show_progress_bar=True)
    pairs = []
    for start in range(0, len(texts), 512):
        for row, cosines in enumerate(vectors[start : start + 512] @ vectors.T, start):
            cosines[(cosines >= most_alike) | (group_of == group_of[row])] = -1
            nearest = sorted(np.argpartition(-cosines, _NEAREST)[:_NEAREST])
            pairs.append(Pair(texts[row], texts[generator.choice(nearest)], NEUTRAL))
    return pairs


def unrelated(texts: Sequence[str], count: int, generator: random.Random) -> list[Pair]:
    return [Pair(*generator.sample(texts, 2), NEUTRAL) for _ in range(count)]
