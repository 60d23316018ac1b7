"""How the ready-made embeddings behave, beside the cosine of their base encoder. A figure is [%, cases]."""

from __future__ import annotations

import argparse
import functools
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from tqdm.auto import tqdm

from benchmarks.common import in_turns, measure, parser, read_set, run_jobs, sample
from benchmarks.support.scorers import Cosine, Ours
from benchmarks.support.suite import SWAPS, Rows, Suite, calibration_error, labels_of, pairs_of, share
from sbert_entail import LABELS, EntailmentModel, adapt
from shipped.edits.families import NEGATION

Options, Result = argparse.Namespace, dict[str, Any]
Scorer = Ours | Cosine

ENTAILED, CONTRADICTED = LABELS.index("entailment"), LABELS.index("contradiction")
ENCODERS = ("all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2")


@functools.cache
def contenders(data: Path, dev: bool, limit: int, *beside: str) -> tuple[Suite, dict[str, Scorer]]:
    """The jobs of one command share these, so that each text is encoded once."""
    cosine, tuning = Cosine(), random.Random(0).sample(read_set(data, "mnli/dev_matched"), limit or 1000)
    cosine.tune(pairs_of(tuning), labels_of(tuning))
    ours = {Path(name).name: Ours(EntailmentModel(name)) for name in ("ready-made", *beside)}
    return Suite(data, dev, limit), {**ours, "cosine": cosine}


def for_each_contender(job: Callable[[Suite, Scorer], Result]) -> Callable[[Options], Result]:
    @functools.wraps(job)
    def run(options: Options) -> Result:
        suite, scorers = contenders(options.data, options.dev, options.limit, *options.beside)
        return {name: job(suite, scorer) for name, scorer in scorers.items()}

    return run


def called(scorer: Scorer, pairs: list[tuple[str, str]], labels: Any) -> list[float]:
    return share(scorer.proba(pairs).argmax(axis=1) == labels)


def accuracy(scorer: Scorer, rows: Rows) -> list[float]:
    return called(scorer, pairs_of(rows), labels_of(rows))


@for_each_contender
def labels(suite: Suite, scorer: Scorer) -> Result:
    """Accuracy on public sets."""
    mnli, one_way = suite.some(suite.mnli), suite.some(suite.one_way())
    texts = suite.some(sorted({text for pair in pairs_of(suite.mnli + suite.snli) for text in pair}))
    forward, backward = (scorer.proba([pair[::step] for pair in one_way])[:, ENTAILED] for step in (1, -1))
    longer = [len(premise.split()) - len(hypothesis.split()) for premise, hypothesis in one_way]
    rated = suite.some(read_set(suite.folder, "stsb/dev" if suite.dev else "stsb/test"))
    correlation = spearmanr(scorer.similarity(pairs_of(rated)), [row["score"] for row in rated]).statistic
    return {
        "mnli": accuracy(scorer, mnli),
        "calibration error": None if isinstance(scorer, Cosine) else calibration_error(scorer, mnli),
        "entails itself": called(scorer, [(text, text) for text in texts], ENTAILED),
        "direction": share((np.sign(np.round(forward - backward, 6)) + 1) / 2),  # A tie counts as a half.
        "direction by length": share((np.sign(longer) + 1) / 2),
        "snli": accuracy(scorer, suite.some(suite.snli)),
        "stsb": [round(100 * correlation, 1), len(rated)],
    }


@for_each_contender
def unrelated(suite: Suite, scorer: Scorer) -> Result:
    """How often unrelated captions are called contradictions."""
    return {"called contradictions": called(scorer, suite.some(suite.unrelated()), CONTRADICTED)}


@for_each_contender
def edits(suite: Suite, scorer: Scorer) -> Result:
    """Sentences that differ by one edit. It needs WordNet."""
    choices = suite.some(suite.paraphrase_choices())
    entailed = scorer.proba([(query, option) for query, *options in choices for option in options])[:, ENTAILED]
    return {
        "changed values read as entailment": called(scorer, suite.some(suite.changed_values()), ENTAILED),
        "one-word swaps": accuracy(scorer, suite.some(suite.edited(*SWAPS))),
        "negation": accuracy(scorer, suite.some(suite.edited(NEGATION))),
        "negated antonyms": share(entailed[::3] > entailed.reshape(-1, 3)[:, 1:].max(axis=1)),
    }


@for_each_contender
def search(suite: Suite, scorer: Scorer) -> Result:
    """Where a premise's contradiction ranks among all of MultiNLI's hypotheses."""
    premises, result = suite.some(sorted(suite.conflicts)), {}
    others = {row["hypothesis"] for row in suite.some(suite.mnli)}
    stored = sorted(others.union(*(suite.conflicts[premise] for premise in premises)))
    for by_topic in (False,) if isinstance(scorer, Cosine) else (False, True):
        lists = zip(premises, scorer.top_ten(premises, stored, by_topic=by_topic), strict=True)
        right = [[stored[row] in suite.conflicts[premise] for row in rows] for premise, rows in lists]
        result["contradiction first" + ", by topic" * by_topic] = share([any(hits[:1]) for hits in right])
        result["contradiction in the top 10" + ", by topic" * by_topic] = share(list(map(any, right)))
    return result


def adapted(options: Options) -> Result:
    """What `adapt` gains from 200 pairs of SICK, and what it forgets."""
    names = ("sick/train", "sick/trial", "mnli/dev_mismatched")
    train, dev, mnli = (
        random.Random(0).sample(read_set(options.data, name), options.limit or count)
        for name, count in zip(names, (200, 500, 1000), strict=True)
    )
    result = adapt(train, options.runs / "adapt", eval_pairs=dev, overwrite=True)
    before, after = (accuracy(Ours(model), mnli) for model in (EntailmentModel.pretrained(), result.model))
    own, everyday = map(vars, result.changes)
    return {"trained on": len(train), "sick": own, "everyday": everyday, "mnli": {"before": before, "after": after}}


def explanations(options: Options) -> Result:
    """How many labels change when the word that `explain` weighs most is deleted, or a random one."""
    model, generator = EntailmentModel.pretrained(), random.Random(0)
    rows = sample(str(options.data / "snli"), options.limit or 500, "test")
    explained = [model.explain(row["premise"], row["hypothesis"]) for row in tqdm(rows)]
    shortened: dict[str, list[tuple[str, ...]]] = {"top word": [], "random word": []}
    for one in explained:
        weights = [word.weight for word in one.premise + one.hypothesis]
        places = np.argsort(weights)[-1], generator.randrange(len(weights))
        for pairs, place in zip(shortened.values(), places, strict=True):
            sides = enumerate(one.premise), enumerate(one.hypothesis, len(one.premise))
            pairs.append(tuple(" ".join(word.text for at, word in side if at != place) or "." for side in sides))
    return {name: share(model.predict(pairs) != [one.label for one in explained]) for name, pairs in shortened.items()}


def speed(options: Options) -> Result:
    """Short sentences a second on torch, beside the encoders that the model could have been built on."""
    texts = sample(str(options.data / "snli"), options.limit or 256, "validation")["hypothesis"][:]
    models = {name: EntailmentModel(f"sentence-transformers/{name}") for name in ENCODERS}
    models |= {Path(name).name: EntailmentModel(name) for name in ("ready-made", *options.beside)}
    seconds = in_turns(3, **{name: lambda _, model=model: model.encode(texts) for name, model in models.items()})
    return {name: round(len(texts) / time) for name, time in seconds.items()}


def long_file(options: Options) -> Result:
    """The time and memory of `sbert-entail predict` on a file, and on one ten times as long."""
    shorter, runs = options.limit or 1024, []
    pairs = sample(str(options.data / "snli"), 10 * shorter)
    for count in (1, shorter, 10 * shorter):  # One pair shows what starting costs.
        with tempfile.TemporaryDirectory() as folder:
            pairs.select(range(count)).to_csv(file := Path(folder, "pairs.csv"))
            run = measure(
                "-m", "sbert_entail", "predict", "--model", "ready-made", file, "--output", f"{folder}/out.csv"
            )
        runs.append({"pairs": count, "seconds": round(run.seconds, 1), "peak_mb": round(run.peak_mb)})
    return {f"{key}_ratio": round(runs[2][key] / runs[1][key], 2) for key in ("seconds", "peak_mb")} | {"runs": runs}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    arguments.add_argument("--dev", action="store_true", help="use the dev sets, on which settings are chosen")
    arguments.add_argument("--beside", nargs="*", default=[], help="other trained models")
    arguments.add_argument("--limit", type=int, default=0, help="cases for each measure, for a quick try")
    jobs = {job.__name__: job for job in (labels, unrelated, edits, search, explanations, speed)}
    run_jobs(arguments, "embeddings", jobs | {"adapt": adapted, "long-file": long_file})
