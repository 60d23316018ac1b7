"""A claim with all that the sources have on it, and the label that a judge's reading of that gives it."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sbert_entail.claims import exact
from sbert_entail.claims.answers import Part
from sbert_entail.claims.report import EXACT_MATCH, Claim, Label
from sbert_entail.claims.retrieval import MOST_SHOWN, Corpus, Matches
from sbert_entail.claims.weights import Weights, reading_features, weighed
from sbert_entail.core.languages import language_of
from sbert_entail.runtime.quantities import in_same_units
from sbert_entail.search.judges import Verdict
from sbert_entail.search.words import words

# The most support that a claim can have if the sources lack a flag, a number or the like.
_SUPPORT_IF_MISSING = 0.01
# Judges tend to call a text on another topic a contradiction.
_LEAST_COSINE_TO_CONTRADICT = 0.4
# If the narrow passage is all the evidence, it must itself speak against a claim at least this much.
_LEAST_SHOWN_AGAINST = 0.2
# A judge supports no claim with an emoji that its passage lacks. One that only adorns a claim is therefore taken off.
_PICTURE = "(?![❌✗✘✖❎🚫⛔👎🔴])[\u2300-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]\ufe0f?"
_DECORATION = re.compile(rf"^(?:{_PICTURE} *)+(?=\w+ \w)|(?<=[.!?])(?: *{_PICTURE})+$")


@dataclass(frozen=True)
class Reading:
    """One judge's three probabilities given the narrow passage, and given the wide one."""

    judge: str
    weights: Weights
    narrow: np.ndarray
    wide: np.ndarray


class Case:
    """What is known of a claim before a judge reads it.

    Args:
        denials: the judges' verdict on each row that conflicts with the claim. Those rows are kept out of its passages,
            so that the others can be seen to support it.
        asked: the question, if there is one.
        any_language: the English rules for names, numbers and units do not apply.
    """

    def __init__(
        self, part: Part, corpus: Corpus, matches: Matches, denials: dict[int, Verdict], asked: str, any_language: bool
    ) -> None:
        self.corpus, self.denials = corpus, denials
        self.cited = [number for number in dict.fromkeys(part.citations) if number in corpus.number_of]
        if self.cited:
            matches = matches.where(np.isin(corpus.number_of[matches.rows], self.cited))
        if (others := ~np.isin(matches.rows, list(denials))).any():
            matches = matches.where(others)
        self._is_on_topic = matches.cosines[0] >= _LEAST_COSINE_TO_CONTRADICT
        rows, self.shown = corpus.wide_rows(matches)
        self._narrow_rows = corpus.narrow_rows(self.shown)
        self.narrow, self.wide = corpus.passage(self._narrow_rows), corpus.passage(rows)
        if not any(unicodedata.category(character) == "So" for character in self.narrow):
            part = replace(part, plain=_DECORATION.sub("", part.plain))
        self.part = part
        self._texts = [*corpus.exact_texts(self.cited), exact.ExactText([asked])]
        names = [] if any_language else exact.names(part.plain)
        self._new_names = [name for name in names if not any(text.has_word(name) for text in self._texts)]
        # The sources have the name, but not in this passage, which may then be about something else.
        in_passage = exact.ExactText([self.wide, asked])
        self.may_be_misattributed = any(name not in self._new_names and not in_passage.has_word(name) for name in names)
        restated = part if any_language else replace(part, plain=in_same_units(self.wide, part.plain))
        self.things = exact.exact_things(restated, any_language=any_language)
        quotations = [thing for thing in self.things if thing.kind == "quotation"]
        if any_language and quotations and language_of(part.plain) != language_of(self.wide):  # They are translated.
            self.things = [thing for thing in self.things if thing not in quotations]
        self.missing = [thing.text for thing in self.things if self.lacks(thing)]
        self.missing += exact.misspelt(self._new_names, self.wide)
        self.missing += [f"[{number}]" for number in part.citations if not self._can_cite(number)]

    def lacks(self, thing: exact.Exact) -> bool:
        """An answer may repeat a name or a number from the question. A flag that the user guessed is still invented."""
        return not any(text.has(thing) for text in self._texts[: -1 if thing.kind == "flag" else None])

    def features(self, reading: Reading) -> dict[str, float]:
        """What the weights weigh."""
        own = words(self.part.plain)
        new = own - words(f"{self.wide} {self.part.context}")
        pairs = _word_pairs(self.part.plain)
        return reading_features(reading.narrow, reading.wide) | {
            "new words": len(new) ** 0.5,
            "share of new word pairs": len(pairs - _word_pairs(self.wide)) / max(1, len(pairs)),
            "new names": float(bool(self._new_names)),
            "length": len(own) ** 0.5,
        }

    def support(self, reading: Reading) -> float:
        """A near copy has all the right words, so they must not outweigh a judge who finds both passages against it."""
        support = weighed(self.features(reading), reading.weights.support)
        is_denied = reading.narrow[2] > 0.5 and reading.wide[2] > reading.wide[0]
        return min(support, 1 - float(reading.narrow[2])) if is_denied else support

    def decided(self, reading: Reading, threshold: float | None) -> Claim:
        threshold = reading.weights.threshold if threshold is None else threshold
        support, judge = self.support(reading), reading.judge
        # A judge gives exactly 0 where the texts differ in what it cannot read, or in a unit that it could mistake.
        is_refused = not (reading.narrow[0] and reading.wide[0])
        if is_refused and not (self.missing or self.denials or (self.part.plain + self.narrow).isascii()):
            return self.unread()
        if self.missing or is_refused:
            support, judge = min(support, _SUPPORT_IF_MISSING), EXACT_MATCH if support >= threshold else judge
        # One span is often about a like thing, such as another price, and a wide passage may conflict with itself.
        against = float(0.6 * reading.wide[2] + 0.4 * reading.narrow[2])
        denials = [
            evidence
            for row, denial in self.denials.items()
            for evidence in self.corpus.evidence([row], "contradicted", denial.probability)
        ]
        if support >= threshold and not (self.missing or is_refused) and self.shown[0] not in self.denials:
            claim = self._claim("supported", support, support, self._deciding_rows(reading, 0), judge)
            return replace(claim, evidence=claim.evidence + denials)
        if denials:
            probability, judge = max(self.denials.values())
            claim = self._claim("contradicted", probability, min(support, 1 - probability), [], judge)
            return replace(claim, evidence=denials)
        is_in_what_is_shown = reading.narrow[2] > _LEAST_SHOWN_AGAINST or self.shown != self._narrow_rows
        if against > 0.5 and self._is_on_topic and is_in_what_is_shown:
            return self._claim("contradicted", against, support, self._deciding_rows(reading, 2), reading.judge)
        return self._claim("unsupported", 1 - support, support, self.shown[:1], judge)

    def decided_exactly(self) -> Claim | None:
        """For code, which no judge reads. ``None`` if nothing in it can be looked up."""
        if self.missing:
            return self._claim("unsupported", 1 - _SUPPORT_IF_MISSING, _SUPPORT_IF_MISSING, self.shown[:1], EXACT_MATCH)
        things = self.things or [
            exact.Exact(line.strip(), "word") for line in self.part.text.splitlines() if line.strip()
        ]
        rows: list[int] = []
        for thing in things[:MOST_SHOWN]:
            having = np.flatnonzero(self.corpus.has(thing)).tolist()
            rows += [row for row in rows + self.shown if row in having][:1] or having[:1]
        if not rows or any(map(self.lacks, things)):
            return None
        return self._claim("supported", 1 - _SUPPORT_IF_MISSING, 1 - _SUPPORT_IF_MISSING, rows, EXACT_MATCH)

    def unread(self) -> Claim:
        nearest = self.corpus.evidence(self.shown[:1], "unsupported", 1.0)
        return replace(unread_claim(self.part), evidence=nearest, missing=self.missing, citations=self.cited)

    def _deciding_rows(self, reading: Reading, column: int) -> list[int]:
        """The narrow passage if it gives the label alone, and otherwise all that bring more of the claim's words."""
        return self._narrow_rows if reading.narrow[column] > 0.5 else self.shown

    def _can_cite(self, number: int) -> bool:
        """A source may number its own passages, as in "[2]" or "Passage 2:"."""
        mark = re.compile(rf"\[\^?{number}\]|^\W*(?:\w+ ?)?\b{number}[:\]]", re.MULTILINE)
        return number in self.cited or any(mark.search(document.text) for document in self.corpus.documents)

    def _claim(self, label: Label, probability: float, support: float, rows: list[int], judge: str) -> Claim:
        part, evidence = self.part, self.corpus.evidence(rows, label, probability)
        claim = Claim(part.text, label, probability, support, evidence, part.start, part.end)
        return replace(claim, judge=judge, missing=self.missing, citations=self.cited)


def unread_claim(part: Part) -> Claim:
    return Claim(part.text, "unsupported", 1.0, 0.0, [], part.start, part.end, checked=False)


def _word_pairs(text: str) -> set[Sequence[str]]:
    return set(itertools.pairwise(word[:5] for word in re.findall(r"\w+", text.lower())))
