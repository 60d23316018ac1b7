"""The ready-made models on ONNX Runtime: their cache, their start, and their agreement with torch."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from sbert_entail import ready_made
from sbert_entail.core.errors import HubError, ModelError
from sbert_entail.core.light import FULL_ONLY
from sbert_entail.runtime import session
from sbert_entail.runtime.cache import ready_made_folder, ready_made_session
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.onnx_model import OnnxEntailmentModel
from sbert_entail.runtime.opening import open_judge, open_model
from tests import parts

EMBEDDINGS = ready_made.ReadyMade("embeddings")
PAIR = ("A dog runs in the park.", "An animal is outside.")
# Runs a command as in the light install.
LIGHT = f"""
import sys
sys.modules.update(dict.fromkeys({sorted(FULL_ONLY)}))
from sbert_entail.cli.main import main
sys.exit(main())
"""


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def test_it_agrees_with_torch(onnx_model, ready):
    expected = open_model("ready-made", prefer_torch=True).predict_proba(parts.PAIRS)
    np.testing.assert_allclose(onnx_model.predict_proba(parts.PAIRS), expected, atol=0.04)


def test_the_setting_for_processors_without_vnni_changes_no_answer(onnx_model, monkeypatch):
    monkeypatch.setattr(session, "_int8_sums_saturate", lambda: True)
    np.testing.assert_allclose(OnnxEntailmentModel("ready-made").encode(PAIR), onnx_model.encode(PAIR), atol=1e-4)


def test_an_embedding_does_not_depend_on_its_batch(onnx_model, monkeypatch):
    monkeypatch.setattr(session, "usable_cores", lambda: 3)
    monkeypatch.setattr(session, "_TOKENISED_AT_ONCE", 7)
    texts = [text for pair in parts.PAIRS for text in pair]
    np.testing.assert_allclose(onnx_model.encode(texts), [onnx_model.encode(text) for text in texts], atol=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_embeddings_entail_nothing_that_they_cut_off_or_cannot_read(onnx_model):
    start = "The garden was quiet that morning. " * 50
    pairs = [("Backups: ✅", "Backups: ❌"), (f"{start}It rained.", f"{start}It stayed dry."), ("Backups: ✅",) * 2]
    pairs.append((onnx_model.encode(PAIR[0]), PAIR[1]))
    assert (onnx_model.predict_proba(pairs)[:, 0] > 0).tolist() == [False, False, True, True]


def test_cached_models_need_no_torch_no_request_and_no_write(onnx_model, judge, hub):
    def files():
        return {path: path.stat().st_mtime_ns for path in Path(constants.HF_HOME).rglob("*")}

    before, facts = files(), parts.ROOT / "examples" / "data" / "facts.txt"
    for command in (["predict", *PAIR], ["predict", "--judge", *PAIR], ["predict", "--model", "ready-made", *PAIR]):
        assert parts.python("-c", LIGHT, *command).stdout.startswith("entailment (")
    assert files() == before
    assert parts.python("-c", LIGHT, "conflicts", facts, "--top-k", 1).stdout
    written = {path.name for path, time in files().items() if path.is_file() and time != before.get(path)}
    assert not hub.requests and written == {"answers-1.sqlite"}  # The command's cache, which it can do without.


def test_what_needs_torch_says_what_to_install():
    done = parts.python("-c", LIGHT, "predict", "--explain", *PAIR, check=False)
    assert done.returncode == 1 and "pip install ." in done.stderr and "Traceback" not in done.stderr


def test_two_processes_that_start_at_once_build_it_once(empty_cache, ready):
    command = [sys.executable, "-c", LIGHT, "download", "--only", "embeddings"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in "12"]
    outputs = [process.communicate(timeout=300) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert sum("Preparing" in errors for _, errors in outputs) == 1
    assert all(str(ready_made_folder(EMBEDDINGS)) in printed for printed, _ in outputs)
    assert OnnxEntailmentModel.pretrained().predict(PAIR) == "entailment"


def test_a_damaged_cache_is_built_again(onnx_model, empty_cache, real_base):
    folder = ready_made_folder(EMBEDDINGS)
    onnx_model.save(folder)
    with (folder / "model.onnx_data").open("r+b") as weights:
        weights.seek(-500_000, os.SEEK_END)
        weights.write(bytes(10_000))
    rebuilt = ready_made_session(EMBEDDINGS, real_base["folder"])
    np.testing.assert_allclose(rebuilt.run(PAIR), onnx_model.encode(PAIR), atol=1e-4)


def test_a_cache_that_cannot_be_written_names_the_remedy(empty_cache):
    empty_cache.touch()
    with pytest.raises(OSError, match="sbert-entail download"):
        OnnxEntailmentModel.pretrained()


@pytest.fixture
def extra_judge(tmp_path, monkeypatch):
    """A copy of the small judge as one more size, in a copy of the package's folder."""
    source = ready_made.ReadyMade("judge").folder
    monkeypatch.setattr(ready_made, "FOLDER", tmp_path / "package")
    shutil.copytree(source, ready_made.FOLDER / "judge-extra", ignore=shutil.ignore_patterns("*.json"))
    return ready_made.ReadyMade("judge", "ready-made-extra")


def test_a_size_needs_only_a_folder_and_its_settings_no_new_graph(judge, extra_judge, empty_cache, real_judge_base):
    built = ready_made_session(extra_judge, real_judge_base["folder"]).path
    (extra_judge.folder / "search.json").write_text('{"floor": 0.5}')
    opened = open_judge("ready-made-extra")
    assert (opened.name, opened.settings) == ("ready-made-extra", {"search": {"floor": 0.5}})
    assert ready_made_folder(extra_judge) == built and opened.fingerprint() == judge.fingerprint()
    with (extra_judge.folder / "weights.safetensors").open("ab") as weights:
        weights.write(b"?")
    assert ready_made_folder(extra_judge) != built


def test_a_size_that_is_not_shipped_is_named(extra_judge, hub):
    with pytest.raises(ModelError, match='no embeddings "ready-made-extra"'):
        open_model("ready-made-extra")
    with pytest.raises(ModelError, match='no judge "ready-made-huge". Give "ready-made-extra"'):
        Judge("ready-made-huge")
    assert not hub.requests


def test_a_first_use_with_no_network_says_what_to_do(empty_cache, hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(empty_cache))
    monkeypatch.setattr("time.sleep", lambda _: None)  # The client waits between its retries.
    hub.drop = "/"
    with pytest.raises(HubError, match="must download its base model .* `sbert-entail download`"):
        Judge()


def test_only_a_model_in_a_folder_of_that_name_hides_the_ready_made_one():
    Path("ready-made/checkpoints").mkdir(parents=True)
    assert ready_made.is_name("ready-made")
    Path("ready-made/config.json").write_text("{}")
    assert not ready_made.is_name("ready-made")
    assert ready_made.find("embeddings", None) == EMBEDDINGS


def test_a_graph_is_the_same_whatever_the_threads_that_built_it(judge, empty_cache, ready_judge):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "3")
    script = "from sbert_entail import Judge; print(Judge('ready-made').fingerprint())"
    assert parts.python("-c", script, env=os.environ | threads).stdout.strip() == judge.fingerprint()


@pytest.mark.parametrize(
    ("files", "threads", "expected"),
    [
        ({"cpu.max": "max 100000"}, "", 8),
        ({"cpu.max": "150000 100000"}, "", 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "0", 8),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, "", 1),
        ({}, "3", 3),
    ],
)
def test_the_cores_are_those_that_the_process_may_use(files, threads, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    monkeypatch.setattr(session, "_CGROUP", tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    Path("cpu").mkdir()
    for name, content in files.items():
        Path(name).write_text(content)
    assert session.usable_cores() == expected


def test_the_light_install_asks_for_the_same_versions_as_the_full_one():
    full, light = (
        tomllib.loads((parts.ROOT / name / "pyproject.toml").read_text())["project"] for name in ("", "light")
    )
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert light["optional-dependencies"].items() <= full["optional-dependencies"].items()
    assert all(light[key] == full[key] for key in ("scripts", "license", "requires-python"))
