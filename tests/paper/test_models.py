import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import set_seed

from sbert_entail import EntailmentModel
from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.evaluation.report import evaluate_pairs
from sbert_entail.paper.heads import build_head
from sbert_entail.paper.lstm import Attention, bilstm
from sbert_entail.paper.rival import Architecture, RivalLoss, RivalModel
from sbert_entail.paper.word_vectors import word_vectors
from sbert_entail.training.output import Run
from sbert_entail.training.recipe import load_recipe
from sbert_entail.training.run import fit
from sbert_entail.training.starting_model import load_encoder
from tests import parts

FIXTURE = parts.ROOT / "tests" / "fixtures" / "rival-format-1"
RIVALS = [
    Architecture("concatenation", hidden_layers=1),
    Architecture("matching"),
    Architecture("matching", hidden_layers=0),
    Architecture("random"),
    Architecture("matching", attention=True, hidden_layers=1),
    Architecture("scores", attention=True),
]


@pytest.fixture(scope="module")
def lstm(encoder, tmp_path_factory):
    words = word_vectors(encoder, [])
    set_seed(0)
    bilstm(words, 16).save(folder := str(tmp_path_factory.mktemp("lstm")), create_model_card=False)
    return folder


def train_rival(lstm, architecture, output="run", resume=False, **settings):
    def build(recipe, run):
        model = RivalModel.on(load_encoder(recipe, run), architecture)
        return model, RivalLoss(model, recipe.head_learning_rate)

    usual = {"model": lstm, "learning_rate": 0.02, "head_learning_rate": 0.01, "group_by_length": True}
    run = Run(output=Path(output), train=[NamedPairs("toy", None, parts.SEEN)], resume=resume)
    return fit(load_recipe("default", usual | {"precision": "fp32"} | settings), run, build)[0]


def count(module):
    return sum(weights.numel() for weights in module.parameters() if weights.requires_grad)


def glove(content, texts=()):
    Path("glove.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return word_vectors("glove.txt", texts)


def test_the_counts_of_table_1():
    def head(kind, layers):
        return count(build_head(kind, 1024, hidden_layers=layers, init="paper+1"))

    encoder = count(bilstm(glove("a" + " 0.5" * 300), 512))
    sizes = [encoder, encoder + count(Attention(1024)), head("concatenation", 2), head("matching", 2)]
    assert [round(size / 1e6, 1) for size in sizes] == [3.3, 13.8, 1.3, 2.4]
    assert (head("matching", 0), head("random", 2), head("scores", 2)) == (12_291, 18, 18)
    assert head("matching", 1) == 4096 * 512 + 512 + 512 * 3 + 3


def test_the_heads_follow_equations_1_2_and_4():
    torch.manual_seed(0)
    p, h = torch.randn(2, 5, 8)
    mlp = build_head("matching", 8, hidden_layers=1, init="paper")
    w_e, b_e, w_c, b_c = mlp.parameters()
    m = torch.cat([p, h, (p - h).abs(), p * h], dim=1)
    torch.testing.assert_close(mlp(p, h), torch.tanh(m @ w_e.T + b_e) @ w_c.T + b_c)
    random = build_head("random", 8, hidden_layers=0, init="paper")
    w_i, b_i, w_g, b_g = random.random.parameters()
    assert (w_i.shape, w_g.shape) == ((8, 16), (5, 8))
    r = torch.sigmoid(torch.sigmoid(torch.cat([p, h], dim=1) @ w_i.T + b_i) @ w_g.T + b_g)
    torch.testing.assert_close(random(p, h), r @ random.softmax.weight.T + random.softmax.bias)


@pytest.mark.parametrize("architecture", RIVALS, ids=str)
def test_a_rival_learns_and_reloads(lstm, architecture):
    model = train_rival(lstm, architecture, epochs=2)
    assert evaluate_pairs(model, NamedPairs("toy", None, parts.UNSEEN))["accuracy"] > 0.6
    model.save("model")
    again = RivalModel("model")
    parts.assert_same_weights(model, again)
    # Padding changes nothing: each pair alone gives what it gives in a batch.
    alone = np.concatenate([again.predict_proba([pair]) for pair in parts.PAIRS])
    np.testing.assert_allclose(alone, model.predict_proba(parts.PAIRS), atol=1e-4)


def test_word_vectors_and_random_scores_stay_fixed_under_sgd(lstm):
    def weights(steps):
        model = train_rival(lstm, Architecture("random"), f"run{steps}", optimizer="sgd", max_steps=steps, warmup=0)
        return dict(model.named_parameters())

    early, late = weights(1), weights(3)
    for name in early:
        assert torch.equal(early[name], late[name]) == ("random" in name or "emb_layer" in name), name


def test_a_resumed_rival_equals_an_unbroken_one(lstm):
    settings = {"schedule": "constant", "warmup": 0, "optimizer": "sgd"}
    train_rival(lstm, RIVALS[-1], max_steps=3, **settings)
    resumed = train_rival(lstm, RIVALS[-1], resume=True, max_steps=6, **settings)
    parts.assert_same_weights(resumed, train_rival(lstm, RIVALS[-1], "unbroken", max_steps=6, **settings))


def test_attention_reads_the_other_sentence(lstm):
    model = RivalModel.on(EntailmentModel(lstm), RIVALS[-1])
    columns = parts.features(model, [("A boy is asleep.", "A person is moving."), ("A boy is asleep.", "Nobody is.")])
    premises, _ = model.attention(*map(model, columns))
    assert not torch.allclose(*premises)
    with pytest.raises(ModelError, match="no embedding of a single sentence"):
        model.encode("A boy is asleep.")


@pytest.mark.parametrize("architecture", [RIVALS[0], RIVALS[-1]], ids=str)
def test_a_very_long_text_is_cut_and_reported(lstm, architecture):
    model = RivalModel.on(EntailmentModel(lstm), architecture)
    with pytest.warns(UserWarning, match="1 of 2 distinct texts .* 512 tokens"):
        cut = model.predict_proba([("boy " * 30_000, "A boy.")])
    np.testing.assert_allclose(cut, model.predict_proba([("boy " * 512, "A boy.")]), atol=1e-6)


def test_format_1_opens(cli, pairs_file):
    expected = json.loads((FIXTURE.parent / "rival-format-1.json").read_text())
    np.testing.assert_allclose(RivalModel(FIXTURE).predict_proba(expected["pairs"]), expected["proba"], atol=1e-4)
    row = cli("predict", "--model", FIXTURE, *expected["pairs"][0], "--json").json
    assert row["p_entailment"] == pytest.approx(expected["proba"][0][0], abs=1e-4)
    assert cli("evaluate", "--model", FIXTURE, "--data", pairs_file, "--json").json["pairs"] == 64
    Path("facts.txt").write_text("A boy is asleep.")
    assert "no embedding of a single sentence" in cli("conflicts", "facts.txt", "--model", FIXTURE).error


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("rival_model.json", "{", "damaged"),
        ("rival_model.json", '{"format_version": 2}', "newer"),
        ("rival_model.json", '{"format_version": 1, "architecture": {"head": "matching"}}', "damaged"),
        ("rival_model.safetensors", "", "damaged"),
    ],
)
def test_a_damaged_rival_is_refused(file, content, message):
    Path(shutil.copytree(FIXTURE, "model"), file).write_text(content)
    with pytest.raises(ModelError, match=message):
        RivalModel("model")


@pytest.mark.parametrize(
    "content",
    [
        "dog 1 2\n. . . 7 8\n. 3 4\n",
        "3 2\r\ndog 1.0 2.0 \r\n\r\n. 3 4e0 \r\ndog 5 6\r\n",
        "\ufeffdog\t1\t2\n.\t3\t4",
        "dog 1 2\n. 3 4\n".encode("utf-16"),
    ],
)
def test_glove_files(content):
    words = glove(content)
    assert words(words.preprocess(["Dog barks."]))["token_embeddings"].tolist() == [[[1, 2], [0, 0], [3, 4]]]


def test_a_cased_file_keeps_case_and_rare_words_are_kept_if_the_data_has_them(monkeypatch):
    monkeypatch.setattr("sbert_entail.paper.word_vectors._COMMON_WORDS", 2)
    words = glove("May 1\nmay 2\nibex 3\nyak 4\n", ["A yak."])
    assert words(words.preprocess(["May may ibex yak"]))["token_embeddings"].flatten().tolist() == [1, 2, 0, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no word vectors"),
        ("dog\n", "line 1"),
        ("dog 1 2\ncat 1\n", "line 2"),
        ("dog 0.1 0.2\ncat 0.1 0.2 0.3\n", "line 2"),
        ("dog 1 2\ncat 1 x\n", "line 2"),
        ("dog 1 nan\n", "line 1"),
    ],
)
def test_bad_glove_files(content, message):
    with pytest.raises(DataError, match=message):
        glove(content)


def test_a_wide_embedding_table_is_narrowed():
    words = word_vectors(parts.make_encoder("wide", width=320), [])
    assert words.get_embedding_dimension() == 300
    assert words.preprocess(["A boy."])["input_ids"].tolist() == [
        [parts.VOCABULARY.index(w) for w in ("a", "boy", ".")]
    ]
