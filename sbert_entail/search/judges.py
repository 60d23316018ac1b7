"""The last step of a search: a small judge answers where it is sure, and a large one otherwise."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from sbert_entail import ready_made
from sbert_entail.core.errors import ModelError
from sbert_entail.core.labels import CONTRADICTION, LABELS
from sbert_entail.core.protocols import Encoder, PairJudge
from sbert_entail.core.tokens import TextChecker
from sbert_entail.runtime.opening import is_judge, open_judge
from sbert_entail.search.long_texts import Comparison
from sbert_entail.search.relations import Relation

if TYPE_CHECKING:
    from sentence_transformers import CrossEncoder

JudgeOrName: TypeAlias = "PairJudge | CrossEncoder | str | os.PathLike[str]"
JudgeChoice: TypeAlias = "bool | Judges | JudgeOrName | None"
TextPair: TypeAlias = tuple[str, str]

# For a judge that has none of its own. The first judge's "no" stands below `doubt`, and its "yes" to an entailment
# from `sure`. In the order of a query's hits, the judge's log odds count `weight` times beside the rank score.
_PLAIN_SETTINGS = {"doubt": 0.02, "sure": 0.98, "weight": 1.0}
_opening = threading.Lock()


class Judges:
    """A judge, and perhaps a better one who is asked when the first is not sure.

    Each is a judge, or what ``Judge`` takes, and is opened when it is first needed.
    """

    def __init__(self, first: JudgeOrName, second: JudgeOrName | None = None) -> None:
        self._given = [first] if second is None else [first, second]

    @property
    def first(self) -> PairJudge:
        return self._opened(0)

    @property
    def second(self) -> PairJudge | None:
        return self._opened(1) if self.is_cascade else None

    @property
    def is_cascade(self) -> bool:
        return len(self._given) > 1

    def setting(self, name: str) -> float:
        """One of the numbers that are stored with the first judge."""
        return getattr(self.first, "settings", {}).get("search", {}).get(name, _PLAIN_SETTINGS[name])

    def _opened(self, place: int) -> PairJudge:
        with _opening:
            if not isinstance(judge := self._given[place], PairJudge):
                judge = self._given[place] = _open(judge)
            return judge


def open_judges(choice: JudgeChoice, model: Encoder | None = None) -> Judges | None:
    """``True`` or ``None`` is the usual judges for these embeddings. ``False`` is no judge."""
    if choice is None or choice is True:
        return Judges(*usual_judges(model))
    if choice is False or isinstance(choice, Judges):
        return choice or None
    return Judges(_open(choice))


def usual_judges(model: Encoder | None) -> list[str]:
    """The multilingual judge for multilingual embeddings. Otherwise the small one, and then the large."""
    checker = None if model is None else model.text_checker()
    return [ready_made.MULTILINGUAL] if checker and checker.is_multilingual else [ready_made.DEFAULT, ready_made.LARGE]


def strictest_checker(model: Encoder, judges: Judges | None) -> TextChecker | None:
    """That of the embeddings, unless only the judge is limited to English."""
    own = model.text_checker()
    if judges and not (own and own.reads_only_english) and (ask := getattr(judges.first, "text_checker", None)):
        return ask() if ask().reads_only_english else own
    return own


def _open(judge: JudgeOrName) -> PairJudge:
    return _open_once(str(judge)) if ready_made.is_name(judge) else open_judge(judge)


# All the stores and checks of a process share one copy of a ready-made judge.
_open_once = functools.cache(open_judge)


def is_stock(choice: JudgeChoice) -> bool:
    """Whether it is a ``CrossEncoder``, or names one that was not trained as a judge."""
    if isinstance(choice, (str, os.PathLike)):
        return not (ready_made.is_name(choice) or is_judge(choice))
    return not (choice is None or isinstance(choice, (bool, Judges, PairJudge)))


class Verdict(NamedTuple):
    probability: float
    judge: str


class Verdicts:
    """Asks the judges during one call, and asks none of them about a pair twice."""

    def __init__(self, judges: Judges) -> None:
        self.judges = judges
        self._known: dict[tuple[int, TextPair], np.ndarray] = {}

    def decide(self, pairs: Sequence[TextPair], relation: Relation, threshold: float | None) -> list[Verdict]:
        """The verdict on each query and statement. A probability under ``threshold`` may be only an upper bound.

        Every likely contradiction gets the second judge's opinion, and so does an entailment that is in doubt.
        """
        judges, least = self.judges, threshold or 0
        directed = [pair if relation.query_is_premise else (pair[1], pair[0]) for pair in pairs]
        if not judges.is_cascade:
            return self._ask(judges.first, directed, relation, least)
        doubt = judges.setting("doubt")
        sure = np.inf if LABELS[relation.label] == CONTRADICTION else judges.setting("sure")
        verdicts = self._ask(judges.first, directed, relation, min(least, doubt))
        unsure = [row for row, verdict in enumerate(verdicts) if doubt <= verdict.probability < sure]
        if unsure and (second := judges.second):
            revised = self._ask(second, [directed[row] for row in unsure], relation, least)
            for row, verdict in zip(unsure, revised, strict=True):
                verdicts[row] = verdict
        return verdicts

    def read(self, judge: PairJudge, pairs: Sequence[TextPair]) -> np.ndarray:
        """One judge's probabilities for each premise and hypothesis, ``(n, 3)``."""
        comparisons = [Comparison(*pair) for pair in pairs]
        wanted = dict.fromkeys(pair for comparison in comparisons for pair in comparison.pairs)
        if new := [pair for pair in wanted if (id(judge), pair) not in self._known]:
            answers = judge.predict_proba(new, show_progress_bar=False)
            self._known.update(zip(((id(judge), pair) for pair in new), answers, strict=True))
        joined = [one.joined([self._known[id(judge), pair] for pair in one.pairs]) for one in comparisons]
        return np.reshape(joined, (-1, len(LABELS)))

    def _ask(self, judge: PairJudge, pairs: Sequence[TextPair], relation: Relation, least: float) -> list[Verdict]:
        """The second direction of a pair is read only if the first reaches ``least``."""
        if (label := LABELS[relation.label]) not in getattr(judge, "labels", LABELS):
            raise ModelError(f"This judge has no label for {label}. Use one with three classes.")
        probabilities = self.read(judge, pairs)[:, relation.label]
        if relation.both_ways:
            rows = np.flatnonzero(probabilities >= least).tolist()
            backward = self.read(judge, [(pairs[row][1], pairs[row][0]) for row in rows])[:, relation.label]
            probabilities[rows] = np.minimum(probabilities[rows], backward)
        name = getattr(judge, "name", type(judge).__name__)
        return [Verdict(probability, name) for probability in probabilities.tolist()]
