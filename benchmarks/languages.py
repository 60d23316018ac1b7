"""The multilingual models, and how the English ones tell other languages. A model translated our dev sets."""

from __future__ import annotations

import argparse
import json
import random
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.claims import rates
from benchmarks.common import ROOT, measure, parser, read_set, run_jobs
from benchmarks.conflicts import DEV_STORE, dev_store_conflicts, percent
from benchmarks.judge import are_right, ready_made, stock_base
from benchmarks.memory import terse_cases
from sbert_entail import EntailmentIndex, OnnxEntailmentModel, check_claims
from sbert_entail.data.statements import read_sources
from sbert_entail.ready_made import DEFAULT, MULTILINGUAL, ReadyMade
from sbert_entail.training.replay import Pair
from shipped.answers.labelled import Answer, with_and_without_faults
from shipped.manuals.fetch import manual_folder, names

Options, Result = argparse.Namespace, dict[str, Any]

FOLDER = ROOT / "benchmarks" / "data" / "languages"
TRANSLATED = ("de", "es", "zh", "ar", "hi")
# The first run has the English models on the original.
RUNS = [(DEFAULT, "en"), *((MULTILINGUAL, code) for code in ("en", *TRANSLATED))]
# The kinds of memory whose cases are about text that the English models cannot read.
NOT_ENGLISH = ("language", "unreadable")


def memories_file(language: str) -> Path:
    return FOLDER.parent / "memories-dev.tsv" if language == "en" else FOLDER / language / "memories.tsv"


def statements(language: str) -> list[str]:
    if language == "en":
        return json.loads(DEV_STORE.read_bytes())["statements"]
    return (FOLDER / language / "store.txt").read_text("utf-8").splitlines()


def answers(language: str, sources_in: str) -> Iterator[Answer]:
    files = ((FOLDER / code / "answers.txt").read_text("utf-8") for code in (language, sources_in))
    for own, other in zip(*(text.split("=== source\n")[1:] for text in files), strict=True):
        for chat in own.split("\n== ")[1:]:
            question, _, written = chat.strip().partition("\n")
            yield from with_and_without_faults(written, [other.partition("\n== ")[0]], question)


def xnli(options: Options) -> Result:
    """The multilingual judge beside its base, which was trained on these very pairs."""
    rows = read_set(options.data, "xnli/dev")
    rows = random.Random(0).sample(rows, min(len(rows), options.pairs))
    pairs, codes = (
        [Pair(row["premise"], row["hypothesis"], row["label"]) for row in rows],
        [row["lang"] for row in rows],
    )
    result: Result = {"pairs": len(pairs)}
    for name, opener in (("judge", ready_made), ("base", stock_base)):
        right = are_right(opener(MULTILINGUAL)(pairs), pairs)
        shares = {code: right[np.equal(codes, code)].mean() for code in sorted(set(codes))}
        result[name] = {code: round(100 * float(share), 1) for code, share in ({"all": right.mean()} | shares).items()}
    return result


def remembered(options: Options) -> Result:
    """Terse memories in each language."""
    return {
        f"{model}, {language}": terse_cases(memories_file(language), model, show=options.show, leave_out=NOT_ENGLISH)
        for model, language in RUNS
    }


def translated(options: Options) -> Result:
    """Conflicts and answers in each language."""

    def checked(model: str, language: str, sources_in: str) -> Result:
        cases = list(answers(language, sources_in))
        reports = [check_claims(one.text, one.sources, one.question, model=model) for one in cases]
        for one, report in zip(cases, reports, strict=True):
            if options.show and report.passed == bool(one.faults):
                print(report.verdict, repr(one.text), [(claim.support, claim.missing) for claim in report.claims])
        return rates([bool(one.faults) for one in cases], [not report.passed for report in reports])

    result = {}
    for model, language in RUNS:
        result[f"{model}, {language}"] = {
            "conflicts": dev_store_conflicts(model, statements(language)),
            "answers": checked(model, language, language),
        } | ({} if language == "en" else {"answers, with English sources": checked(model, language, "en")})
        print(model, language, json.dumps(result[f"{model}, {language}"]), flush=True)
    return result


def search(options: Options) -> Result:
    """How often an XNLI premise's contradiction is first, or in the top ten, among its language's 600 hypotheses."""
    from sentence_transformers import SentenceTransformer

    about, rows, result = ReadyMade("embeddings", MULTILINGUAL).base, read_set(options.data, "xnli/dev"), {}
    model, base = OnnxEntailmentModel(MULTILINGUAL), SentenceTransformer(about["model"], revision=about["revision"])
    for language in TRANSLATED:
        own = [row for row in rows if row["lang"] == language]
        stored = [row["hypothesis"] for row in own]
        wanted = [number for number, row in enumerate(own) if row["label"] == "contradiction"]
        queries, index = [own[number]["premise"] for number in wanted], EntailmentIndex(model)
        index.add(stored)
        lists = {
            "ours": [[hit.id for hit in hits] for hits in index.contradicting(queries, by_topic=True)],
            "cosine": base.similarity(base.encode(queries), base.encode(stored)).topk(10).indices.tolist(),
        }
        result[language] = {"premises": len(queries)} | {
            f"{name}, top {count}": percent(
                sum(one in top[:count] for one, top in zip(wanted, tops, strict=True)), len(tops)
            )
            for name, tops in lists.items()
            for count in (1, 10)
        }
    return result


def detector(options: Options) -> Result:
    """The share of texts that the English models call foreign, and what the detector adds to a command's start."""
    checker = OnnxEntailmentModel(DEFAULT).text_checker()

    def memories(file: Path) -> list[str]:
        rows = (line.split("\t") for line in file.read_text("utf-8").splitlines()[1:])
        return [text for kind, _, *texts in rows if kind not in NOT_ENGLISH for text in texts if text]

    manuals = [one.text for name in names("test") for one in read_sources(manual_folder(name))]
    english = {
        "terse memories": memories(FOLDER.parent / "memories-test.tsv"),
        "manuals": manuals,
        "fact_updates": [row["text"] for row in read_set(options.data, "memories/fact_updates")[::2]],
        "locomo": [row["text"] for row in read_set(options.data, "memories/locomo")],
    }
    result: Result = {}
    others = {f"{code} memories": memories(memories_file(code)) for code in TRANSLATED}
    others |= {f"{code} statements": statements(code) for code in TRANSLATED}
    for name, texts in (english | others).items():
        result[name] = {"texts": len(texts), "called foreign": sum(map(checker.is_foreign, texts))}

    # Plain English never loads the detector, and the second pair's rare words do.
    pairs = {
        "plain": ("A dog runs in the park.", "An animal is outside."),
        "rare words": ("Brews kombucha", "Brews kefir"),
    }
    for name, pair in pairs.items():
        seconds = [measure("-m", "sbert_entail", "predict", "--model", DEFAULT, *pair).seconds for _ in range(5)]
        result[f"seconds of predict, {name}"] = round(statistics.median(seconds), 2)
    return result


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, help="a folder with xnli/ and memories/")
    arguments.add_argument("--pairs", type=int, default=9000, help="the sample of XNLI")
    arguments.add_argument("--show", action="store_true", help="print the mistakes")
    warnings.simplefilter("ignore")
    run_jobs(arguments, "languages", {job.__name__: job for job in (xnli, remembered, translated, search, detector)})
