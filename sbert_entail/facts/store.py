"""``FactStore``: where an application keeps its facts, and asks which of them a new one conflicts with."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Protocol, Self, cast, overload

from sbert_entail.core.errors import DataError
from sbert_entail.core.inputs import as_batch, as_texts
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder
from sbert_entail.facts import changes, jsonl, schema
from sbert_entail.facts.encoding import StoreEncoder
from sbert_entail.facts.entries import Entry, Ids, checked_entries, checked_namespace
from sbert_entail.facts.filters import Filter, Where, text_digest
from sbert_entail.facts.locations import open_database
from sbert_entail.facts.remembering import remember
from sbert_entail.facts.results import Fact, FactHit, Recalled, Review
from sbert_entail.facts.searching import Shortlist, scan
from sbert_entail.facts.tables import Tables
from sbert_entail.memory.results import Outcome
from sbert_entail.search.engine import Engine, Limits
from sbert_entail.search.judges import JudgeChoice, Judges, open_judges
from sbert_entail.search.relations import CONFLICT, DUPLICATE, RELATIONS, Relation
from sbert_entail.search.results import Contexts, Id, Pair, Results, checked_ids

logger = logging.getLogger(__name__)


class _Search(Protocol):
    """How a type checker sees the three searches: one query gives one list, and several give several."""

    @overload
    def __call__(
        self, query: str, top_k: int | None = 10, where: Where | None = None, threshold: float | None = 0.5
    ) -> Results[FactHit]: ...
    @overload
    def __call__(
        self, query: list[str], top_k: int | None = 10, where: Where | None = None, threshold: float | None = 0.5
    ) -> list[Results[FactHit]]: ...


def _search_method(method: Callable[..., object]) -> _Search:
    return cast(_Search, method)


class FactStore:
    """Facts with ids and metadata, in which conflicts and duplicates can be found.

    Topic vectors and words choose a shortlist, the five scores rank it, and the judges decide on the best. Every change
    is committed before its method returns. Threads may share a store, and processes may open the same one.

    The searches and scans share these arguments:

    - ``top_k``: the most results. ``None`` is all that are found.
    - ``where``: ``{key: value}`` keeps the facts whose metadata has that value, and ``{key: [values]}`` any of them.
    - ``threshold``: the least probability. With ``None`` the best are returned however unlikely they are.

    Args:
        location: a SQLite file, which is created if need be; a PostgreSQL address; or ``None`` for memory.
        model: a model with a topic map, or its name or folder. If another model made the store's vectors, the texts
            are encoded again. By default it is the ready-made model that made them, loaded when it is first needed.
        judge: ``True`` for the small ready-made judge, and the large one where that is not sure, or for the
            multilingual judge if the model is multilingual; anything that ``Judge`` takes; or ``False`` to let the
            vectors decide, which is faster and much rougher.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        model: Encoder | str | os.PathLike[str] | None = None,
        judge: JudgeChoice = True,
    ) -> None:
        # The usual judges depend on the model, which may not be open yet.
        self._judge = judge is True or open_judges(judge or False) or False
        self._database, self._is_whole = open_database(location), True
        try:
            schema.prepare(self._database)
            self._tables = Tables(self._database, "")
            self._encoder = StoreEncoder(model, self._tables)
        except BaseException:
            self.close()
            raise

    @property
    def name(self) -> str:
        """The file or the database, with no password."""
        return self._database.name

    @property
    def model(self) -> Encoder:
        """The embeddings that the store uses."""
        return self._encoder.model

    def close(self) -> None:
        """Close the connection, as a ``with`` block does when it ends. Closing a namespace leaves its store open."""
        if self._is_whole:
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of current facts. Retired ones do not count."""
        with self._tables.reading():
            return self._tables.count()

    def __iter__(self) -> Iterator[Fact]:
        return iter(self.facts())

    def __contains__(self, id_: Id) -> bool:
        """Whether ``get`` finds the id."""
        return self.get(id_) is not None

    def namespace(self, name: str) -> FactStore:
        """Return a store that sees and changes only its own facts and ids. This store is the namespace ``""``."""
        self._require_whole("open another namespace")
        view = copy.copy(self)
        view._tables, view._is_whole = Tables(self._database, checked_namespace(name)), False
        return view

    def namespaces(self) -> list[str]:
        """Return the names of the namespaces that hold facts."""
        self._require_whole("list the others")
        with self._tables.reading():
            return self._tables.namespaces_with_facts()

    def add(
        self,
        texts: str | Iterable[str],
        ids: Ids | None = None,
        metadata: Mapping[str, object] | Iterable[Mapping[str, object] | None] | None = None,
        replaces: Ids | Iterable[Ids | None] | None = None,
        *,
        contexts: Contexts = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
    ) -> list[Id]:
        """Store one text or several, and return their ids. After an error, nothing has changed.

        Args:
            ids: a whole number or a string for each text. One that exists is updated. By default they count from 0.
            metadata: a dict that JSON can hold, for all the texts, or a list with one for each. Without it, an update
                keeps the fact's own, and a new fact gets what the facts that it replaces have in common.
            replaces: the id or ids that the text retires, or for several texts a list with an item for each. A retired
                fact leaves every search, and ``get`` still returns it.
            contexts: what each text is about, such as its headings. The judges read it. It is inherited as metadata is.
        """
        batch = jsonl.Batch(checked_entries(texts, ids, metadata, replaces, contexts))
        return self._write({self._tables.namespace: batch}, True, batch_size, show_progress_bar)

    def remember(self, text: str, metadata: Mapping[str, object] | None = None) -> Outcome[Fact]:
        """Store a text unless it is known, and retire the facts that it surely outdates or refines, all in one step."""
        if (judges := self._judges) is None:
            raise ValueError("remember retires facts, so it needs a judge. Open the store with one, or use add.")
        (entry,) = checked_entries(_one_text(text, "remember"), None, [metadata], None, None)
        return remember(self._tables, self._encoder, judges, entry)

    def get(self, id: Id) -> Fact | None:
        """Return the fact with this id, current or retired, or ``None`` if there is none."""
        with self._tables.reading():
            return self._tables.by_id(checked_ids([id])).get(id)

    def facts(self, where: Where | None = None, *, retired: bool = False) -> list[Fact]:
        """Return the current facts, oldest first. ``retired`` includes those that were replaced."""
        wanted = self._filter(where)
        with self._tables.reading():
            self._tables.check_keys(wanted.wanted, "where")
            return self._tables.facts(wanted, retired=retired)

    def history(self, id: Id) -> list[Fact]:
        """Return the fact with those that led to it and those that replaced it. Each follows what it replaced."""
        with self._tables.reading():
            return changes.lineage(self._tables, *checked_ids([id]))

    def restore(self, id: Id) -> Fact:
        """Make a retired fact current again, and return it. The fact that replaced it stays."""
        while True:  # The text is encoded while others may write, so it is read again before it is restored.
            with self._tables.reading():
                (fact,) = self._tables.existing(checked_ids([id]), "restored")
            vectors = self._encoder.encode([fact.text])
            with self._tables.writing(self._encoder.generation):
                if self._tables.by_id([fact.id]).get(fact.id) == fact:
                    (restored,) = changes.write(self._tables, [Entry(fact.text, fact.id)])
                    self._tables.add_vectors([text_digest(self._tables.namespace, restored)], vectors)
                    return restored

    def remove(self, ids: Ids, *, history: bool = False) -> None:
        """Delete one fact or several, and with ``history`` all that they replaced. If an id is unknown, none is."""
        checked = checked_ids(ids)
        with self._tables.writing():
            changes.remove(self._tables, checked, with_history=history)

    def clear(self) -> None:
        """Delete every fact of this namespace, retired ones too."""
        with self._tables.writing():
            self._tables.delete(self._tables.facts(retired=True))

    def search(self, query: str, top_k: int | None = 10, where: Where | None = None) -> Results[Recalled]:
        """Return the facts that are most about the query, whatever they say of it. No judge is asked."""
        (shortlist,) = self._shortlists([_one_text(query, "search")], Limits(top_k, None), where)
        return shortlist.recalled()

    def review(
        self, text: str, where: Where | None = None, *, top_k: int | None = 10, threshold: float | None = 0.8
    ) -> Review:
        """Return the stored facts that ``text`` conflicts with, and those that it repeats. It stores nothing.

        The default ``threshold`` is high, since most new texts conflict with nothing and many meet a look-alike.
        """
        (shortlist,) = self._shortlists([_one_text(text, "review")], Limits(top_k, threshold), where)
        return Review(*shortlist.hits([CONFLICT, DUPLICATE]))

    @_search_method
    def contradicting(
        self, query: str | list[str], top_k: int | None = 10, where: Where | None = None, threshold: float | None = 0.5
    ) -> object:
        """Return the facts that contradict the query, which is the premise. Several queries give several lists."""
        return self._hits(RELATIONS["contradicting"], query, Limits(top_k, threshold), where)

    @_search_method
    def entailing(
        self, query: str | list[str], top_k: int | None = 10, where: Where | None = None, threshold: float | None = 0.5
    ) -> object:
        """Return the facts from which the query follows. Several queries give several lists."""
        return self._hits(RELATIONS["entailing"], query, Limits(top_k, threshold), where)

    @_search_method
    def entailed_by(
        self, query: str | list[str], top_k: int | None = 10, where: Where | None = None, threshold: float | None = 0.5
    ) -> object:
        """Return the facts that follow from the query. Several queries give several lists."""
        return self._hits(RELATIONS["entailed_by"], query, Limits(top_k, threshold), where)

    def conflicts(
        self,
        top_k: int | None = 100,
        where: Where | None = None,
        within: str | None = None,
        threshold: float | None = 0.5,
        *,
        budget: int | None = None,
        involving: Ids | None = None,
    ) -> Results[Pair]:
        """Return the pairs of facts that contradict each other, with the lesser of the two directions' probabilities.

        Args:
            within: a key of the metadata. Only facts with the same value for it are paired.
            budget: the most pairs that the judges read, the most promising first. If it stops the scan, the result is
                not ``complete``. By default they read every candidate, which is a few for each fact.
            involving: ids. Only the pairs that have one of them are judged.
        """
        return self._scan(CONFLICT, Limits(top_k, threshold, budget), where, within, involving)

    def duplicates(
        self,
        top_k: int | None = 100,
        where: Where | None = None,
        within: str | None = None,
        threshold: float | None = 0.5,
        *,
        budget: int | None = None,
        involving: Ids | None = None,
    ) -> Results[Pair]:
        """Return the pairs of facts that entail each other. It takes the arguments of ``conflicts``."""
        return self._scan(DUPLICATE, Limits(top_k, threshold, budget), where, within, involving)

    def export_jsonl(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, all_namespaces: bool = False
    ) -> None:
        """Write this namespace's facts, retired ones too, as JSON Lines. The file is no more readable than the store.

        Args:
            overwrite: allows replacing a file, but never the store's own.
            all_namespaces: writes every namespace, as a backup needs.
        """
        if all_namespaces:
            self._require_whole("export the others")
        elif self._is_whole and (others := len(set(self.namespaces()) - {""})):
            logger.warning("%d other namespaces are left out. To include them, export all namespaces.", others)
        jsonl.export(self._tables, Path(path).expanduser(), overwrite=overwrite, all_namespaces=all_namespaces)

    def import_jsonl(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> list[Id]:
        """Add the facts of a file like ``export_jsonl``'s, mem0's or the MCP memory server's, all or none.

        It returns their ids. One whose id belongs to a different fact is refused, unless ``overwrite`` is set.
        """
        batches = jsonl.read_batches(Path(path).expanduser(), self._tables.namespace)
        if batches.keys() - {self._tables.namespace}:
            self._require_whole(f"import {path}, which holds facts of others")
        return self._write(batches, overwrite)

    @property
    def _judges(self) -> Judges | None:
        return open_judges(self._judge, self.model)

    def _write(
        self,
        batches: Mapping[str, jsonl.Batch],
        overwrite: bool,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
    ) -> list[Id]:
        current = (entry.text for batch in batches.values() for entry in batch.entries if entry.replaced_by is None)
        row_of, ids = {text: row for row, text in enumerate(dict.fromkeys(current))}, []
        vectors = self._encoder.encode(list(row_of), batch_size, show_progress_bar)  # Other writers need not wait.
        with self._tables.writing(self._encoder.generation):
            for namespace, batch in batches.items():
                tables = Tables(self._database, namespace)
                tables.raise_next_id(batch.next_id)
                facts = changes.write(tables, batch.entries, overwrite=overwrite)
                rows = {text_digest(namespace, fact): row_of[fact.text] for fact in facts if fact.replaced_by is None}
                tables.add_vectors(list(rows), vectors[list(rows.values())])
                ids += [fact.id for fact in facts]
        return ids

    def _hits(self, relation: Relation, query: object, limits: Limits, where: Where | None) -> object:
        queries, alone = as_batch(query, "query")
        found = [shortlist.hits([relation])[0] for shortlist in self._shortlists(queries, limits, where)]
        return found[0] if alone else found

    def _shortlists(self, queries: object, limits: Limits, where: Where | None) -> Iterator[Shortlist]:
        texts, wanted = as_texts(queries, "query"), self._filter(where)
        vectors, engine = self._encoder.encode(texts), Engine(self._encoder.model, self._judges, limits)
        with progress("Searching", len(texts), "queries", None if len(texts) > 1 else False) as bar:
            for row, text in enumerate(texts):
                with self._tables.reading(self._encoder.generation):
                    shortlist = Shortlist(self._tables, engine, text, vectors[[row]], wanted)
                yield shortlist
                bar.update()

    def _scan(
        self, relation: Relation, limits: Limits, where: Where | None, within: str | None, involving: Ids | None
    ) -> Results[Pair]:
        if within is not None and not isinstance(within, str):
            raise DataError(f"within is a {type(within).__name__}. Give one key of the metadata, such as 'user'.")
        wanted, involved = self._filter(where), None if involving is None else checked_ids(involving)
        engine = Engine(self._encoder.model, self._judges, limits)
        return scan(self._tables, self._encoder.generation, engine, relation, wanted, within, involved)

    def _filter(self, where: Where | None) -> Filter:
        return Filter.checked(self._tables.namespace, where)

    def _require_whole(self, action: str) -> None:
        if not self._is_whole:
            raise ValueError(f"The namespace {self._tables.namespace!r} cannot {action}. Ask the store itself.")


def _one_text(text: object, method: str) -> str:
    if not isinstance(text, str):
        raise DataError(f"{method} takes one text, not a {type(text).__name__}. Call it for each text.")
    return text
