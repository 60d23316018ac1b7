"""Deciding what a new memory does to the stored ones.

The first judge picks the facts that deserve a closer look. The last judge decides. Losing a true fact is the worst
outcome, so a fact is retired, or a text left out, only when that judge is sure. A conflict needs the assent of both.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL
from sbert_entail.core.protocols import PairJudge
from sbert_entail.core.texts import FOR_OTHER_LANGUAGES, in_context
from sbert_entail.core.tokens import TextChecker
from sbert_entail.memory.parts import parts
from sbert_entail.memory.results import Action, Bearing, Related, Stored
from sbert_entail.search.judges import Judges, Verdicts
from sbert_entail.search.readability import count_unreadable
from sbert_entail.search.results import Id, Statement
from sbert_entail.search.words import WordIndex

# For a judge that has none of its own. A first judge passes a pair on unless it is neutral but for `pass_on`, and
# agrees to a conflict from `assent`. The last one mentions a relation from `doubt`, and acts on it from
# `sure_conflict` or `sure_entailment`.
_PLAIN_SETTINGS = {"pass_on": 0.05, "assent": 0.5, "doubt": 0.5, "sure_conflict": 0.9, "sure_entailment": 0.9}
# A fact that says all that the text does is among its nearest, by rank or by words. Only those are read both ways.
_NEAREST = 2
_UNREADABLE = f"The model cannot read this text, or one that it bears on, so it retired nothing. {FOR_OTHER_LANGUAGES}"
_ENTAILMENT, _NEUTRAL, _CONTRADICTION = map(LABELS.index, (ENTAILMENT, NEUTRAL, CONTRADICTION))


@dataclass(frozen=True)
class Decision(Generic[Stored]):
    """Unless a ``known`` fact stands for the text, store the text and retire the ``retired``."""

    action: Action
    related: list[Related]
    retired: list[Id] = field(default_factory=list)
    known: Stored | None = None
    message: str = ""


def decide(
    text: str, candidates: Sequence[Stored], judges: Judges, checker: TextChecker | None, off_topic: Collection[Id] = ()
) -> Decision[Stored]:
    """What to do with a text, given the stored facts that are nearest to it, nearest first.

    A fact that is ``off_topic`` may conflict with the text, but cannot say the same, whatever a judge finds.
    """
    for fact in candidates:
        if _is_repeat(text, fact.in_context):
            return Decision("known", [_related(fact, "says as much", 1.0, "text", sure=True)], known=fact)
    # The text may be unreadable by itself, or only beside a fact from which an unknown symbol alone tells it apart.
    with_symbols = [fact for fact in candidates if not fact.text.isascii()]
    unreadable = count_unreadable(checker, with_symbols)
    is_unreadable = count_unreadable(checker, [Statement("", text), *with_symbols]) > unreadable
    if (checker and checker.is_foreign(text)) or (candidates and is_unreadable):
        return Decision("unsure", [], message=_UNREADABLE)

    reader = _Reader(text, judges, checker)
    related = [found for fact in reader.worth_a_look(candidates) if (found := reader.relate(fact))]
    related = [found for found in related if "conflicts" in found.relation or found.id not in off_topic]
    related.sort(key=lambda found: -found.probability)
    if checker and any(checker.is_foreign(one) for found in related for one in (found.text, f"{found.text} {text}")):
        # Two short texts together show their language better than either does alone.
        return Decision("unsure", [replace(found, sure=False) for found in related], message=_UNREADABLE)
    facts = {fact.id: fact for fact in candidates}
    outdated, covering, covered = (
        [found.id for found in related if found.sure and found.relation == relation]
        for relation in ("conflicts", "says as much", "says less")
    )
    if outdated:
        return Decision("replaced", related, outdated + covered)
    if any(found.relation in ("conflicts", "partly conflicts") for found in related):
        return Decision("unsure", related)
    if covering:
        return Decision("known", related, known=facts[covering[0]])
    if covered and reader.follows_from_all([facts[found.id] for found in related]):
        return Decision("known", related, known=facts[covered[0]])
    if covered:
        return Decision("refined", related, covered)
    return Decision("unsure" if related else "added", related)


class _Reader:
    """Asks the judges how stored facts bear on one new text."""

    def __init__(self, text: str, judges: Judges, checker: TextChecker | None) -> None:
        self._text, self._judges, self._checker = text, judges, checker
        self._read = Verdicts(judges).read

    @property
    def _last(self) -> PairJudge:
        return self._judges.second or self._judges.first

    def worth_a_look(self, facts: Sequence[Stored]) -> list[Stored]:
        """The facts that the first judge does not find plainly neutral."""
        if not facts:
            return []
        by_words = WordIndex(fact.text for fact in facts).best_matches(self._text, _NEAREST)
        first, nearest = self._judges.first, [*facts[:_NEAREST], *(facts[row] for row in by_words)]
        pairs = [(self._text, fact.in_context) for fact in facts] + [(fact.in_context, self._text) for fact in nearest]
        passed_on = 1 - self._read(first, pairs)[:, _NEUTRAL] >= _setting(first, "pass_on")
        return list({fact.id: fact for fact in itertools.compress([*facts, *nearest], passed_on)}.values())

    def relate(self, fact: Statement) -> Related | None:
        """The last judge's opinion, or ``None`` if the fact has no bearing on the text."""
        judge = self._last
        from_text, from_fact = self._read(judge, [(self._text, fact.in_context), (fact.in_context, self._text)])
        probabilities: dict[Bearing, float] = {
            "conflicts": min(from_text[_CONTRADICTION], from_fact[_CONTRADICTION]),
            "says as much": from_fact[_ENTAILMENT],
            "says less": from_text[_ENTAILMENT],
        }
        relation = next((name for name, p in probabilities.items() if p >= _setting(judge, "doubt")), None)
        if relation is None:
            return None
        probability = float(probabilities[relation])
        least = _setting(judge, "sure_conflict" if relation == "conflicts" else "sure_entailment")
        sure = probability >= least and self._can_compare(fact.text)
        if sure and relation == "conflicts":
            sure = self._first_assents(fact.in_context)
        if sure and relation != "says as much" and self._leaves_a_part(fact):
            sure, relation = False, "partly conflicts" if relation == "conflicts" else relation
        return _related(fact, relation, probability, getattr(judge, "name", type(judge).__name__), sure=sure)

    def follows_from_all(self, facts: Sequence[Statement]) -> bool:
        """Whether several facts together say all that the text does."""
        if len(facts) < 2 or not all(self._can_compare(fact.text) for fact in facts):
            return False
        together = " ".join(f"{fact.in_context.rstrip('.')}." for fact in facts)
        [probabilities] = self._read(self._last, [(together, self._text)])
        return bool(probabilities[_ENTAILMENT] >= _setting(self._last, "sure_entailment"))

    def _leaves_a_part(self, fact: Statement) -> bool:
        """Whether the fact has a part that the text neither overturns nor repeats, which retiring it would lose."""
        any_language = bool(self._checker and self._checker.is_multilingual)
        pieces, new = (parts(text, any_language=any_language) for text in (fact.text, self._text))
        same_start = itertools.takewhile(lambda two: two[0] == two[1], zip(pieces, new, strict=False))
        rest = [in_context(piece, fact.context) for piece in pieces[len(list(same_start)) :]]
        # If only one part differs, then what the judge said of the whole was about that part.
        return len(rest) > 1 and not all(map(self._covers, rest))

    def _covers(self, part: str) -> bool:
        [reading] = self._read(self._last, [(self._text, part)])
        if reading[_ENTAILMENT] >= _setting(self._last, "sure_entailment"):
            return True
        return reading[_CONTRADICTION] >= _setting(self._last, "sure_conflict") and self._first_assents(part)

    def _first_assents(self, stored: str) -> bool:
        """Whether the first judge sees the conflict too. The two seldom make the same mistake."""
        [reading] = self._read(self._judges.first, [(self._text, stored)])
        return bool(reading[_CONTRADICTION] >= _setting(self._judges.first, "assent"))

    def _can_compare(self, stored: str) -> bool:
        """False if the two texts differ in characters that the model cannot read."""
        if self._checker is None:
            return True
        ours, theirs = self._checker.unread([self._text, stored])
        return ours.pieces == theirs.pieces


def _is_repeat(text: str, stored: str) -> bool:
    """Spacing, a final full stop and writing all in lower case mean nothing. Other capitals may, as in MB and Mb."""
    ours, theirs = (" ".join(one.removesuffix(".").split()) for one in (text, stored))
    return ours in (theirs, theirs.lower()) or ours.lower() == theirs


def _setting(judge: PairJudge, name: str) -> float:
    return getattr(judge, "settings", {}).get("memory", {}).get(name, _PLAIN_SETTINGS[name])


def _related(fact: Statement, relation: Bearing, probability: float, judge: str, *, sure: bool) -> Related:
    return Related(fact.id, fact.text, probability, judge, context=fact.context, relation=relation, sure=sure)
