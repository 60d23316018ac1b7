import subprocess
import sys

import pytest
from huggingface_hub import ModelCard

from sbert_entail.core.hub import fetch, push, read_files
from sbert_entail.core.readme import write_readme
from tests.loopback_hub import TOKEN

MARK = "entailment_judge.json"
OURS = {MARK, "config.json", "model.safetensors", "README.md"}
FILES = ("config.json", "model.safetensors", "tokenizer.json")
OLDER_MODEL = [
    *("config.json", "modules.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt", "spm.model"),
    *("pytorch_model.bin", "tf_model.h5", "model-00001-of-00002.safetensors", "model.safetensors.index.json"),
    *("adapter_config.json", "1_Pooling/config.json", "2_Dense/pytorch_model.bin", "sentence_bert_config.json"),
    *("onnx/model.onnx", "onnx/model_qint8_arm64.onnx", "openvino/openvino_model.xml", "entailment_head.json"),
]


def publish(notes="", metadata=None, during=lambda: None, **options):
    def write(folder, repo_id):
        for name in OURS:
            (folder / name).write_text("new")
        write_readme(folder, f"# {repo_id}", metadata or {"tags": ["ours"]}, replaces=folder / "none", notes=notes)
        during()

    return push(write, "user/nli", mark=MARK, token=TOKEN, **options)


def repo(hub):
    return hub.repos["models", "user/nli"]


def readme(hub):
    return repo(hub).files()["README.md"].decode()


def edit_readme(hub, text):
    repo(hub).commit(repo(hub).files() | {"README.md": text.encode()})


def test_an_older_model_goes_with_its_card_and_other_files_stay(hub):
    others = {".gitattributes": b"", "LICENSE": b"", "images/config.json": b"", "train_config.json": b""}
    card = {"README.md": b"---\nlicense: mit\n---\n# The older model"}
    hub.publish("user/nli", dict.fromkeys(OLDER_MODEL, b"old") | others | card)
    publish(exist_ok=True)
    assert set(repo(hub).files()) == OURS | set(others)
    assert "older" not in readme(hub)
    assert ModelCard(readme(hub)).data.license is None
    assert len(repo(hub).commits) == 2


def test_the_guard_reads_the_branch_that_is_pushed_to(hub):
    publish()
    repo(hub).commit({"config.json": b"theirs"}, "v2")
    with pytest.raises(OSError, match="at v2 holds something other"):
        publish(revision="v2")
    assert repo(hub).files("v2") == {"config.json": b"theirs"}

    publish(revision="v3")
    repo(hub).commit({"config.json": b"theirs"})
    publish(revision="v3", notes="Again.")
    assert repo(hub).files("v3")["README.md"].endswith(b"Again.")
    assert repo(hub).files() == {"config.json": b"theirs"}


def test_a_pull_request_changes_no_branch(hub):
    hub.publish("user/nli", {"vocab.txt": b"theirs"})
    assert publish(create_pr=True).endswith("/discussions/1")
    assert (set(repo(hub).files()), set(repo(hub).files("refs/pr/1"))) == ({"vocab.txt"}, OURS)


def test_a_branch_that_changes_during_the_push_is_not_overwritten(hub):
    with pytest.raises(OSError, match="Someone else has just changed the branch"):
        publish(during=lambda: repo(hub).commit({"config.json": b"theirs"}))
    assert repo(hub).files() == {"config.json": b"theirs"}


def test_what_was_added_on_the_hub_is_kept(hub):
    publish(notes="First.\n", metadata={"tags": ["ours"], "base_model": "user/base"})
    edit_readme(hub, readme(hub).replace("- ours", "- ours\n- legal\nlicense: mit") + "\nFrom the Hub.\n")
    for _ in range(2):
        publish(notes="First.\n\nFrom here.\n")
        assert readme(hub).endswith("-->\nFirst.\n\nFrom the Hub.\n\nFrom here.\n")
        assert ModelCard(readme(hub)).data.to_dict() == {"tags": ["ours", "legal"], "license": "mit"}

    edit_readme(hub, "A card written anew.")
    publish(replace_card=False)
    assert readme(hub) == "A card written anew."
    publish()
    assert readme(hub).endswith("-->\nA card written anew.\n")


@pytest.mark.parametrize("spelling", ["Apache-2.0", "Apache 2.0"])
def test_a_licence_gets_the_hubs_spelling(hub, spelling):
    publish(metadata={"license": spelling})
    assert ModelCard(readme(hub)).data.license == "apache-2.0"


def test_a_refused_card_gives_the_hubs_reason(hub):
    with pytest.raises(OSError, match=r'"license" must be one of \[apache-2.0.*Correct that'):
        publish(metadata={"license": "my own"})


def test_a_pinned_model_is_fetched_once(hub, monkeypatch):
    hub.publish("user/nli", dict.fromkeys([*FILES, "large.bin"], b"bytes"))
    commit = repo(hub).branches["main"]
    folder = fetch("user/nli", FILES, commit, cache_folder="cache")
    assert {file.name for file in folder.iterdir()} == set(FILES)
    hub.requests.clear()
    assert fetch("user/nli", FILES, commit, cache_folder="cache").samefile(folder)
    assert not hub.requests

    (folder / "model.safetensors").unlink()
    assert (fetch("user/nli", FILES, commit, cache_folder="cache") / "model.safetensors").exists()
    monkeypatch.setattr("time.sleep", lambda _: None)  # The client waits between its retries.
    hub.drop = "/"
    with pytest.raises(OSError, match="could not be read from the Hub or the cache"):
        fetch("user/nli", FILES, commit, cache_folder="empty")


@pytest.mark.parametrize("fault", ["fail", "drop"])
def test_a_file_is_missing_only_if_the_hub_says_so(hub, monkeypatch, caplog, fault):
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.publish("user/nli", {"config.json": b"{}", "entailment_head.json": b"{}"})
    assert read_files("user/nli", ["config.json", "absent.json"], cache_folder="cache") == {"config.json": b"{}"}
    assert not caplog.text
    setattr(hub, fault, ".json")
    with pytest.raises(OSError, match="try again later"):
        read_files("user/nli", ["entailment_head.json"], cache_folder="cache")
    # What the cache has learned still holds.
    assert read_files("user/nli", ["config.json", "absent.json"], cache_folder="cache") == {"config.json": b"{}"}


def test_a_mirrors_plain_refusal_means_a_missing_file(hub, monkeypatch):
    monkeypatch.setattr(hub, "is_mirror", True)
    hub.publish("user/nli", {"config.json": b"{}"})
    assert read_files("user/nli", ["config.json", "absent.json"], cache_folder="cache") == {"config.json": b"{}"}


def test_importing_loads_no_client():
    script = "import sys, sbert_entail.core.hub; assert not {'huggingface_hub', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
