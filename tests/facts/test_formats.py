"""Stores and exports of every earlier format open whole."""

import contextlib
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3

import numpy as np
import pytest

from sbert_entail import FactStore
from sbert_entail.facts.results import Fact
from sbert_entail.facts.tables import Tables
from tests import parts
from tests.facts.conftest import ALLOWED, EMAILED, FORBIDDEN, ids

FIXTURES = parts.ROOT / "tests" / "fixtures"
FACTS = [
    Fact(0, ALLOWED, metadata={"user": "ann"}, replaced_by="dogs"),
    Fact(1, EMAILED, metadata={"user": "ann", "votes": [1, 2.5]}),
    Fact("dogs", FORBIDDEN, metadata={"user": "bob"}),
]
POSTGRES_FORMAT_1 = """
CREATE EXTENSION vector;
CREATE TABLE entail_about (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE entail_facts (position BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL, digest TEXT NOT NULL, metadata TEXT NOT NULL, replaced_by TEXT);
CREATE INDEX entail_facts_current ON entail_facts (digest) WHERE replaced_by IS NULL;
CREATE TABLE entail_tags (tag TEXT NOT NULL, position BIGINT NOT NULL, PRIMARY KEY (tag, position));
CREATE TABLE entail_vectors (digest TEXT PRIMARY KEY, topic halfvec(384) NOT NULL, embedding BYTEA NOT NULL);
CREATE INDEX entail_vectors_topic ON entail_vectors USING hnsw (topic halfvec_cosine_ops);
"""


@pytest.fixture
def format_1(location):
    """The saved store, or its rows in PostgreSQL's tables of that format."""
    shutil.unpack_archive(FIXTURES / "facts-format-1.zip")
    if location != "facts.db":
        import psycopg

        with psycopg.connect(location) as server, contextlib.closing(sqlite3.connect("facts.db")) as saved:
            server.execute(POSTGRES_FORMAT_1)
            for table, columns in {
                "about": "name, value",
                "facts": "id, text, digest, metadata, replaced_by",
                "tags": "tag, position",
                "vectors": "digest, topic, embedding",
            }.items():
                for row in map(list, saved.execute(f"SELECT {columns} FROM entail_{table}")):
                    if table == "vectors":
                        row[1] = json.dumps(np.frombuffer(row[1], np.int8).tolist())
                    server.execute(
                        f"INSERT INTO entail_{table} ({columns}) VALUES ({', '.join(['%s'] * len(row))})", row
                    )
    return location


def assert_whole(location, judge):
    with FactStore(location, judge=judge) as store:
        assert store.facts(retired=True) == FACTS
        assert ids(store.review(ALLOWED, where={"user": "bob"}).conflicts) == ["dogs"]
        assert store.add(ALLOWED) + store.namespace("new").add(ALLOWED) == [2, 0]


def test_format_1_opens_whole(format_1, judge, memory):
    """The fixture records an earlier ready-made model, so the default takes it over and encodes its texts again."""
    assert_whole(format_1, judge)
    memory.import_jsonl("facts.jsonl")
    assert memory.facts(retired=True) == FACTS


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_a_migration_keeps_what_each_role_was_granted(format_1):
    import psycopg

    with psycopg.connect(format_1, autocommit=True) as server:
        server.execute('CREATE ROLE "100% reader?"; GRANT SELECT ON ALL TABLES IN SCHEMA public TO "100% reader?"')
        FactStore(format_1).close()
        server.execute('SET ROLE "100% reader?"')
        for table in ("entail_facts", "entail_words"):
            assert server.execute(f"SELECT count(*) FROM {table}").fetchone() == (len(FACTS),)
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                server.execute(f"DELETE FROM {table}")


def test_a_migration_that_is_killed_loses_nothing(format_1, onnx_model, judge):
    def migrate_until_the_last_step():
        Tables.index = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        FactStore(format_1)

    killed = multiprocessing.get_context("fork").Process(target=migrate_until_the_last_step)
    killed.start()
    killed.join()
    assert killed.exitcode == -signal.SIGKILL
    assert_whole(format_1, judge)


def test_format_2_opens_whole(judge, memory):
    shutil.unpack_archive(FIXTURES / "facts-format-2.zip")
    assert_whole("facts.db", judge)
    memory.import_jsonl("facts.jsonl")
    for store in (FactStore("facts.db"), memory):
        assert store.namespace("ann").facts() == [Fact(0, "It opens at nine.", context="Canteen")]
        assert store.namespace("ann").add(ALLOWED) == [2]
