"""Measures ``FactStore.remember`` with its default settings: its decisions, its time, and what survives a kill."""

from __future__ import annotations

import argparse
import collections
import contextlib
import csv
import json
import multiprocessing
import random
import sqlite3
import tempfile
import time
import zlib
from collections.abc import Collection
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.common import ROOT, parser, read_set, write_result
from sbert_entail import FactStore, Judge, OnnxEntailmentModel
from sbert_entail.search.judges import Judges

PEER_ENCODER, PEER_JUDGE = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/nli-deberta-v3-base"
PEER_CANDIDATES = 10
WRITERS = 4
CITIES = ["Bergen", "Quito", "Perth", "Lagos", "Kyoto", "Boston", "Naples", "Hanoi"]


def terse(options: argparse.Namespace) -> dict[str, Any]:
    return terse_cases(ROOT / "benchmarks" / "data" / f"memories-{split(options)}.tsv", None, show=options.dev)


def terse_cases(file: Path, model: str | None, *, show: bool, leave_out: Collection[str] = ()) -> dict[str, Any]:
    """Each case has a namespace with the background and its own stored facts. Only the first of those may retire."""
    with file.open(encoding="utf-8") as stream:
        table = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
        rows = [row for row in table if row["kind"] not in leave_out]
    background = [row["text"] for row in rows if row["kind"] == "background"]
    cases = [row for row in rows if row["kind"] != "background"]
    right, harmful = collections.defaultdict(list), 0
    with FactStore(model=model) as store:
        for number, case in enumerate(cases):
            memory = store.namespace(str(number))
            ids = memory.add([case["stored"], *filter(None, [case["also_stored"]]), *background])
            outcome = memory.remember(case["text"])
            may_retire = ids[:1] if case["action"] in ("replaced", "refined") else []
            is_right = outcome.action == case["action"] and outcome.retired == may_retire
            right[case["kind"]].append(is_right)
            is_dropped = outcome.action == "known" and case["action"] != "known"
            harmful += is_dropped or not set(outcome.retired) <= set(may_retire)
            if show and not is_right:
                print(case["action"], "|", case["stored"], "|", case["text"], "|", described(outcome))
    return {
        "cases": len(cases),
        "right": sum(map(sum, right.values())),
        "retired_or_dropped_a_true_fact": harmful,
        "by_kind": {kind: f"{sum(marks)}/{len(marks)}" for kind, marks in right.items()},
    }


def updates(options: argparse.Namespace) -> dict[str, Any]:
    """Facts about the world, in order of arrival. A sample keeps each fact with those that supersede it."""
    rows = read(options, "fact_updates")
    first_of = {}
    for row in rows:
        first_of[row["serial"]] = next((first_of[old] for old in row["supersedes"] if old in first_of), row["serial"])
    chains = [first for first in dict.fromkeys(first_of.values()) if is_in_split(first, options)]
    chosen = set(random.Random(0).sample(chains, min(options.chains, len(chains))))
    rows = [row for row in rows if first_of[row["serial"]] in chosen]
    superseded = {old for row in rows for old in row["supersedes"] if old in first_of}
    with FactStore() as store:
        outcomes = {row["serial"]: store.remember(row["text"]) for row in rows}
        current = {fact.id for fact in store}
    gone = {serial for serial, one in outcomes.items() if one.action == "known" or one.fact.id not in current}
    for row in rows if options.dev else ():
        if set(row["supersedes"]) & (superseded - gone) or (outcomes[row["serial"]].retired and not row["supersedes"]):
            print([outcomes[old].fact.text for old in row["supersedes"] if old in outcomes], end=" | ")
            print(row["text"], "|", described(outcomes[row["serial"]]))
    return {
        "facts": len(rows),
        "superseded": len(superseded),
        "superseded_and_retired": len(gone & superseded),
        "others_retired_or_dropped": len(gone - superseded),
    }


def locomo(options: argparse.Namespace) -> dict[str, Any]:
    """Memories drawn from long conversations, which hardly ever conflict. Each speaker has a namespace."""
    speakers = collections.defaultdict(list)
    for row in read(options, "locomo"):
        if is_in_split(row["conversation"], options):
            speakers[f"{row['conversation']} {row['speaker']}"].append(row["text"])
    actions: collections.Counter[str] = collections.Counter()
    with FactStore() as store:
        for speaker, texts in list(speakers.items())[: options.speakers]:
            for text in texts:
                outcome = store.namespace(speaker).remember(text)
                actions[outcome.action] += 1
                if options.dev and outcome.action != "added":
                    print(text, "|", described(outcome))
    return {"speakers": min(options.speakers, len(speakers)), "memories": actions.total(), **actions}


def speed(options: argparse.Namespace) -> dict[str, Any]:
    """CPU time for a write among 1,000 facts. The peer reads the ten nearest by cosine, each in one direction."""
    from sentence_transformers import CrossEncoder, SentenceTransformer

    encoder, judge = SentenceTransformer(PEER_ENCODER, device="cpu"), CrossEncoder(PEER_JUDGE, device="cpu")
    result = {}
    for name in ("fact_updates", "locomo"):
        texts = [row["text"] for row in read(options, name)]
        stored, new = texts[:1000], random.Random(0).sample(texts[1000:], options.writes)
        embeddings = encoder.encode(stored, normalize_embeddings=True)
        seconds: collections.Counter[str] = collections.Counter()
        with FactStore() as store:
            for city in CITIES[:2]:  # This loads both judges, and the peer's first call is as slow.
                store.namespace("warm-up").remember(f"Lives in {city}")
                judge.predict([(city, city)])
            store.add(stored)
            for text in new:
                start = time.process_time()
                store.remember(text)
                middle = time.process_time()
                nearest = (embeddings @ encoder.encode(text)).argsort()[-PEER_CANDIDATES:]
                judge.predict([(text, stored[row]) for row in nearest])
                seconds.update(ours=middle - start, peer=time.process_time() - middle)
        result[name] = {f"{who}_ms": round(1000 * total / len(new)) for who, total in seconds.items()}
        result[name]["ratio"] = round(seconds["ours"] / seconds["peer"], 2)
    return {"writes": options.writes, **result}


def kills(options: argparse.Namespace) -> dict[str, Any]:
    """Four writers move one person from city to city, and one at a time is killed at a random moment."""
    chance, acknowledged, statuses = random.Random(0), [], collections.Counter()
    models = loaded_models()

    def start() -> tuple[multiprocessing.process.BaseProcess, Connection]:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=write, args=(path, models, sender))
        process.start()
        sender.close()
        return process, receiver

    def kill(process: multiprocessing.process.BaseProcess, receiver: Connection) -> None:
        process.kill()
        process.join()
        statuses[process.exitcode] += 1
        with contextlib.suppress(EOFError):
            while True:
                acknowledged.append(receiver.recv())

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        running = [start() for _ in range(WRITERS)]
        for _ in range(options.kills - WRITERS):
            time.sleep(chance.uniform(0, options.longest_wait))
            kill(*running[writer := chance.randrange(WRITERS)])
            running[writer] = start()
        for one in running:
            kill(*one)
        with FactStore(path, **models) as store, contextlib.closing(sqlite3.connect(path)) as raw:
            facts = {fact.id: fact for fact in store.facts(retired=True)}
            retired = [fact for fact in facts.values() if fact.replaced_by is not None]
            return {
                "kills": statuses[-9],
                "writers_that_failed_by_themselves": statuses.total() - statuses[-9],
                "acknowledged": len(acknowledged),
                "lost": len(set(acknowledged) - {(fact.id, fact.text) for fact in facts.values()}),
                "retired": len(retired),
                "retired_without_a_successor": sum(fact.replaced_by not in facts for fact in retired),
                "current_facts": len(store),
                "integrity_check": raw.execute("PRAGMA integrity_check").fetchone()[0],
            }


def loaded_models() -> dict[str, Any]:
    """Loaded before the writers fork, so that they spend their lives writing. One thread is safe to fork."""
    return {"model": OnnxEntailmentModel.pretrained(), "judge": Judges(Judge(), Judge("ready-made-large"))}


def write(path: Path, models: dict[str, Any], pipe: Connection) -> None:
    store, chance = FactStore(path, **models), random.Random()
    while True:
        fact = store.remember(f"Lives in {chance.choice(CITIES)}").fact
        pipe.send((fact.id, fact.text))


def read(options: argparse.Namespace, name: str) -> list[dict[str, Any]]:
    return read_set(options.data, f"memories/{name}")


def split(options: argparse.Namespace) -> str:
    return "dev" if options.dev else "test"


def is_in_split(key: object, options: argparse.Namespace) -> bool:
    """A quarter of each public set serves to choose the settings."""
    return (zlib.crc32(str(key).encode()) % 4 == 0) == options.dev


def described(outcome: Any) -> str:
    related = [f"{one.text} ({one.relation}, {one.probability:.2f})" for one in outcome.related]
    return f"{outcome.action}: {'; '.join(related)}"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (terse, updates, locomo, speed, kills)}
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=parts)
    arguments.add_argument("--data", type=Path, help="a folder with memories/")
    arguments.add_argument("--dev", action="store_true", help="use the dev split, and print the mistakes")
    arguments.add_argument("--chains", type=int, default=10_000, help="updates: facts, each with its successors")
    arguments.add_argument("--speakers", type=int, default=100, help="locomo: speakers, each with all their memories")
    arguments.add_argument("--writes", type=int, default=100, help="speed: the writes that are timed")
    arguments.add_argument("--kills", type=int, default=100)
    arguments.add_argument("--longest-wait", type=float, default=1.5, help="kills: seconds between two, at most")
    given = arguments.parse_args()
    result = parts[given.part](given)
    if given.dev:
        print(json.dumps(result, indent=1))
    else:
        write_result(given.results, f"memory-{given.part}", result)
