"""The speed, recall and memory of an `EntailmentIndex` with the ready-made model."""

from __future__ import annotations

import argparse
import functools
import random
import runpy
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common import ROOT, in_turns, measure, parser, read_set, run_jobs
from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.search import document_vectors, query_vectors

RELATIONS = ("contradicting", "entailing", "entailed_by")
OPEN = "import sys, numpy; from sbert_entail import EntailmentIndex; index = EntailmentIndex.load(sys.argv[1]); "
# The peak that the system reports to a parent is never under the parent's own size, and this one is large.
PEAK = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


class Corpus:
    """Hypotheses of MultiNLI's and SNLI's training sets, and queries from their held-out sets."""

    def __init__(self, data: Path, size: int, queries: int) -> None:
        self.model = EntailmentModel.pretrained()
        stored = {row["hypothesis"].strip() for name in ("mnli/train", "snli/train") for row in read_set(data, name)}
        held_out = read_set(data, "mnli/dev_mismatched") + read_set(data, "snli/test")
        asked = {row[role] for row in held_out for role in ("premise", "hypothesis")}
        self.texts = random.Random(0).sample(sorted(stored - {""}), size)
        self.query_texts = random.Random(0).sample(sorted(asked), queries)
        self.embeddings = self.model.encode(self.texts, batch_size=64, show_progress_bar=True)
        self.queries = self.model.encode(self.query_texts)
        self.index = EntailmentIndex(self.model)
        self.ids = self.index.add(self.texts, embeddings=self.embeddings)


corpus_of = functools.cache(Corpus)


def speed(options: argparse.Namespace) -> dict[str, Any]:
    """Seconds for the top 10, beside cosine on the same embeddings. Encoding is left out."""
    corpus = corpus_of(options.data, options.size, options.queries)
    stored = torch.nn.functional.normalize(torch.from_numpy(corpus.embeddings))

    def cosine(some: np.ndarray) -> Any:
        return (torch.nn.functional.normalize(torch.from_numpy(some)) @ stored.T).topk(10)

    def timed(rounds: int, chosen: Callable[[int], np.ndarray]) -> dict[str, float]:
        searches = {"cosine": cosine} | {relation: getattr(corpus.index, relation) for relation in RELATIONS}
        return in_turns(rounds, **{name: lambda turn, s=search: s(chosen(turn)) for name, search in searches.items()})

    one = timed(min(41, options.queries), lambda turn: corpus.queries[turn : turn + 1])
    return {"statements": options.size, "one query": one, "batch": timed(3, lambda _: corpus.queries)}


def recall(options: argparse.Namespace) -> dict[str, Any]:
    """The share of the exact top 10 that is in the index's top 10, and in a database's top 200 by document vectors."""
    corpus, result = corpus_of(options.data, options.size, options.queries), {}
    documents = torch.from_numpy(document_vectors(corpus.model, corpus.embeddings))
    for relation in RELATIONS:
        search = getattr(corpus.index, relation)
        exact, usual = ([{hit.id for hit in hits} for hits in search(corpus.queries, exact=on)] for on in (True, False))
        products = torch.from_numpy(query_vectors(corpus.model, corpus.queries, relation)) @ documents.T
        shortlists = [{corpus.ids[row] for row in rows} for rows in products.topk(200).indices.tolist()]
        result[relation] = {
            name: np.mean([len(best & ids) / len(best) for best, ids in zip(exact, found, strict=True)])
            for name, found in {"index": usual, "top 200 by inner product": shortlists}.items()
        }
    return {"statements": options.size} | result


def memory(options: argparse.Namespace) -> dict[str, Any]:
    """Peak megabytes of a new process that opens the saved index and searches it. It needs Linux."""
    corpus, result = corpus_of(options.data, options.size, options.queries), {"statements": options.size}
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/queries.npy", corpus.queries)
        corpus.index.save(f"{folder}/index")
        for name, code in (
            ("search", "index.contradicting(numpy.load(sys.argv[2]))"),
            ("conflicts", "index.conflicts()"),
        ):
            measured = measure("-c", OPEN + code + PEAK, f"{folder}/index", f"{folder}/queries.npy")
            result[name] = round(int(measured.output) / 1024)
    return result


def pgvector(options: argparse.Namespace) -> dict[str, Any]:
    """The share of the exact top 10 that the pgvector example finds, by a scan and by HNSW. It needs --address."""
    import psycopg

    if not options.address:
        raise SystemExit("Give --address, of a PostgreSQL server that has pgvector.")
    example = runpy.run_path(str(ROOT / "examples" / "pgvector_search.py"))
    corpus = corpus_of(options.data, options.size, options.queries)
    exact = corpus.index.contradicting(corpus.query_texts, exact=True)

    def found(database: psycopg.Connection) -> float:
        lists = (example["contradicting"](database, corpus.model, query)[:10] for query in corpus.query_texts)
        tops = [{text for _, text in hits} for hits in lists]
        return float(np.mean([hit.text in top for hits, top in zip(exact, tops, strict=True) for hit in hits]))

    with psycopg.connect(options.address, options="-c temp_buffers=512MB -c maintenance_work_mem=512MB") as database:
        example["store"](database, corpus.model, corpus.texts, corpus.embeddings)
        result = {"statements": options.size, "queries": options.queries, "scan": found(database)}
        database.execute("CREATE INDEX ON statements USING hnsw (document halfvec_ip_ops)")
        database.execute("SET enable_seqscan = off")
        versions = "SELECT current_setting('server_version'), extversion FROM pg_extension WHERE extname = 'vector'"
        return result | {"hnsw": found(database), "postgresql and pgvector": database.execute(versions).fetchone()}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    arguments.add_argument("--size", type=int, default=20_000, help="statements in the index, at least 200")
    arguments.add_argument("--queries", type=int, default=256)
    arguments.add_argument("--address", help="of a PostgreSQL server that has pgvector")
    run_jobs(arguments, "index", {job.__name__: job for job in (speed, recall, memory, pgvector)})
