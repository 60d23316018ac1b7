"""Finding the spans of the sources that bear on a claim. Words shortlist them, and topic vectors rank them."""

from __future__ import annotations

import functools
import itertools
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache, cached

from sbert_entail.claims.answers import Part
from sbert_entail.claims.exact import Exact, ExactText, exact_things
from sbert_entail.claims.report import Evidence, Label
from sbert_entail.claims.sources import NumberedSources, source_spans
from sbert_entail.core.errors import DataError
from sbert_entail.core.languages import words_of
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.texts import in_context
from sbert_entail.core.topic_map import TopicMap
from sbert_entail.data.sentences import as_context
from sbert_entail.search.topics import checked_topic_map
from sbert_entail.search.words import WordIndex, words

# Sources of up to so many spans are encoded whole. Of longer ones, each claim takes a shortlist.
FEW_SPANS, SHORTLIST = 100, 30
# Unless some span has this share of a claim's words, the claim may be in another language, and all spans are encoded.
SAME_LANGUAGE_WORDS = 0.5
# What sharing all of a claim's words adds to a span's cosine, and all of its context's words beside them.
WORD_WEIGHT, CONTEXT_WEIGHT = 1.5, 0.4
# A claim of up to so many words, such as a short answer, is searched for together with its context.
FEW_WORDS = 4
# The judges learned from passages of up to this many characters.
WIDE_PASSAGE = 1100
# Spans with a lower score only distract a judge. One that brings no new word needs a share of the best one's too.
LEAST_SCORE, LEAST_SHARE_OF_BEST = 0.3, 0.3
# A longer label above a span's nearest one is a lead-in that says little about it.
LONGEST_OUTER_LABEL = 40
# A span is shown as evidence if it brings this share of the claim's words that the spans before it lack.
LEAST_GAIN, MOST_SHOWN = 0.12, 4
# What a span gains by standing beside the best one, since a thought often takes several sentences.
NEIGHBOUR_WEIGHT = 0.25
# The spans that may deny a claim have at least this cosine, and this share of its words.
RIVAL_COSINE, RIVAL_WORDS, MOST_RIVALS = 0.6, 0.3, 6

_UNBROKEN = re.compile(r"\S+")
_topics: LRUCache[tuple[TopicMap, str], np.ndarray] = LRUCache(20_000)
_topics_lock = threading.Lock()
# Rows of a table often share some of their sources.
_spans_of = cached(LRUCache(20_000, getsizeof=lambda spans: len(spans) + 1), lock=threading.Lock())(source_spans)


@dataclass(frozen=True)
class Matches:
    """The ``rows`` of some spans, best first, with each one's cosine and the weight of each word that it shares."""

    rows: np.ndarray
    cosines: np.ndarray
    words: np.ndarray

    def where(self, wanted: np.ndarray) -> Matches:
        return Matches(self.rows[wanted], self.cosines[wanted], self.words[wanted])


class Corpus:
    """The spans of all the sources, numbered by rows."""

    def __init__(self, sources: NumberedSources) -> None:
        self.documents = sources.documents
        spans_of = [_spans_of(document) for document in self.documents]
        self.spans = list(itertools.chain.from_iterable(spans_of))
        if not self.spans:
            raise DataError("The sources have no visible text. Give at least one text to check the claims against.")
        self.document_of = np.repeat(np.arange(len(self.documents)), list(map(len, spans_of)))
        self.number_of = np.array(sources.numbers)[self.document_of]
        self._texts = [in_context(span.plain, span.context) for span in self.spans]
        firsts = {text: row for row, text in reversed(list(enumerate(self._texts)))}
        self._is_repeat = np.array([firsts[text] < row for row, text in enumerate(self._texts)], bool)
        self._is_heading = np.array([span.is_heading for span in self.spans], bool)
        self._index = WordIndex(self._texts)
        self._exact = [
            (number, ExactText([document.name, document.text, *(span.plain for span in spans)]))
            for number, document, spans in zip(sources.numbers, self.documents, spans_of, strict=True)
        ]

    def exact_texts(self, cited: Sequence[int] = ()) -> list[ExactText]:
        """Those of the cited sources, or of all."""
        return [text for number, text in self._exact if number in cited or not cited]

    def matches(
        self, parts: Sequence[Part], topics: Callable[[list[str]], np.ndarray], any_language: bool
    ) -> list[Matches]:
        """One for each part. Only the spans that are on some part's shortlist are encoded."""
        shortlists = [self._shortlist(part, any_language) for part in parts]
        rows = sorted({row for own, _ in shortlists for row in own.tolist()})
        queries = [part.hypothesis if _is_short(part) else part.plain for part in parts]
        vectors = topics([*queries, *(self.spans[row].plain for row in rows)])
        found = []
        for query, (own, shared) in zip(vectors, shortlists, strict=False):
            cosines = vectors[len(parts) + np.searchsorted(rows, own)] @ query
            order = np.argsort(-cosines - WORD_WEIGHT * shared.sum(axis=1), kind="stable")
            found.append(Matches(own, cosines, shared).where(order))
        return found

    def _shortlist(self, part: Part, any_language: bool) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and the words that each shares. Words lose a flag's case and dashes, so flags have columns too."""
        flags = [thing for thing in exact_things(part) if thing.kind == "flag"][:MOST_SHOWN]
        own, context = (CONTEXT_WEIGHT / 2, 1) if _is_short(part) and part.context else (1, CONTEXT_WEIGHT)
        columns = [own * self._shared(part.plain), context * self._shared(part.context)]
        columns += [self.has(flag)[:, None] * (CONTEXT_WEIGHT / len(flags)) for flag in flags]
        shared = np.hstack(columns)
        rows = np.arange(len(self.spans))
        may_be_translated = any_language and columns[0].sum(axis=1).max() < own * SAME_LANGUAGE_WORDS
        if len(rows) > FEW_SPANS and not may_be_translated:
            rows = np.argsort((self._is_heading | self._is_repeat) - shared.sum(axis=1), kind="stable")
            # The best spans overall, of the cited sources, with each word and of each source, and some neighbours.
            firsts = np.unique(self.document_of[rows[:FEW_SPANS]], return_index=True)[1]
            cited = rows[np.isin(self.number_of[rows], part.citations)][:SHORTLIST]
            with_word = rows[shared[rows].argmax(axis=0)]
            beside = np.clip(rows[:3, None] + [-2, -1, 1, 2], 0, len(rows) - 1).ravel()
            rows = np.unique(np.concatenate([rows[:SHORTLIST], beside, cited, with_word, rows[firsts[:SHORTLIST]]]))
        # A heading is in the context of the spans under it. It counts only for what it says beside them.
        return rows, shared[rows] * np.where(self._is_heading[rows], 0.5, 1)[:, None]

    def _shared(self, text: str) -> np.ndarray:
        """Short words such as "how" and "my" are rare in a manual, yet say little. So they count for less."""
        worth = np.array([1 if len(word) > 3 or word[0].isdigit() else 0.3 for word in sorted(words(text))])
        weights = [self._index.weight(word) for word in sorted(words(text))]
        return self._index.shared(text) * worth * (sum(weights) / (worth @ weights or 1))

    def rivals(self, matches: Matches) -> list[int]:
        """The rows that are near enough to deny a claim: the nearest few, and the nearest of every source."""
        near = matches.where(np.argsort(-matches.cosines, kind="stable"))
        rows = near.rows[(near.cosines >= RIVAL_COSINE) & (near.words.sum(axis=1) >= RIVAL_WORDS)]
        rows = rows[~(self._is_repeat[rows] | self._is_heading[rows])]
        firsts = np.unique(self.document_of[rows], return_index=True)[1]
        return list(dict.fromkeys([*rows[:MOST_RIVALS].tolist(), *rows[firsts].tolist()]))

    def has(self, thing: Exact) -> np.ndarray:
        """Whether each span has it."""
        return np.array([thing.text in text and ExactText([text]).has(thing) for text in self._texts])

    def wide_rows(self, matches: Matches) -> tuple[list[int], list[int]]:
        """The rows that fill a wide passage, and those of them that bring the claim's words, the best first."""
        chosen: list[int] = []
        shown = []
        worth, left = np.ones(matches.words.shape[1]), np.ones(len(matches.rows), bool)
        nearness = matches.cosines + NEIGHBOUR_WEIGHT * (abs(matches.rows - matches.rows[0]) <= 2)
        least = max(LEAST_SCORE, LEAST_SHARE_OF_BEST * (matches.cosines[0] + WORD_WEIGHT * matches.words[0].sum()))
        for _ in range(min(len(left), SHORTLIST)):
            scores = np.where(left, nearness + WORD_WEIGHT * matches.words @ worth, -np.inf)
            best = int(scores.argmax()) if chosen else 0
            row, gain, left[best] = int(matches.rows[best]), matches.words[best] @ (worth == 1), False
            is_useful = scores[best] >= (LEAST_SCORE if gain else least)
            if chosen and (not is_useful or len(self.passage([*chosen, row])) > WIDE_PASSAGE):
                continue
            if not chosen or (gain >= LEAST_GAIN and matches.cosines[best] > 0.2):
                shown.append(row)
            chosen.append(row)
            worth[matches.words[best] > 0] *= 0.3  # A word that the passage has counts for less in the next choice.
        # A heading with nothing under it would seem to be about the sentences before it.
        contexts = {label for row in chosen for label in self.spans[row].context.split(" > ")}
        bare = {
            row for row in chosen[1:] if self._is_heading[row] and as_context([self.spans[row].plain]) not in contexts
        }
        return [row for row in chosen if row not in bare], [row for row in shown if row not in bare][:MOST_SHOWN]

    def narrow_rows(self, shown: list[int]) -> list[int]:
        """The best row, and those that complete it from the same section, as "Default: 8" does an option's text."""
        section = self.spans[shown[0]].context
        near = (row for row in shown[1:] if section and self.spans[row].context == section and abs(row - shown[0]) <= 4)
        return [shown[0], *near]

    def passage(self, rows: Iterable[int]) -> str:
        """What a judge reads for these rows: their spans in order, each after its context where that is new."""
        pieces: list[str] = []
        above: list[str] = []
        for row in (rows := self._with_needed(rows)):
            span = self.spans[row]
            *outer, nearest = span.context.split(" > ")
            labels = [*(label for label in outer[-2:] if len(label) <= LONGEST_OUTER_LABEL), nearest]
            text = in_context(span.plain, " > ".join(label for label in labels if label not in above))
            # A full stop ends a heading or a record, but not a line that the next one goes on with.
            goes_on = row + 1 in rows and self.spans[row + 1].plain[0].islower() and ": " not in text
            pieces.append(f"{text}." if text[-1].isalnum() and not goes_on else text)
            above = [
                *labels,
                span.plain.rstrip(":"),
                span.plain.partition(";")[0],
            ]  # A record's title is its first field.
        return " ".join(pieces)

    def evidence(self, rows: list[int], label: Label, probability: float) -> list[Evidence]:
        """These rows and those that they depend on as unbroken passages. The one with the first row comes first."""
        places = enumerate(self._with_needed(rows))
        runs = itertools.groupby(places, lambda place: (place[1] - place[0], self.document_of[place[1]]))
        found = []
        for run in sorted(([row for _, row in run] for _, run in runs), key=lambda run: rows[0] not in run):
            document, first, end = self.documents[self.document_of[run[0]]], self.spans[run[0]], self.spans[run[-1]].end
            line = first.line or document.text.count("\n", 0, first.start) + 1
            place = (document.name, document.text[first.start : end], first.start, end, line, first.context)
            plain = " ".join(self.spans[row].plain for row in run)
            found.append(Evidence(*place, label, probability, plain, document.unit))
        return found

    def _with_needed(self, rows: Iterable[int]) -> list[int]:
        return sorted({row - distance for row in rows for distance in (0, *self.spans[row].needs)})


@functools.lru_cache(maxsize=2)
def corpus_of(sources: NumberedSources) -> Corpus:
    """Many answers are often checked against the same sources, which are then split only once."""
    return Corpus(sources)


def topic_encoder(model: Encoder) -> Callable[[list[str]], np.ndarray]:
    """A function from texts to their topic vectors."""
    return functools.partial(_topic_vectors, model, checked_topic_map(model))


def _topic_vectors(model: Encoder, topic_map: TopicMap, texts: list[str]) -> np.ndarray:
    """The latest texts stay encoded. A map belongs to one state of one model, so it is their key."""
    with _topics_lock:
        known = {text: _topics[topic_map, text] for text in texts if (topic_map, text) in _topics}
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        vectors = topic_map(model.embed_texts(new, show_progress_bar=False))
        known.update(zip(new, (vector.astype(np.float16) for vector in vectors), strict=True))
        with _topics_lock:
            _topics.update(((topic_map, text), known[text]) for text in new)
    return np.array([known[text] for text in texts], np.float32).reshape(len(texts), len(topic_map.bias))


def _is_short(part: Part) -> bool:
    return len(words_of(part.plain, _UNBROKEN)) <= FEW_WORDS
