"""How facts are added, replace each other and are removed. Each function runs inside the caller's transaction."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from sbert_entail.core.errors import DataError
from sbert_entail.facts.entries import Entry
from sbert_entail.facts.filters import value_as_text
from sbert_entail.facts.results import Fact, Metadata
from sbert_entail.facts.tables import Tables
from sbert_entail.search.results import Id


def write(tables: Tables, entries: Sequence[Entry], *, overwrite: bool = True) -> list[Fact]:
    """Add or update the facts, and retire those that they replace. The caller adds their vectors."""
    named = [id_ for entry in entries for id_ in (entry.id, entry.replaced_by) if isinstance(id_, int)]
    new_ids = itertools.count(max([tables.next_id(), *(id_ + 1 for id_ in named)]))
    ids = [next(new_ids) if entry.id is None else entry.id for entry in entries]
    tables.raise_next_id(next(new_ids))

    stored, written = tables.by_id(ids), {}
    replaced = {fact.id: fact for fact in tables.existing([old for one in entries for old in one.replaces], "stored")}
    for id_, entry in zip(ids, entries, strict=True):
        # What is not given comes from the fact that is updated, or else from those that are replaced.
        sources = [stored[id_]] if id_ in stored else [replaced[old] for old in entry.replaces]
        metadata = _shared_metadata(sources) if entry.metadata is None else entry.metadata
        context = _shared_context(sources) if entry.context is None else entry.context
        written[id_] = Fact(id_, entry.text, context=context, metadata=metadata, replaced_by=entry.replaced_by)
        if not overwrite and stored.get(id_, written[id_]) != written[id_]:
            raise DataError(
                f"The id {id_!r} belongs to another fact, so nothing was stored. Leave out the ids, or pass "
                "overwrite=True to update such facts."
            )
    for new, old in ((id_, old) for id_, entry in zip(ids, entries, strict=True) for old in entry.replaces):
        if old in written:
            raise DataError(f"The fact {old!r} is both added and replaced. To update it, leave out replaces.")
        if (successor := replaced[old].replaced_by) not in (None, new):
            raise DataError(
                f"The fact {old!r} is replaced by {successor!r} already, so nothing was stored. Review the "
                "new text again."
            )
        replaced[old] = replace(replaced[old], replaced_by=new)
    tables.put([*written.values(), *replaced.values()])
    return list(written.values())


def lineage(tables: Tables, id_: Id) -> list[Fact]:
    """The latest successor of a fact, after all the facts that led to it."""
    (fact,), passed = tables.existing([id_], "listed"), set()
    while fact.replaced_by is not None and fact.id not in passed:  # An imported file may hold a circle.
        passed.add(fact.id)
        fact = tables.by_id([fact.replaced_by]).get(fact.replaced_by, fact)
    return _with_predecessors(tables, [fact])


def remove(tables: Tables, ids: Sequence[Id], *, with_history: bool) -> None:
    facts = tables.existing(ids, "removed")
    if with_history:
        tables.delete(_with_predecessors(tables, facts))
        return
    # What a removed fact had retired passes to that fact's own successor, so that the history stays in one piece.
    for id_ in (fact.id for fact in facts if fact.replaced_by is not None):
        successor = tables.by_id([id_])[id_].replaced_by
        tables.put([replace(older, replaced_by=successor) for older in tables.replaced_by([id_])])
    tables.delete(facts)


def _with_predecessors(tables: Tables, facts: list[Fact]) -> list[Fact]:
    """Each fact comes after those that it replaced."""
    found, seen = list(facts), {fact.id for fact in facts}
    while facts := [fact for fact in tables.replaced_by([fact.id for fact in facts]) if fact.id not in seen]:
        found[:0] = facts
        seen.update(fact.id for fact in facts)
    return found


def _shared_metadata(facts: Sequence[Fact]) -> Metadata:
    items = [{(key, value_as_text(value)) for key, value in fact.metadata.items()} for fact in facts]
    shared = {key for key, _ in set.intersection(*items)} if items else set()
    return {key: value for fact in facts[:1] for key, value in fact.metadata.items() if key in shared}


def _shared_context(facts: Sequence[Fact]) -> str:
    contexts = {fact.context for fact in facts}
    return contexts.pop() if len(contexts) == 1 else ""
