import contextlib
import multiprocessing
import os
import random
import shutil
import sqlite3
import stat
import threading
import time
from pathlib import Path

import pytest

from sbert_entail import FactStore
from sbert_entail.facts.filters import word_digest
from tests import parts
from tests.facts.conftest import ALLOWED, FORBIDDEN, SCENES, ids


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_other_files_are_refused_untouched():
    Path("notes.txt").write_text("Some notes.")
    with contextlib.closing(sqlite3.connect("live.db")) as other:
        other.executescript("PRAGMA journal_mode = WAL; CREATE TABLE facts (text); INSERT INTO facts VALUES ('a')")
        for suffix in ("", "-wal"):  # As its program would leave it in a crash.
            shutil.copy(f"live.db{suffix}", f"crashed.db{suffix}")
    before = files()
    for name in ("notes.txt", "live.db", "crashed.db", "."):
        with pytest.raises(ValueError, match="not a fact store"):
            FactStore(name)
    assert files() == before


@pytest.mark.parametrize(
    "harm",
    [
        lambda size: 20_000,
        lambda size: size - 5000,
        lambda size: size - 1,
        "UPDATE entail_facts SET metadata = '{\"user'",
        "UPDATE entail_facts SET metadata = '[1]'",
        "UPDATE entail_facts SET text = CAST(x'ff' AS TEXT)",
        "UPDATE entail_about SET value = '{' WHERE name = 'model'",
        "DELETE FROM entail_about WHERE name = 'format_version'",
        "UPDATE entail_vectors SET topic = x'00'",
        "DROP TABLE entail_vectors",
    ],
)
def test_a_damaged_file_says_so(onnx_model, harm):
    with FactStore("facts.db", model=onnx_model) as store:
        store.add(ALLOWED)
    if callable(harm):
        os.truncate("facts.db", harm(os.path.getsize("facts.db")))
    else:
        with contextlib.closing(sqlite3.connect("facts.db")) as other:
            other.executescript(harm)
    with pytest.raises(ValueError, match="facts.db is damaged"):
        FactStore("facts.db", model=onnx_model).search(ALLOWED)


def test_an_export_is_never_the_store_nor_more_readable(onnx_model):
    with FactStore("facts.db", model=onnx_model) as store:
        store.add(ALLOWED)
        os.symlink("facts.db", "soft")
        os.link("facts.db", "hard")
        for name in ("facts.db", "./facts.db", "soft", "hard"):
            with pytest.raises(ValueError, match="would destroy"):
                store.export_jsonl(name, overwrite=True)
        Path("facts.jsonl").touch(0o644)
        os.chmod("facts.db", 0o600)
        store.export_jsonl("facts.jsonl", overwrite=True)
        assert (len(store), stat.S_IMODE(os.stat("facts.jsonl").st_mode)) == (1, 0o600)


def test_a_child_that_is_forked_during_a_write_can_write(onnx_model):
    store, is_writing = FactStore("facts.db", model=onnx_model), threading.Event()

    def write_slowly():
        with store._tables.writing():
            is_writing.set()
            time.sleep(0.3)

    (writer := threading.Thread(target=write_slowly)).start()
    is_writing.wait()
    child = multiprocessing.get_context("fork").Process(target=store.add, args=[ALLOWED], daemon=True)
    child.start()
    child.join(60)
    writer.join()
    assert (child.exitcode, len(store)) == (0, 1)


def test_the_one_file_is_small_and_forgets_what_is_removed(onnx_model):
    with FactStore("facts.db", model=onnx_model) as store:
        store.add(ALLOWED, metadata={"secret": "hunter2"})
        empty = Path("facts.db").stat().st_size
        store.add(SCENES[:200], metadata={"user": "ann"})
        store.remove(0)
        ((name, content),) = files().items()
    assert name == "facts.db"
    assert len(content) - empty < 200 * 3000
    assert b"hunter2" not in content
    assert ALLOWED.encode() not in content
    assert word_digest("", "allow").encode()[2:] not in content


def test_nothing_acknowledged_is_lost_in_a_kill(onnx_model):
    """Each fact replaces the one before, so half a transaction would leave two current facts, or none."""

    def write(pipe):
        store = FactStore("facts.db", model=onnx_model)
        while True:
            pipe.send(store.add(random.choice(SCENES), replaces=ids(store)))

    for moment in range(8):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        writer = multiprocessing.get_context("fork").Process(target=write, args=[sender])
        writer.start()
        sender.close()
        acknowledged = receiver.recv()
        time.sleep(moment / 300)
        writer.kill()
        writer.join()
        with contextlib.suppress(EOFError):
            while True:
                acknowledged += receiver.recv()
        with FactStore("facts.db", model=onnx_model, judge=False) as store:
            assert set(acknowledged) <= set(ids(store.facts(retired=True)))
            assert len(store) == len(store.contradicting(ALLOWED, threshold=None)) == 1


def test_the_default_path_imports_nothing_heavy(onnx_model, judge):
    program = f"""
import sys
from sbert_entail import FactStore
from sbert_entail.cli.main import main
store = FactStore("facts.db")
store.add({ALLOWED!r})
assert store.review({FORBIDDEN!r}).conflicts
assert main(["conflicts", "facts.db"]) == 0
print(sorted({{"torch", "datasets", "numba", "psycopg"}} & set(sys.modules)))
"""
    assert parts.python("-c", program).stdout.splitlines()[-1] == "[]"
