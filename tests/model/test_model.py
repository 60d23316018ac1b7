import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

from sbert_entail import LABELS, EntailmentLoss, EntailmentModel
from sbert_entail.scores import pair_scores
from tests import parts
from tests.parts import PAIRS

FIXTURES = parts.ROOT / "tests" / "fixtures"


def test_the_three_methods_agree(trained):
    scores, probabilities = trained.scores(PAIRS), trained.predict_proba(PAIRS)
    embeddings = [trained.encode(list(column)) for column in zip(*PAIRS, strict=True)]
    np.testing.assert_allclose(scores, pair_scores(*embeddings), atol=1e-5)
    logits = torch.from_numpy(scores) @ trained.head.weight.T + trained.head.bias
    np.testing.assert_allclose(probabilities, logits.softmax(dim=1), atol=1e-4)
    assert trained.predict(PAIRS).tolist() == [LABELS[row.argmax()] for row in probabilities]


def test_shapes_of_input(trained):
    expected = trained.predict_proba(PAIRS)
    rows = parts.UNSEEN.select(range(12)).to_dataset()
    for pairs in (iter(PAIRS), np.array(PAIRS), [list(pair) for pair in PAIRS], rows):
        np.testing.assert_array_equal(trained.predict_proba(pairs), expected)
    assert trained.predict(PAIRS[0]) == trained.predict(PAIRS)[0]
    assert (trained.predict([]).shape, trained.predict_proba([]).shape, trained.scores([]).shape) == (
        (0,),
        (0, 3),
        (0, 5),
    )


def test_stored_embeddings_mix_with_texts(trained):
    mixed = [(100 * trained.encode(p).astype(np.float64), h) for p, h in PAIRS[:6]]
    mixed += [(trained.encode(p, convert_to_tensor=True), trained.encode(h)) for p, h in PAIRS[6:]]
    np.testing.assert_allclose(trained.predict_proba(mixed), trained.predict_proba(PAIRS), atol=1e-4)


def test_repeated_texts_are_encoded_once(trained):
    encoded = []
    trained[0].register_forward_hook(lambda _, __, output: encoded.append(len(output["input_ids"])))
    assert len(trained.predict(PAIRS * 100)) == 1200
    assert sum(encoded) == len({text for pair in PAIRS for text in pair})


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("A boy.", " "), "Pair 1: the hypothesis is empty"),
        ((None, "A boy."), "Pair 1: the premise is empty"),
        ((float("nan"), "A boy."), "Pair 1: the premise is empty"),
        (("A", "B", "C"), "Pair 1 is"),
        ("AB", "Pair 1 is"),
        (("A" * 1_000_001, "B"), "Split it"),
        ((np.ones(32), "A boy."), r"not \(64,\)"),
        ((np.ones(64, dtype=np.int8), "A boy."), "quantised"),
        ((np.full(64, np.nan), "A boy."), "NaN"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_pairs_are_named(trained, pair, message):
    with pytest.raises(ValueError, match=message):
        trained.predict([PAIRS[0], pair])


def test_truncate_dim_is_refused(saved):
    with pytest.raises(ValueError, match="pairing of its halves"):
        EntailmentModel(saved, truncate_dim=16).predict(PAIRS)


def test_cut_texts_are_counted(trained):
    with pytest.warns(UserWarning, match="2 of 4 distinct texts .* 32 tokens"):
        trained.predict([("boy " * 31, "boy " * 30), ("park " * 500, "A boy.")])


def test_no_trained_head_is_an_error_and_never_a_guess(encoder):
    model = EntailmentModel(encoder)
    assert model.scores(PAIRS).shape == (12, 5)
    with pytest.raises(ValueError, match="Train one with EntailmentLoss"):
        model.predict(PAIRS)
    EntailmentLoss(model)
    model.save("untrained")
    for untrained in (model, EntailmentModel("untrained")):
        with pytest.raises(ValueError, match="no trained entailment head"):
            untrained.predict(PAIRS)


def test_a_new_process_predicts_the_same_and_the_stock_library_loads_it_alone(trained):
    trained.save("out")
    script = """
import json, sys
from sentence_transformers import SentenceTransformer
pairs = json.loads(sys.argv[1])
stock = SentenceTransformer("out", device="cpu")
embedding = stock.encode(pairs[0][0]).tolist()
stock.save("again")
assert "sbert_entail" not in sys.modules
from sbert_entail import EntailmentModel
probabilities = [EntailmentModel(folder, device="cpu").predict_proba(pairs).tolist() for folder in ("out", "again")]
print(json.dumps([embedding, *probabilities]))
"""
    done = parts.python("-c", script, json.dumps(PAIRS))
    embedding, loaded, saved_again = json.loads(done.stdout)
    np.testing.assert_array_equal(embedding, trained.encode(PAIRS[0][0]))
    assert loaded == saved_again == trained.predict_proba(PAIRS).tolist()
    assert "has changed" not in done.stderr
    assert {path.suffix for path in Path("out").rglob("*.*")} == {".json", ".md", ".safetensors"}


def test_a_stock_fine_tune_leaves_a_stale_head_that_does_not_predict(saved):
    stock = SentenceTransformer(str(saved))
    data = parts.dataset().remove_columns("label")
    SentenceTransformerTrainer(stock, parts.arguments(), data, loss=MultipleNegativesRankingLoss(stock)).train()
    stock.save("tuned")
    with pytest.warns(UserWarning, match="has changed since its entailment head was trained"):
        stale = EntailmentModel("tuned")
    stale.save("again")
    for model in (stale, EntailmentModel("again")):
        assert model.encode("A man.").shape == (64,)
        with pytest.raises(ValueError, match="no trained entailment head"):
            model.predict(PAIRS)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_no_change_of_encoder(saved, trained, dtype):
    with warnings.catch_warnings(action="error", category=UserWarning):
        half = EntailmentModel(saved, model_kwargs={"dtype": dtype})
    assert torch.equal(half.head.weight.cpu(), trained.head.weight)
    np.testing.assert_allclose(half.predict_proba(PAIRS), trained.predict_proba(PAIRS), atol=0.1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda head: json.dumps(head)[:100], "not valid JSON"),
        (lambda head: "null", "no format version"),
        (lambda head: json.dumps(head | {"weight": head["weight"][:2]}), "3 x 5 finite"),
        (lambda head: json.dumps(head | {"bias": [0, float("nan"), 0]}), "finite"),
        (lambda head: json.dumps(head | {"labels": head["labels"][::-1]}), "another order"),
        (lambda head: json.dumps({key: head[key] for key in head if key != "scale"}), "'scale' is missing"),
        (lambda head: json.dumps(head | {"format_version": 2}), "Upgrade"),
    ],
)
def test_a_damaged_head(saved, damage, message):
    file = shutil.copytree(saved, Path("copy")) / "entailment_head.json"
    file.write_text(damage(json.loads(file.read_text())))
    with pytest.raises(ValueError, match=f"head in copy .*{message}"):
        EntailmentModel("copy")


@pytest.mark.parametrize("name", ["model.safetensors", "1_Dense/model.safetensors", "modules.json", "config.json"])
def test_a_file_cut_short(saved, name):
    file = shutil.copytree(saved, Path("copy")) / name
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(ValueError, match="model in copy could not be loaded"):
        EntailmentModel("copy")


def test_a_missing_model(hub):
    Path("empty").mkdir()
    with pytest.raises(ValueError, match="not a model folder"):
        EntailmentModel("empty")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        EntailmentModel("./nowhere")
    assert not hub.requests
    with pytest.raises(OSError, match="'user/nothing' is not a folder here"):
        EntailmentModel("user/nothing")


def test_a_failed_save_leaves_the_old_model(saved, trained, monkeypatch):
    shutil.copytree(saved, "copy")
    before = {path: path.read_bytes() for path in Path("copy").rglob("*.*")}
    trained.half()

    def full_disk(*_, **__):
        raise OSError("No space left")

    monkeypatch.setattr(trained[1], "save", full_disk)
    for folder in ("copy", "new"):
        with pytest.raises(OSError, match="No space"):
            trained.save(folder)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
    assert trained.head.is_trained


def test_a_removed_head_does_not_come_back(trained):
    trained.save("out")
    trained.remove_head()
    trained.save("out")
    with pytest.raises(ValueError, match="no entailment head"):
        _ = EntailmentModel("out").head


def test_deleting_a_module_keeps_checkpoints_loadable(trained):
    trained.append(torch.nn.Identity())
    del trained[-1]
    trained.save("out")
    parts.assert_same_weights(trained, EntailmentModel("out", device="cpu"))


@pytest.mark.filterwarnings("error::UserWarning")
def test_format_1_opens_whole():
    model = EntailmentModel(FIXTURES / "model-format-1")
    expected = json.loads((FIXTURES / "model-format-1.json").read_text())
    np.testing.assert_allclose(model.predict_proba(expected["pairs"]), expected["probabilities"], atol=1e-4)
    model.save("out")
    for name in ("entailment_head.json", "entailment_card.json"):
        # The head is folded again in float64 at each save, and processors round its last digit differently.
        first = (FIXTURES / "model-format-1" / name).read_text()
        close = json.loads(first, parse_float=lambda text: pytest.approx(float(text), rel=1e-9))
        assert json.loads(Path("out", name).read_text()) == close
