"""The rule for threads and processes, and an index against a plain dict."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from sbert_entail import EntailmentIndex
from sbert_entail.core.errors import DataError
from sbert_entail.search import rerank
from tests.search.hashing import HashingModel, texts

MODEL = HashingModel()
QUERY = "the query"
# These processes start without torch, in a fraction of a second.
PROCESSES = multiprocessing.get_context("spawn")


def filled(count):
    index = EntailmentIndex(MODEL)
    index.add(texts(count))
    return index


def assert_own_vectors(hits):
    expected = MODEL.predict_proba([(QUERY, hit.text) for hit in hits])[:, 2]
    np.testing.assert_allclose([hit.probability for hit in hits], expected, atol=1e-4)


class IndexAgainstADict(RuleBasedStateMachine):
    ids = st.integers(0, 12) | st.sampled_from("abc")

    def __init__(self):
        super().__init__()
        self.index, self.expected, self.used, self.folder = EntailmentIndex(MODEL), {}, set(), tempfile.mkdtemp()

    @rule(new=st.lists(st.sampled_from(texts(30)), max_size=8))
    def add(self, new):
        ids = self.index.add(new)
        assert self.used.isdisjoint(ids)
        self.expected |= zip(ids, new, strict=True)
        self.used.update(ids)

    @rule(ids=st.lists(ids, max_size=3))
    def add_under_ids(self, ids):
        new = [f"named {id_}" for id_ in ids]
        if len(set(ids) - self.expected.keys()) < len(ids):
            with pytest.raises(DataError, match="used twice"):
                self.index.add(new, ids=ids)
        else:
            self.expected |= zip(self.index.add(new, ids=ids), new, strict=True)
            self.used.update(ids)

    @precondition(lambda self: self.expected)
    @rule(data=st.data())
    def remove(self, data):
        ids = data.draw(st.lists(st.sampled_from(list(self.expected)), min_size=1, max_size=3))
        with pytest.raises(DataError, match="nothing was removed"):
            self.index.remove([*ids, "unknown"])
        before, listed = iter(self.index), list(self.index)
        self.index.remove(ids)
        assert list(before) == listed
        self.expected = {id_: text for id_, text in self.expected.items() if id_ not in ids}

    @rule()
    def save_and_load(self):
        self.index.save(self.folder)
        self.index = EntailmentIndex.load(self.folder, MODEL)

    @rule()
    def pairs(self):
        order = list(self.expected)
        found = [(order.index(one.first.id), order.index(one.second.id)) for one in self.index.conflicts(None)]
        assert sorted(found) == [(i, j) for i in range(len(order)) for j in range(i + 1, len(order))]

    @invariant()
    def holds_the_same(self):
        assert [(one.id, one.text) for one in self.index] == list(self.expected.items())
        assert len(self.index) == len(self.expected)
        assert {id_ for id_ in self.used if id_ in self.index} == self.expected.keys()
        for by_topic in (False, True):
            hits = self.index.contradicting(QUERY, None, by_topic=by_topic)
            assert {hit.id: hit.text for hit in hits} == self.expected
            assert_own_vectors(hits)
        stored = list(self.expected.values())
        assert [hit.text for hit in hits] == [stored[position] for position, _ in rerank(MODEL, QUERY, stored)]

    def teardown(self):
        shutil.rmtree(self.folder)


TestIndexAgainstADict = IndexAgainstADict.TestCase
TestIndexAgainstADict.settings = settings(max_examples=15, stateful_step_count=25, derandomize=True, deadline=None)


def test_threads_search_add_and_remove_at_once():
    index = filled(3000)
    index.remove(1)

    def search(by_topic):
        for _ in range(20):
            assert_own_vectors(index.contradicting(QUERY, by_topic=by_topic))

    def remove(start):
        for id_ in range(start, 1500, 2):
            index.remove(id_)

    def add(name):
        return {index.add(text)[0]: text for text in texts(150, name)}

    with ThreadPoolExecutor(6) as pool:
        jobs = [(add, "one"), (add, "two"), (search, False), (search, True), (remove, 2), (remove, 3)]
        one, two, *_ = [job.result() for job in [pool.submit(*job) for job in jobs]]
    kept = {id_: text for id_, text in enumerate(texts(3000)) if id_ == 0 or id_ >= 1500}
    assert len(index) == len(kept) + 300
    assert {one.id: one.text for one in index} == kept | one | two
    assert_own_vectors(index.contradicting(QUERY, None))


def test_an_index_loads_whole_while_it_is_being_saved():
    index, stop = filled(200), threading.Event()
    index.save("index")

    def save():
        while not stop.wait(0.001):
            index.add(texts(2, f"round {len(index)}"))
            index.save("index")

    with ThreadPoolExecutor(2) as pool:
        savers, sizes = [pool.submit(save) for _ in range(2)], set()
        try:
            while len(sizes) < 10 and not any(saver.done() for saver in savers):
                loaded = EntailmentIndex.load("index", MODEL)
                assert list(loaded) == list(index)[: len(loaded)]
                sizes.add(len(loaded))
        finally:
            stop.set()
    assert [saver.result() for saver in savers] == [None, None]


def add_and_save(name, together):
    index = EntailmentIndex.load("index", MODEL)
    index.add(name)
    together.wait(60)
    try:
        index.save("index")
    except FileExistsError:
        raise SystemExit(3) from None


def test_of_two_processes_that_save_one_is_refused():
    filled(500).save("index")
    together = PROCESSES.Barrier(2)
    processes = {name: PROCESSES.Process(target=add_and_save, args=(name, together)) for name in ("one", "two")}
    for process in processes.values():
        process.start()
    for process in processes.values():
        process.join()
    assert sorted(process.exitcode for process in processes.values()) == [0, 3]
    added = [one.text for one in EntailmentIndex.load("index", MODEL)][500:]
    assert added == [name for name, process in processes.items() if process.exitcode == 0]


def save_until_killed(function):
    index = EntailmentIndex.load("index", MODEL)
    index.add("new")
    setattr(os, function, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    index.save("index")


@pytest.mark.parametrize(("function", "added"), [("fsync", []), ("replace", ["new"])])
def test_a_killed_save_leaves_one_whole_index_and_the_next_clears_up(function, added):
    """Once all of its files are on the disk, a save counts, and the next load completes it."""
    filled(5).save("index")
    process = PROCESSES.Process(target=save_until_killed, args=(function,))
    process.start()
    process.join()
    assert (process.exitcode, len(list(Path("index").glob(".staging-*"))) > 0) == (-signal.SIGKILL, True)
    index = EntailmentIndex.load("index", MODEL)
    assert [one.text for one in index] == texts(5) + added
    index.save("index")
    assert sorted(name[:5] for name in os.listdir("index")) == ["data-", "index"]
