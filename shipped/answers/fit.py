"""Fit a ready-made judge's claims.json on whole answers: python -m shipped.answers.fit JUDGE DATA

It uses RAGTruth's dev answers and the dev chats, since the judges learned from RAGTruth's training answers.
"""

from __future__ import annotations

import argparse
import json
import warnings
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

from sbert_entail import ready_made
from sbert_entail.claims.answers import as_parts
from sbert_entail.claims.checking import Checker, read
from sbert_entail.claims.retrieval import corpus_of
from sbert_entail.claims.sources import numbered_sources
from sbert_entail.claims.weights import Weights, answer_features, weighed
from sbert_entail.search.judges import Verdicts
from shipped.answers.labelled import Answer, RememberingJudge, chats, ragtruth

# Each feature, and whether it may count for (1) or against (-1) support. The features overlap, and a free fit on so
# few answers gives some of them a sign that holds nowhere else.
READING_SIGNS = {"wide": 1, "narrow": 1, "better": 1, "wide against": -1, "narrow against": -1}
# The multilingual judge does without these, since a claim shares no words with a source in another language.
WORD_SIGNS = {"length": 1, "new words": -1, "share of new word pairs": -1, "new names": -1}
# The small judge may pass this share of the unsupported claims by itself, and fail this share of the supported ones.
MISSED, FALSE_ALARMS = 0.05, 0.004


@dataclass(frozen=True)
class ReadClaim:
    """``is_ruled_out``: it fails whatever the weights, since something is missing from the sources or denies it."""

    text: str
    features: dict[str, float]
    is_supported: bool
    is_ruled_out: bool


def read_claims(answer: Answer, judge: RememberingJudge) -> list[ReadClaim]:
    checker = Checker(judge.name if judge.name == ready_made.MULTILINGUAL else None, judge, None)
    verdicts, corpus = Verdicts(checker.judges), corpus_of(numbered_sources(answer.sources))
    cases = list(filter(None, checker.cases(as_parts(answer.text, answer.question), corpus, answer.question, verdicts)))
    claims = []
    for case, reading in read([case for case in cases if case.part.kind != "code"], judge, verdicts).items():
        start = case.part.start or 0
        is_faulty = any(first < start + len(case.part.text) and last > start for first, last in answer.faults)
        is_ruled_out = bool(case.missing or case.denials)
        claims.append(ReadClaim(case.part.hypothesis, case.features(reading), not is_faulty, is_ruled_out))
    return claims


def regression(features: list[dict[str, float]], labels: list[bool], signs: dict[str, int]) -> dict[str, float]:
    """A logistic regression whose weights have these signs, with a slight pull towards 0."""
    table = np.array([[*(one[name] for name in signs), 1] for one in features])
    table *= np.where(labels, 1, -1)[:, None]

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, -table @ weights).sum() + weights[:-1] @ weights[:-1]

    bounds = [*((0, None) if sign > 0 else (None, 0) for sign in signs.values()), (None, None)]
    weights = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x.round(3).tolist()
    return {name: weight for name, weight in zip((*signs, "bias"), weights, strict=True) if weight}


def fit(answers: list[Answer], claims: list[list[ReadClaim]], signs: dict[str, int]) -> Weights:
    # A chat's faulty versions repeat its other sentences, which count once.
    distinct = list(
        {(one.text, one.is_supported): one for own in claims for one in own if not one.is_ruled_out}.values()
    )
    support = regression([one.features for one in distinct], [one.is_supported for one in distinct], signs)
    supports = [
        [0.01 if one.is_ruled_out else weighed(one.features, support) for one in own] or [1.0] for own in claims
    ]
    is_faulty = np.array([bool(answer.faults) for answer in answers])
    risk = regression(list(map(answer_features, supports)), is_faulty.tolist(), {"weakest": 1, "any": 1})

    # The threshold with the best balanced accuracy, as a mean over RAGTruth and the chats. Its neighbours count too,
    # so that no lucky one is chosen.
    thresholds, is_chat = np.arange(0.2, 0.96, 0.01), np.array([answer.task == "chat" for answer in answers])
    is_right = (np.array(list(map(min, supports))) < thresholds[:, None]) == is_faulty
    groups = [(is_chat == chat) & (is_faulty == faulty) for chat in (False, True) for faulty in (False, True)]
    accuracy = np.mean([is_right[:, group].mean(axis=1) for group in groups], axis=0)
    threshold = round(float(thresholds[np.convolve(accuracy, np.hanning(13), "same").argmax()]), 2)

    scores = {
        label: [weighed(one.features, support) for one in distinct if one.is_supported == label]
        for label in (True, False)
    }
    unsure = [np.quantile(scores[True], FALSE_ALARMS), np.quantile(scores[False], 1 - MISSED)]
    return replace(Weights(support, risk, threshold), unsure=[round(float(bound), 3) for bound in unsure])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", help="a ready-made name")
    parser.add_argument("data", type=Path, help="a folder with answers/ragtruth_dev.jsonl.gz")
    parser.add_argument("--documents", type=int, help="use the answers about only so many of RAGTruth's documents")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the judge's readings are kept")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Web pages hold symbols that the judge cannot read.
    judge, answers = (
        RememberingJudge(options.judge, options.runs),
        [*chats("dev"), *ragtruth(options.data, "dev", options.documents)],
    )
    claims = [read_claims(answer, judge) for answer in tqdm(answers, unit=" answers", disable=None)]
    weights = fit(answers, claims, READING_SIGNS | ({} if options.judge == ready_made.MULTILINGUAL else WORD_SIGNS))
    text = json.dumps(asdict(weights), indent=1)
    (ready_made.ReadyMade("judge", options.judge).folder / "claims.json").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
