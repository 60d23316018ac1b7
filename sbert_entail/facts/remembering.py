"""Carries out what the memory's policy decides about a text, in one step even when others write meanwhile."""

from __future__ import annotations

import itertools

from sbert_entail.core.errors import DataError
from sbert_entail.data.sentences import split_sentences
from sbert_entail.facts import changes
from sbert_entail.facts.encoding import StoreEncoder
from sbert_entail.facts.entries import Entry
from sbert_entail.facts.filters import Filter, text_digest
from sbert_entail.facts.results import Fact
from sbert_entail.facts.searching import Shortlist
from sbert_entail.facts.tables import Tables
from sbert_entail.memory.policy import decide
from sbert_entail.memory.results import Outcome
from sbert_entail.search.engine import SMALL_STORE, Engine, Limits
from sbert_entail.search.judges import Judges
from sbert_entail.search.relations import CONFLICT, DUPLICATE
from sbert_entail.search.results import Id

MAX_MEMORY = 4_000  # characters

_CANDIDATES = 12
# The topic cosine below which a fact is about something else than the text.
_SAME_TOPIC = 0.45


def remember(tables: Tables, encoder: StoreEncoder, judges: Judges, entry: Entry) -> Outcome[Fact]:
    if len(entry.text) > MAX_MEMORY:
        raise DataError(
            f"The text has {len(entry.text):,} characters, and remember takes {MAX_MEMORY:,}. "
            "Remember each fact alone, or store the text as it is with add."
        )
    engine = Engine(encoder.model, judges, Limits(_CANDIDATES, None))
    queries = list(dict.fromkeys([entry.text, *(sentence.plain for sentence in split_sentences(entry.text))]))
    vectors = encoder.encode(queries)

    def candidates() -> tuple[list[Fact], set[Id]]:
        """The best for the whole text and for each of its sentences, in turns; and which of them are off topic."""
        each, on_topic = [], set[Id]()
        for row, query in enumerate(queries):
            shortlist = Shortlist(tables, engine, query, vectors[[row]], Filter(tables.namespace))
            ranked, _ = engine.ranker.against_query([CONFLICT, DUPLICATE], shortlist.statements, shortlist.vectors)
            best = ranked.pairs[: SMALL_STORE if len(shortlist.facts) <= SMALL_STORE else _CANDIDATES, 1]
            each.append([shortlist.facts[place] for place in best])
            is_near = vectors[[row]].cosines(shortlist.vectors[:-1]) >= _SAME_TOPIC
            on_topic.update(fact.id for fact in itertools.compress(shortlist.facts, is_near))
        facts = list(dict.fromkeys(itertools.chain.from_iterable(zip(*each, strict=True))))
        return facts, {fact.id for fact in facts} - on_topic

    with tables.reading(encoder.generation):
        seen, off_topic = candidates()
    decision = decide(entry.text, seen, judges, engine.checker, off_topic)  # Other writers need not wait for this.
    with tables.writing(encoder.generation):
        now, off_topic = candidates()
        if now != seen:  # One of them was quicker, so this time they do wait.
            decision = decide(entry.text, now, judges, engine.checker, off_topic)
        if decision.known is not None:
            return Outcome(decision.action, decision.known, decision.related, [])
        retired = [id_ for fact in now if fact.id in decision.retired for id_ in (fact.id, *fact.copies)]
        (fact,) = changes.write(tables, [Entry(entry.text, metadata=entry.metadata, replaces=retired)])
        tables.add_vectors([text_digest(tables.namespace, fact)], vectors[[0]])
    return Outcome(decision.action, fact, decision.related, retired, decision.message)
