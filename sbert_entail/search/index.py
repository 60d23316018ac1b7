"""``EntailmentIndex``: statements in memory, searched by entailment and contradiction."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, TypedDict, Unpack, cast, overload

import numpy as np

from sbert_entail.core.errors import DataError, ModelError, first_line
from sbert_entail.core.head import require_trained
from sbert_entail.core.inputs import (
    TextOrEmbedding,
    TextsOrEmbeddings,
    as_batch,
    embed,
    is_embedding,
    unwrapped,
)
from sbert_entail.core.predictor import Predictor
from sbert_entail.core.scoring import standardise
from sbert_entail.core.texts import clean_text
from sbert_entail.runtime.opening import open_model
from sbert_entail.search import folder as index_folder
from sbert_entail.search import identity
from sbert_entail.search.engine import Engine, Limits
from sbert_entail.search.index_search import IndexSearch, TopicCache
from sbert_entail.search.judges import JudgeChoice, Judges, is_stock, open_judges
from sbert_entail.search.relations import CONFLICT, DUPLICATE, RELATIONS, Relation
from sbert_entail.search.results import Contexts, Hit, Id, Pair, Results, Statement, checked_contexts, checked_ids
from sbert_entail.search.table import Table

# A stock cross-encoder calls most unrelated pairs contradictions, so it gets only this share of the log odds.
_STOCK_SHARE = 0.2
# Threads that save one index take turns, or each would take the other's save for a stranger's.
_saving = threading.Lock()


class _Options(TypedDict, total=False):
    threshold: float | None
    exact: bool
    cross_encoder: JudgeChoice
    by_topic: bool | None


class _Search(Protocol):
    """How a type checker sees the three searches. An array may be one query or several, which its type cannot say."""

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, query: str | Sequence[float], top_k: int | None = 10, **options: Unpack[_Options]
    ) -> Results[Hit]: ...
    @overload
    def __call__(
        self, query: Sequence[TextOrEmbedding], top_k: int | None = 10, **options: Unpack[_Options]
    ) -> list[Results[Hit]]: ...
    @overload
    def __call__(
        self, query: TextsOrEmbeddings, top_k: int | None = 10, **options: Unpack[_Options]
    ) -> Results[Hit] | list[Results[Hit]]: ...


def _search_method(method: Callable[..., object]) -> _Search:
    return cast(_Search, method)


class EntailmentIndex:
    """Statements with their embeddings, under ids. Each is encoded once.

    A query is a text or an embedding, and gives a list of hits, best first. A list or a matrix of queries gives a list
    of such lists. Every search takes:

    - ``top_k``: the most results. ``None`` is all.
    - ``threshold``: the least probability. By default there is none.
    - ``exact``: score every statement, and not a shortlist. Probabilities are exact either way.
    - ``cross_encoder``: a judge, as ``FactStore`` takes one, which reads a longer list and decides. Or a stock
      ``CrossEncoder`` or its name, whose opinion of the results is mixed with the model's.
    - ``by_topic``: shortlist and rank as a ``FactStore`` does, which finds more. The model needs a topic map. By
      default that is done only for a judge.

    Threads may share an index. A search sees the statements that were there at one moment, whatever changes meanwhile.

    Args:
        model: a trained ``EntailmentModel`` or ``OnnxEntailmentModel``, or its name. It must not be trained further
            while the index uses it. By default it is the ready-made one, on torch if that is installed.
    """

    def __init__(self, model: Predictor | str | os.PathLike[str] | None = None) -> None:
        is_name = model is None or isinstance(model, (str, os.PathLike))
        self._given_model = open_model(model, prefer_torch=True) if is_name else cast(Predictor, model)
        self._model = unwrapped(self._given_model)
        require_trained(self._model.folded_head())
        empty = np.zeros((0, self._model.embedding_width()), dtype=np.float32)
        self._table, self._topics = Table([], empty, 0), TopicCache()
        self._weight_sample = self._model.weight_sample()
        self._probe, self._tolerance = identity.probe(self._model), self._model.embedding_tolerance()
        self._own_saves: dict[Path, str] = {}
        self._last_judges: tuple[JudgeChoice, Judges | None, float] = (None, None, 1)

    @property
    def model(self) -> Predictor:
        """The model that embeds the statements and the queries."""
        return self._given_model

    def __len__(self) -> int:
        return self._table.snapshot.size

    def __contains__(self, id_: object) -> bool:
        return id_ in self._table

    def __iter__(self) -> Iterator[Statement]:
        snapshot = self._table.snapshot
        return (snapshot.statements[row] for row in snapshot.live_rows())

    def add(
        self,
        texts: str | Statement | Iterable[str | Statement],
        *,
        ids: Id | Iterable[Id] | None = None,
        embeddings: TextsOrEmbeddings | None = None,
        contexts: Contexts = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
    ) -> list[Id]:
        """Store one text or several, and return their ids. After an error, none is stored.

        Args:
            texts: strings, or statements from another index, of which only the texts are taken.
            ids: a whole number or a string for each. By default they count from 0, and none is used again.
            embeddings: what ``model.encode(texts)`` gave, if you have it. A few texts are encoded to check it.
            contexts: what each text is about, such as its headings. A judge reads it.
        """
        self._check_model()
        statements, new_ids = self._texts(texts), None if ids is None else checked_ids(ids)
        if new_ids is not None:
            _check_one_each(statements, new_ids, "id")
            self._table.check_new(new_ids)
        about = checked_contexts(contexts, len(statements))
        role = "statement" if embeddings is None else "embedding"
        batch = statements if embeddings is None else as_batch(embeddings, role)[0]
        _check_one_each(statements, batch, role)
        vectors = embed(self._model, batch, role, batch_size=batch_size, show_progress_bar=show_progress_bar)
        if embeddings is not None and statements:
            identity.check_embeddings(self._model, statements, vectors)
        return self._table.append(new_ids, statements, [context or "" for context in about], vectors)

    def remove(self, ids: Id | Iterable[Id]) -> None:
        """Remove one id or several. If one is unknown, none is removed."""
        self._table.remove(checked_ids(ids))

    @_search_method
    def contradicting(
        self,
        query: TextsOrEmbeddings,
        top_k: int | None = 10,
        *,
        threshold: float | None = None,
        exact: bool = False,
        cross_encoder: JudgeChoice = None,
        by_topic: bool | None = None,
    ) -> Results[Hit] | list[Results[Hit]]:
        """Return the statements that contradict the query, which is the premise."""
        return self._search(RELATIONS["contradicting"], query, top_k, threshold, exact, cross_encoder, by_topic)

    @_search_method
    def entailing(
        self,
        query: TextsOrEmbeddings,
        top_k: int | None = 10,
        *,
        threshold: float | None = None,
        exact: bool = False,
        cross_encoder: JudgeChoice = None,
        by_topic: bool | None = None,
    ) -> Results[Hit] | list[Results[Hit]]:
        """Return the statements from which the query follows."""
        return self._search(RELATIONS["entailing"], query, top_k, threshold, exact, cross_encoder, by_topic)

    @_search_method
    def entailed_by(
        self,
        query: TextsOrEmbeddings,
        top_k: int | None = 10,
        *,
        threshold: float | None = None,
        exact: bool = False,
        cross_encoder: JudgeChoice = None,
        by_topic: bool | None = None,
    ) -> Results[Hit] | list[Results[Hit]]:
        """Return the statements that follow from the query."""
        return self._search(RELATIONS["entailed_by"], query, top_k, threshold, exact, cross_encoder, by_topic)

    def conflicts(
        self,
        top_k: int | None = 100,
        *,
        threshold: float | None = None,
        exact: bool = False,
        cross_encoder: JudgeChoice = None,
        by_topic: bool | None = None,
    ) -> Results[Pair]:
        """Return the pairs of stored statements that contradict each other, by the lesser of the two directions."""
        return self._new_search(top_k, threshold, exact, cross_encoder, by_topic).pairs(CONFLICT)

    def duplicates(
        self,
        top_k: int | None = 100,
        *,
        threshold: float | None = None,
        exact: bool = False,
        cross_encoder: JudgeChoice = None,
        by_topic: bool | None = None,
    ) -> Results[Pair]:
        """Return the pairs of stored statements that entail each other, by the lesser of the two directions.

        Two texts that differ in something that the model cannot read, such as an emoji, are never a pair.
        """
        return self._new_search(top_k, threshold, exact, cross_encoder, by_topic).pairs(DUPLICATE)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Save the statements, the vectors and the model, whole or not at all.

        It may replace the save that this index came from or last made. Anything else there needs ``overwrite``, so of
        two processes that load, add and save, the second is refused and nothing is lost.
        """
        path = Path(folder).expanduser()
        self._check_model(always=True)
        with _saving:
            contents, own = (
                index_folder.Contents(self._table, self._probe, self._tolerance),
                self._own_saves.get(path.resolve()),
            )
            self._own_saves[path.resolve()] = index_folder.write(
                path, contents, self._model, own=own, overwrite=overwrite
            )

    @classmethod
    def load(cls, folder: str | os.PathLike[str], model: Predictor | str | None = None) -> EntailmentIndex:
        """Open a saved index, even while it is being saved again. Its vectors are mapped from the disk.

        Args:
            model: the index's model, if you have it loaded already. One that gives other vectors is refused.
        """
        path = Path(folder).expanduser()

        def opened(contents: index_folder.Contents, saved_model: Path) -> EntailmentIndex:
            try:
                index = cls(saved_model.absolute() if model is None else model)
            except (OSError, ValueError) as error:
                if model is not None:
                    raise
                raise index_folder.FORMAT.damaged(path, f"its model does not load: {first_line(error)}") from error
            if not identity.is_same_model(index._model, contents.probe, contents.tolerance):
                if model is None:
                    raise index_folder.FORMAT.damaged(path, "its model does not give its vectors")
                raise ModelError(
                    f"The index in {path} was made by another model. Load it with no model, since it holds its own, "
                    "or add its texts to a new index."
                )
            index._table, index._probe = contents.table, contents.probe
            index._tolerance = max(index._tolerance, contents.tolerance)
            index._own_saves[path.resolve()] = saved_model.parent.name
            return index

        return index_folder.read(path, opened)

    def _search(
        self,
        relation: Relation,
        query: TextsOrEmbeddings,
        top_k: int | None,
        threshold: float | None,
        exact: bool,
        cross_encoder: JudgeChoice,
        by_topic: bool | None,
    ) -> Results[Hit] | list[Results[Hit]]:
        queries, alone = as_batch(query, "query")
        if cross_encoder and any(map(is_embedding, queries)):
            raise DataError("A cross-encoder reads text. Give the query as text, or leave out cross_encoder.")
        search = self._new_search(top_k, threshold, exact, cross_encoder, by_topic)
        embeddings = standardise(embed(self._model, queries, "query"))
        hits = search.hits(relation, ["" if is_embedding(one) else str(one).strip() for one in queries], embeddings)
        return hits[0] if alone else hits

    def _new_search(
        self, top_k: int | None, threshold: float | None, exact: bool, cross_encoder: JudgeChoice, by_topic: bool | None
    ) -> IndexSearch:
        limits, (choice, judges, share) = Limits(top_k, threshold), self._last_judges
        if choice != cross_encoder:
            judges = open_judges(cross_encoder or False, self._model)
            share = _STOCK_SHARE if is_stock(cross_encoder) else 1
            self._last_judges = cross_encoder, judges, share
        self._check_model()
        engine, snapshot = Engine(self._model, judges, limits, share), self._table.snapshot
        if by_topic is None:
            by_topic = engine.judge_decides and self._topics.has_map(self._model)
        return IndexSearch(engine, snapshot, self._topics.of(self._model, snapshot) if by_topic else None, exact)

    def _check_model(self, *, always: bool = False) -> None:
        """Refuse a model that has been trained since. Unless ``always``, it encodes only if some weights differ."""
        now = self._model.weight_sample()
        if always or not np.array_equal(now, self._weight_sample):
            if not identity.is_same_model(self._model, self._probe, self._tolerance):
                raise ModelError("The model has changed since this index was made. Add the texts to a new index.")
            self._weight_sample = now

    def _texts(self, given: object) -> list[str]:
        batch, alone = as_batch([given] if isinstance(given, Statement) else given, "text")
        if alone and isinstance(batch[0], list) and len(batch[0]) != len(self._probe):
            batch = batch[0]  # A list of numbers that is no embedding, such as a spreadsheet's column of years.
        if any(map(is_embedding, batch)):
            raise DataError("An index stores texts. Give those, and pass their embeddings as embeddings=.")
        texts = (one.text if isinstance(one, Statement) else one for one in batch)
        return [clean_text(text, "text", f"Statement {row}", "statement") for row, text in enumerate(texts)]


def _check_one_each(texts: Sequence[str], others: Sequence[object] | np.ndarray, name: str) -> None:
    if len(others) != len(texts):
        raise DataError(f"There are {len(texts):,} texts and {len(others):,} {name}s. Give one {name} for each text.")
