import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sbert_entail.core.folders import Layout
from sbert_entail.core.model_folder import MODEL_FOLDER
from tests.loopback_hub import files_in

OLD = dict.fromkeys(
    ["adapter_config.json", "config.json", "modules.json", "vocab.txt", "1_Pooling/config.json"], b"old"
)
NEW = dict.fromkeys(["config.json", "modules.json", "model.safetensors", "1_Dense/config.json"], b"new")
USERS = dict.fromkeys(
    ["notes.txt", "model_v1.safetensors", "checkpoints/checkpoint-1/config.json", "1_Trial/config.json"], b"mine"
)
FOLDER = Path("model")
# Saves, and dies without any cleaning up just before its nth change to the file system.
KILLED_SAVE = """
import itertools, os, pathlib, sys
from sbert_entail.core.model_folder import MODEL_FOLDER
changes = itertools.count()
def die(event, _):
    if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == int(sys.argv[1]):
        os._exit(9)
with MODEL_FOLDER.replacing(pathlib.Path("model")) as staging:
    for name in sys.argv[2:]:
        (staging / name).parent.mkdir(exist_ok=True)
        (staging / name).write_text("new")
    sys.addaudithook(die)
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def save(files):
    with MODEL_FOLDER.replacing(FOLDER) as staging:
        write(staging, files)


def visible(folder=FOLDER):
    return {name: content for name, content in files_in(folder).items() if not name.startswith(".")}


def test_a_save_that_is_killed_at_any_step_leaves_the_old_model_or_the_new():
    found = []
    for step in itertools.count():
        shutil.rmtree(FOLDER, ignore_errors=True)
        write(FOLDER, OLD | USERS)
        if subprocess.run([sys.executable, "-c", KILLED_SAVE, str(step), *NEW]).returncode != 9:
            break
        if (FOLDER / "config.json").exists():  # Without it, the stock libraries load nothing.
            assert visible() in (OLD | USERS, NEW | USERS)
        copy = shutil.copytree(FOLDER, Path(f"copy-{step}"))
        found.append(MODEL_FOLDER.read(copy, lambda copy=copy: visible(copy)))
        assert found[-1] in (OLD | USERS, NEW | USERS)
        save(OLD)
        assert files_in(FOLDER) == OLD | USERS
        assert not list(FOLDER.glob(".*"))
    assert (found[0], found[-1], files_in(FOLDER)) == (OLD | USERS, NEW | USERS, NEW | USERS)


def test_nothing_is_deleted_from_a_folder_that_held_no_model():
    write(FOLDER, {"vocab.txt": b"mine"})
    save(NEW)
    assert files_in(FOLDER) == NEW | {"vocab.txt": b"mine"}


def test_a_load_that_overlaps_with_a_save_is_repeated():
    def load():
        first = (FOLDER / "modules.json").read_text()
        if first == "old":
            save(NEW)
        return first, (FOLDER / "config.json").read_text()

    save(OLD)
    assert MODEL_FOLDER.read(FOLDER, load) == ("new", "new")
    assert sorted(os.listdir(FOLDER)) == ["1_Dense", "config.json", "model.safetensors", "modules.json"]


def test_a_layout_deletes_the_subfolders_that_it_owns_unless_its_check_objects():
    layout = Layout(("index.json",), owns=lambda name: name == "data")
    write(FOLDER, {"index.json": b"old", "data/deep/old.bin": b"old", "notes.txt": b"mine"})

    def check():
        if (FOLDER / "index.json").read_bytes() != b"old":
            raise FileExistsError

    with pytest.raises(FileExistsError), layout.replacing(FOLDER, check) as slower:
        write(slower, {"index.json": b"slower"})
        with layout.replacing(FOLDER, check) as staging:
            write(staging, {"index.json": b"new", "data/new.bin": b"new"})
    assert files_in(FOLDER) == {"index.json": b"new", "data/new.bin": b"new", "notes.txt": b"mine"}


def test_saves_that_overlap_all_succeed_and_keep_private_files_private():
    write(FOLDER, NEW)
    for name in NEW:
        (FOLDER / name).chmod(0o600)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, [NEW] * 200))
    assert files_in(FOLDER) == NEW
    assert {(FOLDER / name).stat().st_mode & 0o777 for name in NEW} == {0o600}
