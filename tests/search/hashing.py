"""An encoder with no torch, which is fast enough for thousands of steps: each text seeds its own random embedding."""

import zlib
from pathlib import Path

import numpy as np

from sbert_entail.core.head import HEAD_FILE, FoldedHead
from sbert_entail.core.predictor import Predictor
from sbert_entail.ready_made import ReadyMade
from sbert_entail.search import fit_topic_map


def texts(count, name="statement"):
    return [f"{name} {number}" for number in range(count)]


class HashingModel(Predictor):
    def __init__(self):
        self._head = FoldedHead.from_json((ReadyMade("embeddings").folder / HEAD_FILE).read_bytes(), "the package")
        fit_topic_map(self, texts(200), self.embed_texts(texts(200))[:, :8])

    def embedding_width(self):
        return 32

    def embed_texts(self, texts, **_):
        return np.float32([np.random.default_rng(zlib.crc32(text.encode())).standard_normal(32) for text in texts])

    def folded_head(self):
        return self._head

    def text_checker(self):
        return None

    def save(self, path):
        Path(path).mkdir()
