"""How the ready-made embeddings behave, beside a tuned cosine and another model. Each figure is [%, cases]."""

from __future__ import annotations

import argparse
import gzip
import json
import random
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from adapt import read as read_labelled
from common import ROOT, parser, write_result
from scipy.stats import spearmanr
from scorers import Cosine, Ours

from sbert_entail import LABELS, EntailmentModel
from sbert_entail.core.labels import ADMITS, CONTRADICTION
from sbert_entail.data.sources import Request, open_table
from sbert_entail.training.recipe import load_recipe
from sbert_entail.training.teacher import Teacher
from shipped.edits import families
from shipped.edits.lexicon import GENERAL, OPPOSITE, RIVAL, SYNONYM, Lexicon
from shipped.edits.write import confirmed
from shipped.pairs.values import changed_in_sentences

SWAPS = (OPPOSITE, RIVAL, SYNONYM, GENERAL)
Rows = list[dict[str, Any]]


def share(hits: Any) -> list[float]:
    return [round(100 * float(np.mean(hits)), 1), len(hits)]


def pairs_of(rows: Rows) -> list[tuple[str, str]]:
    return [(row["premise"], row["hypothesis"]) for row in rows]


def labels_of(rows: Rows) -> np.ndarray:
    return np.array([LABELS.index(row["label"]) for row in rows])


class Suite:
    """The dev suite is for choosing, and the test suite for reporting. They share the held-out words."""

    def __init__(self, folder: Path, dev: bool) -> None:
        self.folder, self.dev = folder, dev
        self.mnli = self.read("mnli/dev_matched" if dev else "mnli/dev_mismatched")
        self.snli = self.read("snli/dev" if dev else "snli/test")

    def read(self, name: str) -> Rows:
        with gzip.open(self.folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            return list(map(json.loads, lines))

    @cached_property
    def minimal(self) -> list[list[families.MinimalPair]]:
        training = [text for pair in pairs_of(self.read("mnli/train") + self.read("snli/train")) for text in pair]
        lexicon = Lexicon(families.vocabulary(training), held_out=True)
        sentences = [text for pair in pairs_of(self.mnli + self.snli) for text in pair]
        made = families.make_families(sentences, lexicon, 1000, seed=1 + self.dev)
        kept = set(confirmed([pair for family in made for pair in family], Teacher(load_recipe("everyday").teacher)))
        return [[pair for pair in family if pair in kept] for family in made]

    def measure(self, scorer: Any, everyday: Rows, limit: int) -> dict[str, Any]:
        def some(cases: list[Any], most: int = limit) -> list[Any]:
            return random.Random(0).sample(cases, len(cases))[: most or None]

        def called(pairs: list[tuple[str, str]], labels: Any) -> list[float]:
            return share(scorer.proba(pairs).argmax(axis=1) == labels)

        def accuracy(rows: Rows) -> list[float]:
            return called(pairs_of(some(rows)), labels_of(some(rows)))

        result = {"mnli": accuracy(self.mnli)}
        if not isinstance(scorer, Cosine):
            result["calibration error"] = calibration_error(scorer, some(self.mnli))
        verdicts = zip(everyday, scorer.proba(pairs_of(everyday)).argmax(axis=1), strict=True)
        result["everyday pairs"] = share([ADMITS[row["label"]][verdict] for row, verdict in verdicts])
        result["changed values read as entailment"] = called(some(self.changed_values()), 0)
        texts = sorted({text for pair in pairs_of(self.mnli + self.snli) for text in pair})
        result["entails itself"] = called([(text, text) for text in some(texts)], 0)
        result |= {f"unrelated, {name}": called(some(pairs), 2) for name, pairs in self.unrelated().items()}
        flat = list(dict.fromkeys(pair for family in self.minimal for pair in family))
        for name, kinds in {
            "one-word swaps": SWAPS,
            "swaps that conflict": (OPPOSITE, RIVAL),
            "swaps that do not": (SYNONYM, GENERAL),
            "dropped modifiers": (families.DROPPED,),
            "negation": (families.NEGATION,),
            "double negation": (families.DOUBLE_NEGATION,),
        }.items():
            result[name] = accuracy([vars(pair) for pair in flat if pair.kind in kinds])
        choices = some(self.paraphrase_choices(), limit // 3)
        entailed = scorer.proba([(query, option) for query, *options in choices for option in options])[:, 0]
        result["negated antonyms"] = share(entailed[::3] > entailed.reshape(-1, 3)[:, 1:].max(axis=1))
        result |= self.retrieval(scorer, some(sorted(self.conflicts), limit // 3))
        one_way = some(self.one_way())
        forward, backward = (scorer.proba([pair[::step] for pair in one_way])[:, 0] for step in (1, -1))
        result["direction"] = share((np.sign(np.round(forward - backward, 6)) + 1) / 2)
        result["direction by length"] = share([(np.sign(len(p.split()) - len(h.split())) + 1) / 2 for p, h in one_way])
        result |= {"snli": accuracy(self.snli), "sick": accuracy(self.read("sick/trial" if self.dev else "sick/test"))}
        if not self.dev:
            result["negation_nli"] = accuracy(self.read("negation_nli/snli") + self.read("negation_nli/mnli"))
        rated = some(self.read("stsb/dev" if self.dev else "stsb/test"))
        agreement = spearmanr(scorer.similarity(pairs_of(rated)), [row["score"] for row in rated]).statistic
        return result | {"stsb": [round(100 * agreement, 1), len(rated)]}

    def unrelated(self) -> dict[str, list[tuple[str, str]]]:
        """A premise with a hypothesis that was written for another."""
        generator, by_genre = random.Random(0), defaultdict(list)

        def crossed(first: Rows, second: Rows) -> list[tuple[str, str]]:
            others = generator.choices(second, k=len(first))
            both = zip(first, others, strict=True)
            return [(one["premise"], other["hypothesis"]) for one, other in both if one["premise"] != other["premise"]]

        table, _ = open_table(self.folder / "as_published" / "dev_matched_1000_with_annotators.tsv", Request({}))
        for _, row in table.rows:  # The only MultiNLI dev rows here that name their genre.
            by_genre[row["genre"]].append({"premise": row["sentence1"], "hypothesis": row["sentence2"]})
        return {
            "across genres": crossed(self.mnli, self.snli) + crossed(self.snli, self.mnli),
            "within a genre": [pair for rows in by_genre.values() for pair in crossed(rows, rows)],
            "among captions": crossed(self.snli, self.snli),
        }

    def changed_values(self) -> list[tuple[str, str]]:
        """Short hypotheses against themselves with another number, month or weekday."""
        short = sorted({row["hypothesis"] for row in self.mnli if len(row["hypothesis"]) < 100})
        return [pair[:2] for pair in changed_in_sentences(short, random.Random(0)) if pair.label == CONTRADICTION]

    def paraphrase_choices(self) -> list[tuple[str, ...]]:
        """A sentence, its negated antonym, and two others of the same square: only negated, and only swapped."""
        choices = []
        for family in self.minimal:
            alike = [pair for pair in family if (pair.kind, pair.label) == (families.NEGATED_OPPOSITE, LABELS[0])]
            for pair, other in zip(alike, alike[::-1], strict=True):
                choices.append((pair.premise, pair.hypothesis, other.premise, other.hypothesis))
        return list(dict.fromkeys(choices))

    @cached_property
    def conflicts(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for premise, hypothesis in pairs_of([row for row in self.mnli if row["label"] == "contradiction"]):
            found[premise].add(hypothesis)
        return found

    def retrieval(self, scorer: Any, premises: list[str]) -> dict[str, list[float]]:
        stored, result = sorted({row["hypothesis"] for row in self.mnli}), {}
        for by_topic in (False, True) if getattr(scorer.model, "topic_map", None) else (False,):
            lists = zip(premises, scorer.top_ten(premises, stored, by_topic=by_topic), strict=True)
            right = np.array([[stored[row] in self.conflicts[premise] for row in rows] for premise, rows in lists])
            result["contradiction first" + ", by topic" * by_topic] = share(right[:, 0])
            result["contradiction in the top 10" + ", by topic" * by_topic] = share(right.any(axis=1))
        return result

    def one_way(self) -> list[tuple[str, str]]:
        rows = [row for row in self.read("sick/full_both_directions") if (row["semeval_set"] == "TEST") != self.dev]
        steps = {("A_entails_B", "B_neutral_A"): 1, ("A_neutral_B", "B_entails_A"): -1}
        return [
            (row["premise"], row["hypothesis"])[::step]
            for row in rows
            if (step := steps.get((row["entailment_AB"], row["entailment_BA"])))
        ]


def calibration_error(scorer: Any, rows: Rows) -> list[float]:
    """The gap between confidence and accuracy, averaged over 15 equal ranges of confidence."""
    probabilities = scorer.proba(pairs_of(rows))
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == labels_of(rows))
    totals = np.bincount(np.minimum(confidence * 15, 14).astype(int), gaps)
    return [round(100 * float(np.abs(totals).sum()) / len(rows), 1), len(rows)]


def run(options: argparse.Namespace) -> None:
    suite, cosine = Suite(options.data, dev=not options.cases), Cosine()
    dev_pairs = ROOT / "benchmarks" / "data" / "dev-pairs.tsv"
    everyday = read_labelled(options.cases / "pairs.jsonl" if options.cases else dev_pairs)
    tuning = random.Random(0).sample(suite.read("mnli/dev_matched"), 1000)
    cosine.tune(pairs_of(tuning), labels_of(tuning))
    scorers: dict[str, Any] = {"ready-made": Ours(EntailmentModel.pretrained()), "cosine": cosine}
    scorers |= {Path(name).name: Ours(EntailmentModel(name)) for name in options.beside}
    result = {name: suite.measure(scorer, everyday, options.limit) for name, scorer in scorers.items()}
    write_result(options.results, "everyday" if options.cases else "everyday-dev", result)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets that the docs describe")
    arguments.add_argument("--cases", type=Path, help="a folder with pairs.jsonl; without it, the dev suite runs")
    arguments.add_argument("--beside", nargs="*", default=[], help="other trained models")
    arguments.add_argument("--limit", type=int, default=0, help="cases for each measure; 0 is all")
    run(arguments.parse_args())
