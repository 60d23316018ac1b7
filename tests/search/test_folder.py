import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.core.errors import DataError, ModelError
from tests import parts
from tests.search.conftest import TEXTS

FIXTURE = parts.ROOT / "tests" / "fixtures" / "index-format-1"


def files():
    return {path: path.read_bytes() for path in Path("index").rglob("*") if path.is_file()}


def test_a_saved_index_holds_its_model_and_maps_its_vectors(index):
    index.remove(39)
    index.add('Caf\xe9\u2028"two"\nlines', ids=["7"], contexts="Menu")
    index.save("index")
    shutil.move("index", "moved")
    loaded = EntailmentIndex.load("moved")
    assert list(loaded) == list(index)
    assert loaded.conflicts() == index.conflicts()
    assert isinstance(loaded._table.snapshot.vectors.base, np.memmap)
    assert loaded.add("New.") == [40]
    assert {path.suffix for path in Path("moved").rglob("*.*")} == {".json", ".jsonl", ".npy", ".safetensors", ".md"}


def test_format_1_still_opens():
    index, expected = EntailmentIndex.load(FIXTURE), json.loads(FIXTURE.with_suffix(".json").read_text())
    hits = index.contradicting(expected["query"])
    assert [[hit.id, hit.text] for hit in hits] == [hit[:2] for hit in expected["hits"]]
    np.testing.assert_allclose([hit.probability for hit in hits], [hit[2] for hit in expected["hits"]], atol=1e-4)


def test_format_2_still_opens():
    """The fixture borrows the model and the vectors of the first."""
    shutil.copytree(FIXTURE, "index")
    shutil.copytree(FIXTURE.with_name("index-format-2"), "index", dirs_exist_ok=True)
    first, second = EntailmentIndex.load(FIXTURE), EntailmentIndex.load("index")
    assert list(second) == [dataclasses.replace(one, context="Garden") for one in first]


def test_changes_reach_the_disk_only_by_saving(index):
    index.save("index")
    before, loaded = files(), EntailmentIndex.load("index", index.model)
    loaded.remove([0, 5])
    expected = loaded.conflicts()
    assert files() == before
    loaded.save("index")
    assert EntailmentIndex.load("index", index.model).conflicts() == loaded.conflicts() == expected
    assert len(files()) == len(before)
    with pytest.raises(FileExistsError, match="another index"):  # It would undo the other's save.
        index.save("index")
    index.save("index", overwrite=True)
    assert len(EntailmentIndex.load("index", index.model)) == len(TEXTS)


def test_an_empty_index_saves(trained):
    Path("index").mkdir()
    EntailmentIndex(trained).save("index")
    assert EntailmentIndex.load("index", trained).add(TEXTS[:2]) == [0, 1]


def test_a_failed_save_leaves_the_old_index(index, monkeypatch):
    index.save("index")
    before = files()
    index.add("More.")

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        index.save("index")
    assert files() == before


def test_other_files_are_left_alone(index):
    Path("notes.txt").write_text("Mine.")
    with pytest.raises(FileExistsError, match="other files"):
        index.save(".")
    with pytest.raises(NotADirectoryError):
        index.save("notes.txt", overwrite=True)
    with pytest.raises(FileNotFoundError, match="no index.json"):
        EntailmentIndex.load(".")


def test_another_model_is_refused(index):
    index.save("index")
    index.model[1].linear.weight.data += 0.01 * torch.randn(64, 32, generator=torch.manual_seed(0))
    with pytest.raises(ModelError, match="another model"):
        EntailmentIndex.load("index", index.model)


@pytest.mark.parametrize("name", ["index.json", "*/vectors.npy", "*/statements.jsonl", "*/model/model.safetensors"])
@pytest.mark.parametrize("harm", ["cut", "changed", "missing"])
def test_damage_is_reported(name, harm):
    shutil.copytree(FIXTURE, "index")
    (path,) = Path("index").glob(name)
    content = path.read_bytes()
    if harm == "missing":
        path.unlink()
    else:
        path.write_bytes(content[: len(content) // 2] + (harm == "changed") * b"\x3f" * (-(-len(content) // 2)))
    with pytest.raises((DataError, FileNotFoundError), match="is damaged|no index.json"):
        EntailmentIndex.load("index")


@pytest.mark.parametrize(("change", "message"), [({"format_version": 99}, "Upgrade"), ({"data": "../x"}, "damaged")])
def test_a_description_is_checked(change, message):
    shutil.copytree(FIXTURE, "index")
    path = Path("index/index.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DataError, match=message):
        EntailmentIndex.load("index")


def test_an_index_of_the_onnx_model_needs_neither_torch_nor_numba(onnx_model):
    script = """
import sys
from sbert_entail import EntailmentIndex, search
from sbert_entail.runtime.onnx_model import OnnxEntailmentModel
index = EntailmentIndex(OnnxEntailmentModel.pretrained())
index.add(["The lift is out of order.", "The canteen sells soup."])
index.save("index")
loaded = EntailmentIndex.load("index")
assert loaded.contradicting("The lift works.", by_topic=True) == index.contradicting("The lift works.", by_topic=True)
many = index.model.encode(["The lift works."] * 600)
index.model.proba_matrix(many, many)
print(sorted({"torch", "numba"} & sys.modules.keys()))
"""
    assert parts.python("-c", script).stdout == "[]\n"


def test_the_two_kinds_of_the_ready_made_model_open_each_others_indexes(ready, onnx_model):
    torch_model = EntailmentIndex().model
    assert isinstance(torch_model, EntailmentModel)
    for first, second in ((torch_model, onnx_model), (onnx_model, torch_model)):
        index = EntailmentIndex(first)
        index.add(TEXTS[:5])
        index.save("index", overwrite=True)
        expected = {hit.id: hit.probability for hit in index.entailing(TEXTS[0])}
        hits = EntailmentIndex.load("index", second).entailing(TEXTS[0])
        assert {hit.id: hit.probability for hit in hits} == pytest.approx(expected, abs=0.1)
