"""Shared fixtures. Importing torch takes seconds, so only the fixtures that need it import it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from sbert_entail.ready_made import DEFAULT, LARGE, MULTILINGUAL, ReadyMade
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.onnx_model import OnnxEntailmentModel
from tests import outside, parts
from tests.loopback_hub import files_in
from tests.postgres import postgres_server, postgres_url  # noqa: F401


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return parts.make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def plain(encoder):
    from sentence_transformers import SentenceTransformer
    from transformers import set_seed

    set_seed(0)
    return SentenceTransformer(encoder, device="cpu")


@pytest.fixture(scope="session")
def saved(encoder, tmp_path_factory):
    """A trained model's folder. Tests that change it take a copy."""
    from transformers import set_seed

    from sbert_entail import EntailmentModel, EntailmentTrainer

    folder = tmp_path_factory.mktemp("saved")
    set_seed(0)
    model = EntailmentModel(encoder, device="cpu")
    model.add_projection(64)
    settings = parts.arguments(
        output_dir=folder / "run", max_steps=150, learning_rate=2e-3, per_device_train_batch_size=16
    )
    EntailmentTrainer(model=model, args=settings, train_dataset=parts.SEEN.to_dataset()).train()
    model.save(folder / "model")
    return folder / "model"


@pytest.fixture
def trained(saved):
    from sbert_entail import EntailmentModel

    return EntailmentModel(saved, device="cpu")


@pytest.fixture(scope="session")
def wordnet():
    if not Path(os.getenv("WNSEARCHDIR") or "/usr/share/wordnet", "data.noun").exists():
        pytest.skip("needs WordNet: apt install wordnet-base")


@pytest.fixture(scope="session")
def real_base():
    return outside.base_of(ReadyMade("embeddings"))


@pytest.fixture(scope="session")
def real_judge_base():
    return outside.base_of(ReadyMade("judge"))


@pytest.fixture(scope="session")
def onnx_model():
    """The ready-made model. It stays in this run's cache, where commands and other processes find it."""
    outside.put_in_cache(ReadyMade("embeddings"))
    return OnnxEntailmentModel.pretrained()


@pytest.fixture(scope="session")
def judge():
    """The small judge. Stores and checks ask the large one too, so both stay in this run's cache."""
    for name in (DEFAULT, LARGE):
        outside.put_in_cache(ReadyMade("judge", name))
    return Judge()


@pytest.fixture(scope="session")
def multilingual():
    """The name of the multilingual embeddings and judge, which stay in this run's cache."""
    for kind in ("embeddings", "judge"):
        outside.put_in_cache(ReadyMade(kind, MULTILINGUAL))
    return MULTILINGUAL


@pytest.fixture(scope="session")
def large_judge(judge):
    return Judge(LARGE)


@pytest.fixture(scope="session")
def tiny_judge(encoder, tmp_path_factory):
    """The folder of an untrained cross-encoder that reads 32 tokens, and whose answers vary with the pair."""
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, set_seed

    folder = tmp_path_factory.mktemp("judge")
    set_seed(0)
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    config = BertConfig.from_pretrained(encoder, id2label=labels, initializer_range=0.2)
    BertForSequenceClassification(config).save_pretrained(folder)
    BertTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return folder


@pytest.fixture
def ready(hub, encoder, real_base):
    """The loopback Hub has the real base encoder at its pinned revision, and the tiny one on the main branch."""
    serve_base(hub, encoder, real_base)


@pytest.fixture
def ready_judge(hub, encoder, real_judge_base):
    """The same for the judge's base, which saving the ready-made judge or running it on torch downloads."""
    serve_base(hub, encoder, real_judge_base)


@pytest.fixture
def ready_large_judge(hub, encoder):
    serve_base(hub, encoder, outside.base_of(ReadyMade("judge", LARGE)))


def serve_base(hub, encoder, base):
    hub.publish(base["model"], Path(encoder))
    hub.repos["models", base["model"]].commits[base["revision"]] = files_in(base["folder"])


@pytest.fixture
def pairs_file(tmp_path):
    parts.dataset(64).to_parquet(tmp_path / "pairs.parquet")
    return "pairs.parquet"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        assert self.status == 1
        assert "Traceback" not in self.err
        return self.err.rpartition("Error: ")[2]


@pytest.fixture
def cli(capsys):
    from sbert_entail.cli.main import main

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run
