"""Saving over what is there, loading what is incomplete, and using one model from many threads."""

import copy
import errno
import pickle
import resource
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from sbert_entail import EntailmentLoss, EntailmentModel
from sbert_entail.core.model_folder import MODEL_FOLDER
from sbert_entail.model.entailment_model import find_head, projection_of
from tests.loopback_hub import files_in
from tests.parts import PAIRS


class OwnEncoder(SentenceTransformer):
    def greet(self):
        return "hello"


def test_saving_over_an_adapter_model_leaves_the_new_model_and_the_users_files(plain, trained):
    plain.add_adapter(pytest.importorskip("peft").LoraConfig(r=2, target_modules=["query"]))
    plain.save("out", create_model_card=False)
    Path("out/special_tokens_map.json").write_text('{"unk_token": "<unk>"}')
    Path("out/notes.txt").write_text("mine")
    shutil.copytree("out/1_Pooling", "out/checkpoints/checkpoint-1/1_Pooling")
    trained.save("out")
    trained.save("alone")
    ours = set(files_in(Path("alone")))
    assert set(files_in(Path("out"))) == ours | {"notes.txt", "checkpoints/checkpoint-1/1_Pooling/config.json"}
    assert {name for name in ours if not MODEL_FOLDER.owns(name)} == {"README.md"}
    np.testing.assert_array_equal(EntailmentModel("out").predict_proba(PAIRS), trained.predict_proba(PAIRS))


def test_loading_finishes_a_save_that_was_stopped_between_its_renames(encoder, trained, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    shutil.copytree(encoder, "out")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("os.replace", stop)
        trained.save("out")
    np.testing.assert_array_equal(EntailmentModel("out").predict_proba(PAIRS), trained.predict_proba(PAIRS))


def test_no_room_for_the_weights_is_an_os_error(saved, trained):
    shutil.copytree(saved, "out")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            trained.save("out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert files_in(Path("out")) == files_in(saved)


@pytest.mark.parametrize(
    "file",
    ["tokenizer.json", "tokenizer_config.json", "modules.json", "1_Dense/config.json", "2_Pooling/config.json"],
)
def test_a_missing_file_is_named(saved, file):
    (shutil.copytree(saved, Path("copy")) / file).unlink()
    with pytest.raises(ValueError, match=f"model in copy has no {file}"):
        EntailmentModel("copy")


def test_a_plain_encoder_without_its_tokenizer_is_refused(encoder):
    shutil.copytree(encoder, "copy", ignore=shutil.ignore_patterns("token*", "vocab*"))
    with pytest.raises(ValueError, match="has no tokenizer.json"):
        EntailmentModel("copy")


def test_the_ready_made_model_refuses_another_backend(hub):
    with pytest.raises(ValueError, match="backend='openvino'.*save this model"):
        EntailmentModel.pretrained(backend="openvino")
    assert not hub.requests


def test_a_model_predicts_in_the_middle_of_its_save(trained, monkeypatch):
    expected, during, save_pooling = trained.predict_proba(PAIRS), [], trained[2].save

    def predict_then_save(*arguments, **options):
        with ThreadPoolExecutor() as pool:
            during.append(pool.submit(trained.predict_proba, PAIRS).result(timeout=60))
        save_pooling(*arguments, **options)

    monkeypatch.setattr(trained[2], "save", predict_then_save)
    trained.save("out")
    np.testing.assert_array_equal(during, [expected])


def test_a_thread_that_finishes_does_not_switch_dropout_on_for_another(trained):
    expected = trained.predict_proba(PAIRS)
    inside, leave = ([threading.Event() for _ in range(2)] for _ in range(2))
    turns = iter(range(2))

    def wait(*_):
        turn = next(turns)
        inside[turn].set()
        leave[turn].wait(60)

    trained.train()
    trained[0].register_forward_pre_hook(wait)
    with ThreadPoolExecutor(2) as pool:
        running = []
        for event in inside:
            running.append(pool.submit(trained.predict_proba, PAIRS))
            event.wait(60)
        for event, prediction in zip(leave, running, strict=True):
            event.set()
            np.testing.assert_array_equal(prediction.result(), expected)
    assert trained.training


def test_many_threads_predict_explain_and_save_at_once(saved, trained):
    model = EntailmentModel(saved, device="cpu")
    jobs = [
        lambda model: model.predict_proba(PAIRS).tolist(),
        lambda model: model.encode(PAIRS[0][0], prompt="A boy. ").tolist(),
        lambda model: model.explain(*PAIRS[0]).to_dict(),
        lambda model: model.save("out"),
    ]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda job: job(model), jobs * 6))
    np.testing.assert_array_equal(EntailmentModel("out", device="cpu").predict_proba(PAIRS), results[0])
    assert results == [job(trained) for job in jobs] * 6


def test_a_users_subclass_can_be_pickled_copied_and_saved_after_the_loss(encoder):
    model = OwnEncoder(encoder, device="cpu")
    EntailmentLoss(model)
    for again in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert (type(again), again.greet()) == (type(model), "hello")
        np.testing.assert_array_equal(again.scores(PAIRS), model.scores(PAIRS))
    model.save("out")
    assert torch.equal(type(model)("out", device="cpu").head.bias, model.head.bias)


def test_the_head_is_found_in_a_compiled_model(trained):
    compiled = torch.compile(trained, backend="eager")
    assert (find_head(compiled), projection_of(compiled)) == (trained.head, trained[1])
