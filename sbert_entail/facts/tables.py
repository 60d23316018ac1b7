"""One namespace's rows in a store's tables. Both databases share these statements, and users' values are parameters.

A fact's copies, which have its namespace, context and text, share one row of vectors. Only current facts have one.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.scoring import spans
from sbert_entail.facts.database import Database
from sbert_entail.facts.filters import Filter, key_tag, tags, text_digest, word_digest
from sbert_entail.facts.results import Fact
from sbert_entail.facts.sqlite import byte_rows
from sbert_entail.search.engine import NEAREST_BY_WORDS
from sbert_entail.search.results import Id
from sbert_entail.search.vectors import Vectors
from sbert_entail.search.words import MOST_TEXTS_WITH_A_RARE_WORD, best_matches, words

_FACTS = "SELECT f.id, f.text, f.context, f.metadata, f.replaced_by FROM entail_facts f WHERE"
_WITH_ID = "FROM entail_facts WHERE namespace = ? AND id = ?"
_NEXT_ID = "next_id"
_ROWS_AT_ONCE = 4096


class Tables:
    """Every method but ``reading`` and ``writing`` runs inside one of those two transactions."""

    def __init__(self, database: Database, namespace: str) -> None:
        self.database, self.namespace, self._execute = database, namespace, database.execute
        self._next_id = f"{_NEXT_ID}/{namespace}" if namespace else _NEXT_ID

    def reading(self, generation: int | None = None) -> contextlib.AbstractContextManager[None]:
        """A transaction that sees one state of the store. One that uses vectors gives their ``generation``."""
        return self._transaction(self.database.begin_reading, generation)

    def writing(self, generation: int | None = None) -> contextlib.AbstractContextManager[None]:
        """A transaction during which nobody else writes."""
        return self._transaction(self.database.begin_writing, generation)

    def about(self, name: str) -> Any:
        rows = self._execute("SELECT value FROM entail_about WHERE name = ?", name)
        with self._decoding(f"its {name}"):
            return json.loads(rows[0][0]) if rows else None

    def set_about(self, **values: object) -> None:
        self.database.execute_many(
            "INSERT INTO entail_about VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            [(name, json.dumps(value)) for name, value in values.items()],
        )

    def next_id(self) -> int:
        """One more than the highest whole number that was ever an id here."""
        return self.about(self._next_id) or 0

    def raise_next_id(self, least: int) -> None:
        self.set_about(**{self._next_id: max(least, self.next_id())})

    def all_namespaces(self) -> list[str]:
        """Those that have ever been written to."""
        rows = self._execute("SELECT name FROM entail_about WHERE name LIKE ?", f"{_NEXT_ID}%")
        return sorted(name[len(_NEXT_ID) + 1 :] for (name,) in rows)

    def namespaces_with_facts(self) -> list[str]:
        return sorted(name for (name,) in self._execute("SELECT DISTINCT namespace FROM entail_facts"))

    def count(self) -> int:
        return self._execute(
            f"SELECT count(*) FROM entail_facts f WHERE {Filter(self.namespace).sql()}", self.namespace
        )[0][0]

    def facts(self, where: Filter | None = None, *, retired: bool = False) -> list[Fact]:
        """The facts that pass the filter, in the order in which they were first added."""
        where = where or Filter(self.namespace)
        return self._facts(where.sql(retired=retired), *where.parameters)

    def by_id(self, ids: Sequence[Id]) -> dict[Id, Fact]:
        return {
            fact.id: fact for fact in self._facts("f.namespace = ? AND f.id = ANY(?)", self.namespace, _encoded(ids))
        }

    def existing(self, ids: Sequence[Id], action: str) -> list[Fact]:
        facts = self.by_id(ids)
        if unknown := [id_ for id_ in ids if id_ not in facts]:
            raise DataError(f"The store has no id {unknown[0]!r}, so nothing was {action}. Check the id.")
        return list(facts.values())

    def replaced_by(self, ids: Sequence[Id]) -> list[Fact]:
        """The facts that any of these retired."""
        return self._facts("f.namespace = ? AND f.replaced_by = ANY(?)", self.namespace, _encoded(ids))

    def check_keys(self, keys: Iterable[str], argument: str) -> None:
        """A mistyped key would pass nothing, which looks like a clean result."""
        for key in keys:
            is_used = self._execute("SELECT 1 FROM entail_tags WHERE tag = ? LIMIT 1", key_tag(self.namespace, key))
            if not is_used and (facts := self.facts()):
                used = sorted({name for fact in facts for name in fact.metadata})
                in_use = ", ".join(map(repr, used[:20])) + f" and {len(used) - 20} more" * (len(used) > 20)
                remedy = f"The keys in use are {in_use}." if used else f"None has any, so leave out {argument}."
                raise DataError(f"No fact has the key {key!r} in its metadata. {remedy}")

    def put(self, facts: Sequence[Fact]) -> None:
        """Add these facts, or overwrite those with their ids. The caller adds their vectors."""
        old = list(self.by_id([fact.id for fact in facts]).values())
        self._unindex(old)
        self.database.execute_many(
            "INSERT INTO entail_facts (namespace, id, text, context, digest, metadata, replaced_by) "
            "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (namespace, id) DO UPDATE SET text = excluded.text, "
            "context = excluded.context, digest = excluded.digest, metadata = excluded.metadata, "
            "replaced_by = excluded.replaced_by",
            map(self._row, facts),
        )
        self.index(facts)
        self._drop_unused_vectors(old)

    def delete(self, facts: Sequence[Fact]) -> None:
        self._unindex(facts)
        self.database.execute_many(f"DELETE {_WITH_ID}", map(self._key, facts))
        self._drop_unused_vectors(facts)
        self.database.erase_deleted_words()

    def index(self, facts: Sequence[Fact]) -> None:
        """Make stored facts findable by their metadata and their words."""
        self.database.execute_many(f"INSERT INTO entail_tags SELECT ?, position {_WITH_ID}", self._tags(facts))
        self.database.execute_many(
            f"INSERT INTO entail_words (words, rowid) SELECT {self.database.words_parameter}, position {_WITH_ID}",
            ((" ".join(self._words(fact.with_heading)), *self._key(fact)) for fact in facts),
        )

    def add_vectors(self, digests: Sequence[str], vectors: Vectors) -> None:
        """A text that has vectors already keeps them, and one that no current fact has gets none."""
        self.database.execute_many(
            "INSERT INTO entail_vectors (digest, namespace, topic, embedding) SELECT digest, namespace, ?, ? "
            "FROM entail_facts WHERE digest = ? AND replaced_by IS NULL LIMIT 1 ON CONFLICT DO NOTHING",
            (
                (self.database.topic_parameter(topic), embedding.tobytes(), digest)
                for digest, topic, embedding in zip(digests, vectors.topics, vectors.embeddings, strict=True)
            ),
        )

    def vectors(self, facts: Sequence[Fact]) -> Vectors:
        parts, digests = [], [text_digest(self.namespace, fact) for fact in facts]
        select = f"SELECT digest, embedding, {self.database.topic_as_bytes} FROM entail_vectors WHERE digest = ANY(?)"
        for span in spans(len(digests), _ROWS_AT_ONCE):
            found = {digest: blobs for digest, *blobs in self._execute(select, digests[span])}
            with self._decoding("a fact's vectors"):
                embeddings, topics = zip(*(found[digest] for digest in digests[span]), strict=True)
                parts.append(Vectors(byte_rows(embeddings), self.database.topics_from_bytes(topics)))
        return Vectors.joined(parts)

    def shortlist(self, text: str, topic: np.ndarray, where: Filter, count: int) -> list[Fact]:
        """The current facts that are nearest by topic or that share the text's rare words, oldest first."""
        with self._decoding("a topic vector"):
            digests = self.database.nearest(topic, where, count, self.about("generation"))
        if len(digests) == count:  # Otherwise they are all here already.
            select = (
                "SELECT DISTINCT f.digest FROM entail_words CROSS JOIN entail_facts f WHERE f.position = "
                f"entail_words.rowid AND {self.database.has_word} AND {where.sql(fact_is_known=True)} LIMIT ?"
            )
            limit = MOST_TEXTS_WITH_A_RARE_WORD + 1
            found = (self._execute(select, word, *where.parameters, limit) for word in self._words(text))
            digests += [digest for (digest,) in best_matches(found, NEAREST_BY_WORDS)]
        return self._facts(f"f.digest = ANY(?) AND {where.sql(fact_is_known=True)}", digests, *where.parameters)

    def texts_without_vectors(self) -> list[tuple[str, str]]:
        """The digest and the text of each, in every namespace."""
        return self._execute(
            "SELECT digest, min(text) FROM entail_facts f WHERE replaced_by IS NULL "
            "AND NOT EXISTS (SELECT 1 FROM entail_vectors v WHERE v.digest = f.digest) GROUP BY digest"
        )

    @contextlib.contextmanager
    def _transaction(self, begin: Sequence[str], generation: int | None) -> Iterator[None]:
        with self.database.transaction(begin):
            if generation is not None and generation != self.about("generation"):
                raise ModelError(
                    f"The store in {self.database.name} has moved to another model since it was opened here. Open it "
                    "again with that model, or with the release of sbert_entail that its other users have."
                )
            yield

    @contextlib.contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError) as error:
            raise self.database.damaged(f"{what} cannot be read") from error

    def _facts(self, condition: str, *parameters: object) -> list[Fact]:
        rows = self._execute(f"{_FACTS} {condition} ORDER BY f.position", *parameters)
        with self._decoding("a fact's id, text or metadata"):
            return [
                Fact(
                    json.loads(id_),
                    text,
                    context=context,
                    metadata={**json.loads(metadata)},
                    replaced_by=json.loads(successor or "null"),
                )
                for id_, text, context, metadata, successor in rows
            ]

    def _row(self, fact: Fact) -> tuple[str | None, ...]:
        successor = None if fact.replaced_by is None else json.dumps(fact.replaced_by)
        digest = text_digest(self.namespace, fact)
        return *self._key(fact), fact.text, fact.context, digest, json.dumps(fact.metadata), successor

    def _key(self, fact: Fact) -> tuple[str, str]:
        return self.namespace, json.dumps(fact.id)

    def _tags(self, facts: Sequence[Fact]) -> Iterator[tuple[str, ...]]:
        return ((tag, *self._key(fact)) for fact in facts for tag in tags(self.namespace, fact.metadata))

    def _words(self, text: str) -> list[str]:
        return [word_digest(self.namespace, word) for word in sorted(words(text))]

    def _unindex(self, facts: Sequence[Fact]) -> None:
        position = f"(SELECT position {_WITH_ID})"
        self.database.execute_many(
            f"DELETE FROM entail_tags WHERE tag = ? AND position = {position}", self._tags(facts)
        )
        self.database.execute_many(f"DELETE FROM entail_words WHERE rowid = {position}", map(self._key, facts))

    def _drop_unused_vectors(self, facts: Sequence[Fact]) -> None:
        self._execute(
            "DELETE FROM entail_vectors WHERE digest = ANY(?) AND NOT EXISTS "
            "(SELECT 1 FROM entail_facts f WHERE f.digest = entail_vectors.digest AND f.replaced_by IS NULL)",
            [text_digest(self.namespace, fact) for fact in facts],
        )


def _encoded(ids: Sequence[Id]) -> list[str]:
    return [json.dumps(id_) for id_ in ids]
