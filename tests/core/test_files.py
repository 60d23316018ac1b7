import os
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sbert_entail.core.files import atomic_file, atomic_folder, locked, refuse_input_as_output


def test_a_mode_is_kept():
    for file in (Path("private.csv"), Path("folder/inner/private.csv")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
    with atomic_file(Path("private.csv")) as stream, atomic_folder(Path("folder")) as staging:
        stream.write("new")
        (staging / "inner").mkdir()
        (staging / "inner/private.csv").write_text("new")
    assert [(stat.S_IMODE(file.stat().st_mode), file.read_text()) for file in Path().rglob("*.csv")] == [
        (0o600, "new")
    ] * 2


@pytest.mark.parametrize("before", [None, 0o666, 0o400])
def test_a_file_is_no_wider_than_it_may_be(before):
    file = Path("export.jsonl")
    if before:
        file.touch()
        file.chmod(before)
    with atomic_file(file, widest_mode=0o600) as stream:
        stream.write("secret")
    assert stat.S_IMODE(file.stat().st_mode) == (before or 0o600) & 0o600


def test_an_input_is_refused_as_the_output_under_any_name():
    Path("facts.db").touch()
    Path("other.db").touch()
    Path("soft").symlink_to("facts.db")
    Path("hard").hardlink_to("facts.db")
    for output in ("./facts.db", Path("facts.db").absolute(), "soft", "hard"):
        with pytest.raises(ValueError, match="is the input facts.db"):
            refuse_input_as_output(output, ["other.db", "postgresql://here/facts", "facts.db"])
    for output in ("other.db", "new.db", os.devnull):
        refuse_input_as_output(output, ["facts.db", os.devnull])


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(Path("pipe").read_text)
        with atomic_file(Path("pipe")) as stream:
            stream.write("text")
    assert (read.result(), Path("pipe").is_fifo()) == ("text", True)


def test_a_write_clears_what_a_killed_one_left_but_not_a_live_one():
    script = """
import pathlib, sys
from sbert_entail.core.files import atomic_folder
with atomic_folder(pathlib.Path("folder")) as staging:
    (staging / sys.argv[1]).touch()
    print(flush=True)
    input()
"""
    Path("folder/.staging-area").mkdir(parents=True)
    writers = {
        name: subprocess.Popen([sys.executable, "-c", script, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for name in ("killed", "live")
    }
    for writer in writers.values():
        writer.stdout.readline()
    writers["killed"].kill()
    writers["killed"].communicate()
    with atomic_file(Path("folder/next")):
        pass
    writers["live"].communicate(b"\n")
    assert sorted(os.listdir("folder")) == [".staging-area", "live", "next"]


def test_a_folder_in_the_way_is_refused_before_anything_moves():
    Path("folder/b").mkdir(parents=True)
    with pytest.raises(FileExistsError, match="in the way"), atomic_folder(Path("folder")) as staging:
        (staging / "a").touch()
        (staging / "b").touch()
    assert os.listdir("folder") == ["b"]


def test_a_lock_has_one_holder_at_a_time_and_leaves_no_file():
    counter, start = Path("counter"), threading.Barrier(4)
    counter.write_text("0")

    def count(_):
        start.wait()
        for _ in range(25):
            with locked(Path()):
                counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert (counter.read_text(), os.listdir()) == ("100", ["counter"])
