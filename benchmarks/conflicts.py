"""How well, and how fast, conflicts are found with the default settings, beside the peer of support/conflicts_peer.py.

Name the parts to run. Each updates its own entry in results/conflicts.json. Times are CPU times.
"""

from __future__ import annotations

import argparse
import functools
import json
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import ROOT, measure, parser, read_set, write_result
from benchmarks.support.conflicts_peer import FLOOR, Peer, Rows, models
from sbert_entail import FactStore, OnnxEntailmentModel
from sbert_entail.data.statements import read_sources
from sbert_entail.search.cache import Cache
from sbert_entail.search.judges import open_judges
from shipped.manuals.families import read_families
from shipped.manuals.fetch import PACKAGES, manual_folder, names

DEV_STORE = ROOT / "benchmarks" / "data" / "dev-store.json"
Result = dict[str, Any]
Found = dict[Rows, float]


class Run:
    """The options of a run, and the two ways of finding conflicts that it compares."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.systems, self.cache = options.systems, Cache(options.runs / "conflicts")
        self.peer = Peer(self.cache, options.floor)
        self.model, self.judges = OnnxEntailmentModel.pretrained(), open_judges(options.judge)

    def peer_to_time(self, scratch: str) -> Peer:
        models()
        return Peer(Cache(Path(scratch, "peer")), self.options.floor)

    def store(self) -> FactStore:
        """An empty store. Its models' answers are kept under --runs, so it must not be timed."""
        return FactStore(model=self.cache.model(self.model), judge=self.cache.judges(self.judges))

    def scan(self, system: str, texts: list[str], contexts: list[str] | None = None, kind: str = "conflicts") -> Found:
        if system == "peer":
            label = "contradiction" if kind == "conflicts" else "entailment"
            return self.peer.decide(texts, self.peer.candidates(texts), label)
        with self.store() as store:
            store.add(texts, contexts=contexts)
            return {(pair.first.id, pair.second.id): pair.probability for pair in getattr(store, kind)(None)}

    def review(self, system: str, texts: list[str], reviewed: Collection[int]) -> Found:
        """Each of the ``reviewed`` rows against all the rows before it."""
        if system == "peer":
            vectors = self.peer.encode(texts)
            pairs = [(old, new) for new in reviewed if new for old in self.peer.nearest(vectors[new], vectors[:new])]
            return self.peer.decide(texts, pairs)
        found = {}
        with self.store() as store:
            for new in sorted(reviewed):
                store.add(texts[len(store) : new])
                found |= {(hit.id, new): hit.probability for hit in store.review(texts[new]).conflicts}
        return found

    def show(self, title: str, texts: Sequence[str], pairs: Collection[Rows], found: Found) -> None:
        for first, second in sorted(pairs) if self.options.show else ():
            print(f"{title} {found.get((first, second), 0):.2f}\n  {texts[first]}\n  {texts[second]}")

    def scored(self, system: str, texts: list[str], found: Found, truth: set[Rows]) -> Result:
        self.show(f"{system}: false", texts, found.keys() - truth, found)
        self.show(f"{system}: missed", texts, truth - found.keys(), found)
        right = len(truth & found.keys())
        return {"precision": percent(right, len(found)), "recall": percent(right, len(truth)), "true": len(truth)}

    def sample(self, rows: Sequence[Any], count: int) -> list[Any]:
        """Of every second row: the odd ones are dev data, and the even ones test data."""
        half = rows[int(self.options.dev) :: 2]
        return random.Random(0).sample(half, min(count, len(half)))

    def rows(self, name: str) -> list[dict[str, Any]]:
        return read_set(self.options.data, name)

    @functools.cached_property
    def sentences(self) -> list[str]:
        """Unrelated sentences, in a fixed random order."""
        files = ("tatoeba", "genericskb", "wikisplit", "common_voice")
        texts = sorted({row["text"] for name in files for row in self.rows(f"sentences/{name}")})
        return random.Random(int(self.options.dev)).sample(texts, len(texts))


def percent(count: int, total: int) -> float:
    return round(100 * count / max(1, total), 1)


def dev_store_conflicts(model: str, texts: list[str] | None = None) -> Result:
    """A scan of the dev store, with these embeddings and their usual judges. ``texts`` may be its translation."""
    saved = json.loads(DEV_STORE.read_bytes())
    with FactStore(model=model) as facts:
        facts.add(texts or saved["statements"])
        found = {(pair.first.id, pair.second.id) for pair in facts.conflicts(None)}
    right = len(found & set(map(tuple, saved["conflicts"])))
    return {"precision": percent(right, len(found)), "recall": percent(right, len(saved["conflicts"]))}


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def manuals(run: Run) -> Result:
    """Every finding in a manual as it is counts as false. Then it is scanned again, with conflicts planted in it."""
    count, planted_count = 0, 0
    false: dict[str, list[float]] = {system: [] for system in run.systems}
    right: dict[str, list[float]] = {system: [] for system in run.systems}
    for name in names("dev" if run.options.dev else "test"):
        own = list(dict.fromkeys((one.text, one.context) for one in read_sources(manual_folder(name))))
        families = [family for family in read_families("planted.txt") if family.group == name]
        planted = [([*family.conflicts, *family.edits][0], family.heading) for family in families]
        texts, contexts = map(list, zip(*own, *planted, strict=True))
        shown = [f"[{context}] {text}" for text, context in own + planted]
        count, planted_count = count + len(own), planted_count + len(planted)
        for system in run.systems:
            found = run.scan(system, texts[: len(own)], contexts[: len(own)])
            false[system] += found.values()
            run.show(f"{system}: false", shown, found, found)
            found = run.scan(system, texts, contexts)
            for row, family in enumerate(families, start=len(own)):
                pairs = [(other, row) for other, text in enumerate(texts) if text == family.anchor.text]
                if probabilities := [found[pair] for pair in pairs if pair in found]:
                    right[system].append(max(probabilities))
                else:
                    run.show(f"{system}: missed", shown, pairs[:1], found)

    result: Result = {"statements": count, "planted": planted_count}
    both_find = max(1, min(map(len, right.values())))
    for system in run.systems:
        threshold = min(sorted(right[system], reverse=True)[:both_find], default=1)
        result[system] = {
            "false_per_100": percent(len(false[system]), count),
            "recall": percent(len(right[system]), planted_count),
            "false_per_100_at_equal_recall": percent(sum(one >= threshold for one in false[system]), count),
        }
    return result


def updates(run: Run) -> Result:
    """MemoryAgentBench's facts arrive in order. A sample of them is reviewed, each against all that came before."""
    rows = run.rows("memories/fact_updates")
    texts, row_of = [row["text"] for row in rows], {row["serial"]: number for number, row in enumerate(rows)}
    reviewed = run.sample(range(len(rows)), run.options.reviews)
    truth = {(row_of[old], new) for new in reviewed for old in rows[new]["supersedes"] if old in row_of}
    scores = {system: run.scored(system, texts, run.review(system, texts, reviewed), truth) for system in run.systems}
    return {"reviewed": len(reviewed)} | scores


def locomo(run: Run) -> Result:
    """A sample of LoCoMo's memories, each against the earlier ones of its speaker. Hardly any really conflicts."""
    rows, flagged = run.rows("memories/locomo"), dict.fromkeys(run.systems, 0)
    chosen = set(run.sample(range(len(rows)), run.options.reviews))
    for speaker in sorted({(row["conversation"], row["speaker"]) for row in rows}):
        own = [number for number, row in enumerate(rows) if (row["conversation"], row["speaker"]) == speaker]
        texts = [rows[number]["text"] for number in own]
        for system in run.systems:
            found = run.review(system, texts, [row for row, number in enumerate(own) if number in chosen])
            flagged[system] += len({new for _, new in found})
            run.show(f"{system}: flagged", texts, found, found)
    return {"reviewed": len(chosen)} | {
        system: {"flagged": percent(flagged[system], len(chosen))} for system in flagged
    }


def store(run: Run) -> Result:
    """A store with known conflicts and duplicates."""
    saved = json.loads((DEV_STORE if run.options.dev else run.options.cases / "store.json").read_bytes())
    texts, result = saved["statements"], {}
    for system in run.systems:
        result[system] = {
            kind: run.scored(
                system, texts, run.scan(system, texts, kind=kind), {(min(pair), max(pair)) for pair in saved[kind]}
            )
            for kind in ("conflicts", "duplicates")
        }
    return {"statements": len(texts)} | result


def lookalikes(run: Run) -> Result:
    """Twenty changed values among 200 statements of one form."""
    form = "Locker {} holds {} parcels." if run.options.dev else "Crate {} weighs {} kg."
    changed = random.Random(0).sample(range(200), 20)
    texts = [form.format(row + 1, row + 11) for row in range(200)] + [
        form.format(row + 1, row + 101) for row in changed
    ]
    truth = {(old, new) for new, old in enumerate(changed, start=200)}
    reviews = {system: run.review(system, texts, range(200, 220)) for system in run.systems}
    result = {system: {"review": run.scored(system, texts, found, truth)} for system, found in reviews.items()}
    if "ours" in result:
        result["ours"]["scan"] = run.scored("ours", texts, run.scan("ours", texts), truth)
    return result


def reported(run: Run) -> Result:
    """The `review` rows of reported.jsonl. They are test data."""
    rows = map(json.loads, (run.options.cases / "reported.jsonl").read_text("utf-8").splitlines())
    cases = [row for row in rows if row["job"] == "review"]
    return {"cases": len(cases)} | {
        system: {
            "wrong": [
                case["kind"]
                for case in cases
                if bool(run.review(system, [case["stored"], case["new"]], [1])) != case["conflict"]
            ]
        }
        for system in run.systems
    }


def premises(run: Run) -> Result:
    """Each MultiNLI premise searches all the hypotheses: how often its own contradiction comes first."""
    rows = run.rows("mnli/dev_matched" if run.options.dev else "mnli/dev_mismatched")
    stored = sorted({row["hypothesis"] for row in rows})
    right = {(row["premise"], row["hypothesis"]) for row in rows if row["label"] == "contradiction"}
    queries = random.Random(0).sample(sorted({premise for premise, _ in right}), run.options.reviews)
    with run.store() as facts:
        facts.add(stored)
        firsts = {"ours": [hits[0].text if hits else "" for hits in facts.contradicting(queries, 1)]}
    if "peer" in run.systems:
        peer, firsts["peer"] = Peer(run.cache, floor=-1), []
        vectors = peer.encode(stored)
        for query, vector in zip(queries, peer.encode(queries), strict=True):
            pairs = [(query, stored[row]) for row in peer.nearest(vector, vectors)]
            firsts["peer"].append(pairs[np.argmax(peer.read(pairs, "contradiction"))][1])
    found = {system: sum(pair in right for pair in zip(queries, firsts[system], strict=True)) for system in firsts}
    return {"premises": len(queries)} | {system: {"first": percent(found[system], len(queries))} for system in found}


def speed(run: Run) -> Result:
    """The command on the manuals in markup, filled up with other sentences: twice, and the peer on a sample."""
    folders = [manual_folder(name) for name in (*names("dev"), *names("test")) if "man" not in PACKAGES[name]]
    with tempfile.TemporaryDirectory() as scratch:
        filler = Path(scratch, "sentences.jsonl")
        missing = max(1, run.options.statements - len(read_sources(folders)))
        filler.write_text("".join(json.dumps({"text": text}) + "\n" for text in run.sentences[:missing]))
        texts = [statement.text for statement in read_sources([*folders, filler])]
        arguments = [
            *folders,
            filler,
            "--cache-dir",
            scratch,
            *["--judge-model", run.options.judge] * bool(run.options.judge),
        ]
        first, second = _command(*arguments), _command(*arguments)
    result = {"statements": len(texts), "first": first, "second": second}
    result["second_to_first"] = round(second["seconds"] / first["seconds"], 3)
    if "peer" in run.systems:
        with tempfile.TemporaryDirectory() as scratch:
            peer = run.peer_to_time(scratch)
            candidates, finding = timed(peer.candidates, texts)
            sample = random.Random(0).sample(candidates, min(run.options.peer_pairs, len(candidates)))
            seconds = finding + timed(peer.decide, texts, sample)[1] * len(candidates) / len(sample)
        result["peer"] = {"seconds": round(seconds, 1), "pairs": len(candidates), "pairs_timed": len(sample)}
        result["first_to_peer"] = round(first["seconds"] / seconds, 3)
    return result


def growth(run: Run) -> Result:
    """The command with no cache, on --statements sentences and on ten times as many."""
    result = {}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "sentences.jsonl")
        for name, count in (("small", run.options.statements), ("large", 10 * run.options.statements)):
            file.write_text("".join(json.dumps({"text": text}) + "\n" for text in run.sentences[:count]))
            result[name] = {"statements": count} | _command(file, "--no-cache")
    return result | {"ratio": round(result["large"]["seconds"] / result["small"]["seconds"], 1)}


def _command(*arguments: object) -> Result:
    """The time includes starting Python and loading the models. The peak is at least this process's own size."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measured = measure("-m", "sbert_entail", "conflicts", *arguments, "--json")
    after, found = resource.getrusage(resource.RUSAGE_CHILDREN), json.loads(measured.output)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {
        "seconds": round(seconds, 1),
        "peak_mb": round(measured.peak_mb),
        "found": len(found["conflicts"]) + found["more"],
    }


def review_speed(run: Run) -> Result:
    """The later half of each conflict of the dev store is reviewed, against the earlier halves among --stored facts."""
    saved = json.loads(DEV_STORE.read_bytes())
    earlier, queries = ([saved["statements"][side(pair)] for pair in saved["conflicts"]] for side in (min, max))
    texts = earlier + run.sentences[: run.options.stored - len(earlier)]
    with FactStore(model=run.model, judge=run.judges) as facts, tempfile.TemporaryDirectory() as scratch:
        facts.add(texts)
        reviews: dict[str, Callable[[str], Any]] = {"ours": facts.review}
        if "peer" in run.systems:
            vectors, peer = run.peer.encode(texts), run.peer_to_time(scratch)

            def peer_review(query: str) -> None:
                nearest = [texts[row] for row in peer.nearest(peer.encode([query])[0], vectors)]
                for label in ("contradiction", "entailment"):
                    peer.decide([query, *nearest], [(0, row + 1) for row in range(len(nearest))], label)

            reviews["peer"] = peer_review
        result: Result = {"stored": len(texts), "reviews": len(queries) - 1}
        for system, review in reviews.items():
            review(queries[0])  # It loads the models.
            result[system] = {"ms": round(1000 * statistics.mean(timed(review, query)[1] for query in queries[1:]))}
    return result


# Those that measure another process's memory come first, while this one is small.
PARTS = {
    part.__name__: part
    for part in (growth, speed, manuals, updates, locomo, store, lookalikes, reported, premises, review_speed)
}


def main(options: argparse.Namespace) -> None:
    run, name = Run(options), "conflicts-dev" if options.dev else "conflicts"
    path = options.results / f"{name}.json"
    result = json.loads(path.read_bytes()) if path.exists() else {}
    for part in (part for part in PARTS if part in options.parts):
        result[part] = PARTS[part](run)
        print(part, json.dumps(result[part]), flush=True)
    write_result(options.results, name, result)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=PARTS)
    arguments.add_argument("--data", type=Path, help="a folder with memories/, sentences/ and mnli/")
    arguments.add_argument("--cases", type=Path, help="a folder with store.json and reported.jsonl")
    arguments.add_argument("--dev", action="store_true", help="use the data on which settings may be chosen")
    arguments.add_argument("--show", action="store_true", help="print each false and each missed conflict")
    arguments.add_argument("--judge", help="one judge, in place of the small and the large together")
    arguments.add_argument("--systems", nargs="+", choices=("ours", "peer"), default=("ours", "peer"))
    arguments.add_argument("--floor", type=float, default=FLOOR, help="the peer's least cosine")
    arguments.add_argument("--reviews", type=int, default=1100, help="the sample of updates, locomo and premises")
    arguments.add_argument("--statements", type=int, default=2000, help="the size of speed's and growth's scan")
    arguments.add_argument("--peer-pairs", type=int, default=300, help="how many of its pairs the peer is timed on")
    arguments.add_argument("--stored", type=int, default=100_000, help="the size of review_speed's store")
    main(arguments.parse_args())
