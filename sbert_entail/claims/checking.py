"""``check_claims``: from an answer and its sources to a report."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sbert_entail import ready_made
from sbert_entail.claims import remarks
from sbert_entail.claims.answers import Part, as_parts
from sbert_entail.claims.cases import Case, Reading, unread_claim
from sbert_entail.claims.exact import ExactText, exact_things
from sbert_entail.claims.report import Claim, ClaimReport, Unchecked
from sbert_entail.claims.retrieval import Corpus, Matches, corpus_of, topic_encoder
from sbert_entail.claims.sources import NumberedSources, Sources, numbered_sources
from sbert_entail.claims.weights import Weights, answer_features, weighed
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder, PairJudge
from sbert_entail.core.scoring import spans
from sbert_entail.core.texts import FOR_OTHER_LANGUAGES
from sbert_entail.runtime.opening import open_model
from sbert_entail.search.judges import JudgeChoice, Verdict, Verdicts, open_judges, strictest_checker
from sbert_entail.search.relations import CONFLICT

# The probability of a conflict at which one span denies a claim, whatever the others say.
DENIAL = 0.9

_PARTS_AT_ONCE = 32
_UNREADABLE = "It has symbols or a script that the judge cannot read, and its sources do not have the same."
_OTHER_LANGUAGE = f"It is not in English, or its passage is not. {FOR_OTHER_LANGUAGES}"
_SOURCE_IN_OTHER_LANGUAGE = f"This source is not in English. {FOR_OTHER_LANGUAGES}"
_UNKNOWN_CODE = "It is code that is not in the sources, and has no flag, path or key to look up."

_ready_made_model = functools.cache(open_model)


class _Outcome(NamedTuple):
    """A part of an answer, its claim if it makes one, and the reason if that could not be checked."""

    part: Part
    claim: Claim | None
    reason: str = ""


def check_claims(
    claims: str | Iterable[str],
    sources: Sources,
    question: str | None = None,
    *,
    model: Encoder | str | None = None,
    judge: JudgeChoice = None,
    threshold: float | None = None,
    show_progress_bar: bool | None = None,
) -> ClaimReport:
    """Say whether an answer is faithful to its sources, and give each claim's label and evidence.

    Args:
        claims: an answer, which is split into sentences, or a list of claims, which gives one result for each item.
        sources: a text, a list of texts, or a mapping of names to texts. In place of a text there may be a
            ``pathlib.Path``, or a document of LangChain, LlamaIndex or Haystack. A text may be prose, Markdown, JSON or
            ``key: value`` lines.
        question: what the answer answers. A short answer such as "Yes." or "8 months." needs it.
        model: the embeddings that find the evidence, or their name. They need a topic map.
        judge: a ``Judge`` or its name. By default the small ready-made judge decides where it is sure, and the large
            one otherwise. Multilingual embeddings bring the multilingual judge.
        threshold: the probability of support that a claim needs. The default is stored with the judge.
        show_progress_bar: by default a bar appears only for long work.

    Raises:
        ValueError: if the claims or the sources are empty, are not text, or are past a limit.
    """
    given = numbered_sources(sources)
    return Checker(model, judge, threshold).check(claims, given, question, show_progress_bar)


class Checker:
    """The models and the threshold of ``check_claims``."""

    def __init__(self, model: Encoder | str | None, judge: JudgeChoice, threshold: float | None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(f"The threshold is {threshold}. Give a probability from 0 to 1.")
        is_ready_made = model is None or ready_made.is_name(model)
        self.model = _ready_made_model(str(model or ready_made.DEFAULT)) if is_ready_made else open_model(model)
        if (judges := open_judges(judge, self.model)) is None:
            raise ValueError("Checking claims needs a judge. Leave judge out, or give a Judge or its name.")
        self.judges, self.threshold, self._topics = judges, threshold, topic_encoder(self.model)
        self._reader = strictest_checker(self.model, judges)
        self._any_language = bool(self._reader and self._reader.is_multilingual)

    def fingerprint(self) -> object:
        """Stands for all that a report depends on, beside the answer and its sources."""
        judges = [judge for judge in (self.judges.first, self.judges.second) if judge]
        models = [getattr(model, "fingerprint", str)() for model in (self.model, *judges)]
        return [models, list(map(Weights.of, judges)), self.threshold]

    def check(
        self, claims: str | Iterable[str], given: NumberedSources, question: str | None, show_progress_bar: bool | None
    ) -> ClaimReport:
        parts, corpus = as_parts(claims, question), corpus_of(given)
        question = (question or "").strip() or None
        # A short sentence hides its language, but the whole answer shows it.
        all_foreign = self._is_foreign(" ".join(part.plain for part in parts if part.kind != "code"))
        outcomes: list[_Outcome] = []
        with progress("Checking", len(parts), "sentences", show_progress_bar) as bar:
            for span in spans(len(parts), _PARTS_AT_ONCE):
                outcomes += self._decided(parts[span], corpus, question, all_foreign)
                bar.update(len(parts[span]))

        unchecked = [Unchecked(file.name, file.reason) for file in given.skipped]
        foreign_sources = (one for one in corpus.documents if self._is_foreign(one.text))
        unchecked += [Unchecked(one.name, _SOURCE_IN_OTHER_LANGUAGE) for one in foreign_sources]
        unchecked += [Unchecked(part.text, reason) for part, _, reason in outcomes if reason]
        if isinstance(claims, str):  # An answer's code is a claim only if something in it could be looked up.
            answer = claims
            results = [claim for part, claim, _ in outcomes if claim and (claim.checked or part.kind != "code")]
        else:  # Each item of a list keeps its place.
            answer, results = None, [claim or _remark(part) for part, claim, _ in outcomes]
        skipped = [part.text for part, claim, _ in outcomes if claim is None]
        return ClaimReport(results, skipped, answer, question, 1.0 if unchecked else self._risk(results), unchecked)

    def _decided(
        self, parts: list[Part], corpus: Corpus, question: str | None, all_foreign: bool
    ) -> Iterator[_Outcome]:
        verdicts = Verdicts(self.judges)
        readable = [part for part in parts if part.kind == "code" or not (all_foreign or self._is_foreign(part.plain))]
        cases = dict(zip(readable, self.cases(readable, corpus, question, verdicts) if readable else (), strict=True))
        prose = [case for case in cases.values() if case and case.part.kind != "code"]
        judged = self._judged([case for case in prose if not self._is_foreign(case.narrow)], verdicts)
        for part in parts:
            if part not in cases:
                yield _Outcome(part, unread_claim(part), _OTHER_LANGUAGE)
            elif (case := cases[part]) is None:
                yield _Outcome(part, None)
            elif part.kind == "code":
                claim = case.decided_exactly()
                yield _Outcome(part, claim) if claim else _Outcome(part, case.unread(), _UNKNOWN_CODE)
            elif case in judged:
                yield _Outcome(part, judged[case], "" if judged[case].checked else _UNREADABLE)
            else:
                yield _Outcome(part, case.unread(), _OTHER_LANGUAGE)

    def _is_foreign(self, text: str) -> bool:
        return bool(self._reader and self._reader.is_foreign(text))

    def cases(self, parts: list[Part], corpus: Corpus, question: str | None, verdicts: Verdicts) -> list[Case | None]:
        """One for each part, or ``None`` if it claims nothing."""
        is_claim = self._are_claims(parts, corpus, question)
        asked = [part for part, wanted in zip(parts, is_claim, strict=True) if wanted]
        matches = corpus.matches(asked, self._topics, self._any_language)
        denials = self._denials(asked, matches, corpus, verdicts)
        cases = (
            Case(part, corpus, found, denied, question or "", self._any_language)
            for part, found, denied in zip(asked, matches, denials, strict=True)
        )
        return [next(cases) if wanted else None for wanted in is_claim]

    def _denials(
        self, parts: list[Part], matches: list[Matches], corpus: Corpus, verdicts: Verdicts
    ) -> list[dict[int, Verdict]]:
        """For each part, the rows that conflict with it by the rule of a store's conflicts."""
        pairs = {
            (place, row): (corpus.passage([row]), part.hypothesis)
            for place, part in enumerate(parts)
            for row in (corpus.rivals(matches[place]) if part.kind != "code" else ())
        }
        against = verdicts.read(self.judges.first, list(pairs.values()))[:, CONFLICT.label]
        likely = [key for key, probability in zip(pairs, against, strict=True) if probability > 0.5]
        decided = verdicts.decide([pairs[key] for key in likely], CONFLICT, DENIAL) if likely else []
        denials: list[dict[int, Verdict]] = [{} for _ in parts]
        for (place, row), verdict in zip(likely, decided, strict=True):
            if verdict.probability >= DENIAL:
                denials[place][row] = verdict
        return denials

    def _are_claims(self, parts: list[Part], corpus: Corpus, question: str | None) -> list[bool]:
        name, topics = ready_made.MULTILINGUAL if self._any_language else ready_made.DEFAULT, self._topics
        if not remarks.fits(name, topics([remarks.PROBE])[0]):
            topics = topic_encoder(_ready_made_model(name))
        learned = remarks.are_claims(name, parts, topics([part.plain for part in parts]), has_question=bool(question))
        # A list of references at the end of an answer only names its sources.
        names = {"", *(name for one in corpus.documents for name in (one.name, os.path.basename(one.name)))}
        texts = [*corpus.exact_texts(), ExactText([question or ""])]
        return [
            part.kind == "code" or (is_claim and part.plain.rstrip(".") not in names) or _invents_a_name(part, texts)
            for part, is_claim in zip(parts, learned, strict=True)
        ]

    def _judged(self, cases: list[Case], verdicts: Verdicts) -> dict[Case, Claim]:
        """The first judge reads every case, and the second those that the first is unsure of."""
        weights = Weights.of(self.judges.first)
        readings = read(cases, self.judges.first, verdicts)
        if self.judges.is_cascade:
            bounds = [*weights.unsure, self.threshold or weights.threshold]
            unsure = [
                case
                for case, reading in readings.items()
                if min(bounds) <= case.support(reading) <= (1 if case.may_be_misattributed else max(bounds))
            ]
            if unsure and (second := self.judges.second):
                readings |= read(unsure, second, verdicts)
        return {case: case.decided(reading, self.threshold) for case, reading in readings.items()}

    def _risk(self, claims: list[Claim]) -> float:
        supports = [
            min([claim.support] + [1 - one.probability for one in claim.evidence if one.label == "contradicted"])
            for claim in claims
            if claim.checked
        ]
        return weighed(answer_features(supports), Weights.of(self.judges.first).risk) if supports else 0.0


def read(cases: Sequence[Case], judge: PairJudge, verdicts: Verdicts) -> dict[Case, Reading]:
    """The judge gets many passages in one call, so that it can use every core."""
    if not cases:
        return {}
    narrow = verdicts.read(judge, [(case.narrow, case.part.hypothesis) for case in cases])
    wider = {case: (case.wide, case.part.hypothesis) for case in cases if case.wide != case.narrow}
    wide = dict(
        zip(wider, judge.predict_proba(list(wider.values()), show_progress_bar=False) if wider else (), strict=True)
    )
    name, weights = getattr(judge, "name", type(judge).__name__), Weights.of(judge)
    return {case: Reading(name, weights, one, wide.get(case, one)) for case, one in zip(cases, narrow, strict=True)}


def _invents_a_name(remark: Part, texts: list[ExactText]) -> bool:
    """A link is always checked. So is a flag or a path, but in a refusal, which may say that it found no such thing."""
    is_refusal = remark.kind != "title" and not remark.plain.endswith((":", "?"))
    kinds = ("link",) if is_refusal else ("link", "flag", "word")
    return any(thing.kind in kinds and not any(text.has(thing) for text in texts) for thing in exact_things(remark))


def _remark(part: Part) -> Claim:
    return Claim(part.text, "supported", 1.0, 1.0, [], checked=False)
