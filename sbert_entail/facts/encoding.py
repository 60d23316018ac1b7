"""Makes a store's vectors, records which model made them, and makes them again when that model changes."""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from sbert_entail.core.errors import ModelError
from sbert_entail.core.head import require_trained
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import spans
from sbert_entail.core.topic_map import TOPIC_FILE, TopicMap
from sbert_entail.facts.schema import replace_vector_table
from sbert_entail.facts.tables import Tables
from sbert_entail.ready_made import available
from sbert_entail.runtime.opening import open_model
from sbert_entail.search import identity
from sbert_entail.search.topics import checked_topic_map
from sbert_entail.search.vectors import Vectors, encode

logger = logging.getLogger(__name__)

# Encoding again commits after each so many texts.
TEXTS_AT_ONCE = 1024


class StoreEncoder:
    """Ties a model to a store. If another model made the store's vectors, they are made again from the texts.

    With no ``model`` it opens the store's ready-made one when that is first needed, and takes over only a store that a
    ready-made model made.

    Attributes:
        generation: counts the models that the store has had. A transaction checks it before it uses any vector.
    """

    def __init__(self, model: Encoder | str | os.PathLike[str] | None, tables: Tables) -> None:
        self._tables, self._opening, self.generation = tables, threading.Lock(), 0
        self._model: Encoder | None = None
        if model is not None:
            self._model = self._tied(open_model(model), is_default=False)

    @property
    def model(self) -> Encoder:
        with self._opening:
            if self._model is None:
                with self._tables.reading():
                    name = (self._tables.about("model") or {}).get("name")
                self._model = self._tied(open_model(name), is_default=True)
            return self._model

    def encode(self, texts: Sequence[str], batch_size: int = 32, show_progress_bar: bool | None = None) -> Vectors:
        """The vectors of clean texts. By default a progress bar appears only for long work."""
        if not np.array_equal(self.model.weight_sample(), self._weights):
            raise ModelError("The model has been trained since the store was opened. Open the store again with it.")
        return encode(self.model, self._topic_map, texts, batch_size=batch_size, show_progress_bar=show_progress_bar)

    def _tied(self, model: Encoder, *, is_default: bool) -> Encoder:
        require_trained(model.folded_head())
        tables, self._topic_map, self._weights = self._tables, checked_topic_map(model), model.weight_sample().copy()
        with tables.reading():
            recorded, self.generation, is_encoded = map(tables.about, ("model", "generation", "is_encoded"))
        if not self._matches(model, recorded):
            self._take_over(model, is_default)
        elif is_encoded:
            return model
        self._encode_the_rest(model)
        return model

    def _matches(self, model: Encoder, recorded: dict[str, Any] | None) -> bool:
        """A model is known by what it does. The head is left out, since no stored vector depends on it."""
        return (
            recorded is not None
            and recorded["topic_map"] == _fingerprint(self._topic_map)
            and identity.is_same_model(model, np.array(recorded["probe"]), recorded["tolerance"])
        )

    def _take_over(self, model: Encoder, is_default: bool) -> None:
        tables, name = self._tables, _ready_made_names().get(_fingerprint(self._topic_map))
        record = {
            "is_ready_made": name is not None,
            "name": name,
            "probe": identity.probe(model).astype(np.float64).round(4).tolist(),
            "tolerance": model.embedding_tolerance(),
            "topic_map": _fingerprint(self._topic_map),
        }
        with tables.writing():
            if not self._matches(model, recorded := tables.about("model")):  # Another process may have been first.
                if is_default and recorded and not recorded["is_ready_made"]:
                    raise ModelError(
                        f"The store in {tables.database.name} was made with a model of your choice. Name that model "
                        "again. To change to the ready-made one, open it once with the model 'ready-made'."
                    )
                replace_vector_table(tables.database, topic_width=len(self._topic_map.bias))
                tables.set_about(model=record, generation=tables.about("generation") + 1, is_encoded=False)
            self.generation = tables.about("generation")

    def _encode_the_rest(self, model: Encoder) -> None:
        """Each part is committed, so work that was interrupted goes on where it stopped."""
        tables = self._tables
        with tables.reading(self.generation):
            texts = tables.texts_without_vectors()
        if texts:
            logger.warning("The model of %s has changed. Encoding %d texts again.", tables.database.name, len(texts))
        with progress("Encoding", len(texts), "texts") as bar:
            for span in spans(len(texts), TEXTS_AT_ONCE):
                vectors = encode(model, self._topic_map, [text for _, text in texts[span]], show_progress_bar=False)
                with tables.writing(self.generation):
                    tables.add_vectors([digest for digest, _ in texts[span]], vectors)
                bar.update(len(vectors))
        with tables.writing(self.generation):
            tables.set_about(is_encoded=True)


def _fingerprint(topic_map: TopicMap) -> str:
    return hashlib.sha256(topic_map.weight.astype(np.int8).tobytes()).hexdigest()


@functools.cache
def _ready_made_names() -> dict[str, str]:
    """Each ready-made model's name, by the fingerprint of its topic map."""
    return {
        _fingerprint(TopicMap.from_bytes((model.folder / TOPIC_FILE).read_bytes(), str(model))): model.name
        for model in available("embeddings")
    }
