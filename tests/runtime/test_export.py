import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer.modules import Normalize
from transformers import AutoConfig, AutoModelForSequenceClassification, BertTokenizer

from sbert_entail.core.errors import ModelError
from sbert_entail.core.model_folder import MANIFEST_FILE
from sbert_entail.core.texts import TextCutWarning
from sbert_entail.model import export
from sbert_entail.model.cross_encoder import TorchBackend
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.onnx_model import OnnxEntailmentModel
from tests import parts
from tests.loopback_hub import TOKEN

FIXTURES = parts.ROOT / "tests" / "fixtures"
TEXTS = [premise for premise, _ in parts.PAIRS]
# With 8 buckets, distances above 4 share rows of the table, as those above 128 do in the real model.
DEBERTA = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 8,
    "pooler_hidden_size": 32,
}


def make_judge(encoder, model_type, **settings):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(parts.VOCABULARY),
        max_position_embeddings=34,
        pad_token_id=0,
        initializer_range=0.2,
        id2label=dict(enumerate(["neutral", "contradiction", "entailment"])),
        **sizes | settings,
    )
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(config)
    for parameter in model.parameters():  # Biases start at 0 and gains at 1, which would hide a missing one.
        if parameter.ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(model_type)
    inputs = BertTokenizer.model_input_names  # Unless they are saved, transformers 5.5 gives RoBERTa no token types.
    BertTokenizer.from_pretrained(encoder, model_input_names=inputs).save_pretrained(model_type)
    return model_type


@pytest.mark.parametrize(("model_type", "settings"), [("bert", {}), ("roberta", {}), ("deberta-v2", DEBERTA)])
def test_a_known_architecture_is_exact_in_float32_and_close_in_int8(encoder, model_type, settings):
    original = TorchBackend(make_judge(encoder, model_type, **settings))
    expected = Judge(original.model).predict_proba(parts.PAIRS)
    assert expected.std(axis=0).max() > 0.01
    for weights, tolerance in (("float32", 1e-4), ("int8", 0.03)):
        assert export.export_judge(original, weights, int8=weights == "int8")["weights"] == weights
        np.testing.assert_allclose(Judge(weights).predict_proba(parts.PAIRS), expected, atol=tolerance)


def test_any_other_model_is_traced(trained):
    trained.add_module("normalise", Normalize())
    trained.prompts["query"], trained.default_prompt_name = "a man ", "query"
    assert export.export_model(trained, "exported")["weights"] == "float32"
    np.testing.assert_allclose(OnnxEntailmentModel("exported").encode(TEXTS), trained.encode(TEXTS), atol=1e-5)


def test_what_is_not_reproduced_is_refused(tiny_judge):
    model = CrossEncoder(str(tiny_judge), local_files_only=True)
    model.model.classifier.register_forward_hook(lambda module, inputs, logits: -logits)
    with pytest.raises(ModelError, match="does not reproduce this model"):
        export.export_judge(TorchBackend(model), "exported")
    assert not list(Path().iterdir())


def test_float32_is_kept_when_int8_is_too_coarse(tiny_judge, caplog):
    judge = TorchBackend(tiny_judge)
    # A huge weight on a channel that is always 0 changes nothing in float32, but leaves no bits for the others.
    encoder = judge.model.model.bert
    encoder.embeddings.LayerNorm.weight.data[0] = 0
    encoder.encoder.layer[0].attention.self.value.weight.data[:, 0] = 1e3
    assert export.export_judge(judge, "exported")["weights"] == "float32"
    assert "keeps float32" in caplog.text


def test_an_exported_model_does_what_the_original_does(cli, saved, trained):
    assert cli("export", "--model", saved, "--output", "exported", "--float32", "--json").json["weights"] == "float32"
    model = OnnxEntailmentModel("exported")
    for method in ("predict_proba", "scores"):
        expected = getattr(trained, method)(parts.PAIRS)
        np.testing.assert_allclose(getattr(model, method)(parts.PAIRS), expected, atol=1e-3)
    np.testing.assert_allclose(model.proba_matrix(TEXTS, TEXTS[:3]), trained.proba_matrix(TEXTS, TEXTS[:3]), atol=1e-3)
    with pytest.warns(TextCutWarning):
        np.testing.assert_allclose(model.encode("a man " * 40), trained.encode("a man " * 40), atol=1e-4)
    assert model.encode([]).shape == (0, 64)
    row = cli("predict", "--model", "exported", *parts.PAIRS[0], "--json").json
    assert row["prediction"] == trained.predict(parts.PAIRS[0])
    assert "--overwrite" in cli("export", "--model", saved, "--output", "exported").error
    assert "exported already" in cli("export", "--model", "exported", "--output", "again").error


def test_each_class_says_which_one_loads_a_folder(saved):
    with pytest.raises(ModelError, match="sbert-entail export"):
        OnnxEntailmentModel(saved)
    with pytest.raises(ModelError, match="Load it with Judge"):
        OnnxEntailmentModel(FIXTURES / "exported-judge-format-1")
    with pytest.raises(ModelError, match="Load it with OnnxEntailmentModel"):
        Judge(FIXTURES / "exported-model-format-1")


@pytest.mark.parametrize(("name", "load"), [("exported-model", OnnxEntailmentModel), ("exported-judge", Judge)])
def test_the_first_format_opens_and_survives_a_save_a_pickle_and_a_push(name, load, hub):
    saved = json.loads((FIXTURES / f"{name}-format-1.json").read_text())
    model = load(shutil.copytree(FIXTURES / f"{name}-format-1", "first"))
    copies = [pickle.loads(pickle.dumps(model))]
    shutil.rmtree("first")
    model.save("second")
    model.push_to_hub("user/exported", token=TOKEN)
    for copy in (*copies, model, load("second"), load("user/exported")):
        np.testing.assert_allclose(copy.predict_proba(saved["pairs"]), saved["probabilities"], atol=0.01)


def test_the_second_format_opens_with_its_settings():
    saved = json.loads((FIXTURES / "exported-judge-format-1.json").read_text())
    folder = shutil.copytree(FIXTURES / "exported-judge-format-1", Path("second"))
    assert Judge(folder).settings == {}
    shutil.copyfile(FIXTURES / "exported-judge-format-2.json", folder / MANIFEST_FILE)  # Only the manifest differs.
    assert Judge(folder).settings == {"search": {"threshold": 0.25}}
    np.testing.assert_allclose(Judge(folder).predict_proba(saved["pairs"]), saved["probabilities"], atol=0.01)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.onnx_data", lambda content: content[:-1] + b"?", "model.onnx_data does not match its checksum"),
        ("tokenizer.json", None, "tokenizer.json"),
        (MANIFEST_FILE, lambda content: content[:50], "is damaged"),
        (MANIFEST_FILE, lambda content: content.replace(b'"width": ', b'"width": 1'), "is damaged"),
        (MANIFEST_FILE, lambda content: content.replace(b'"max_tokens": 32', b'"max_tokens": null'), "is damaged"),
        (MANIFEST_FILE, lambda content: content.replace(b'version": 1', b'version": 99'), "Upgrade sbert_entail"),
    ],
)
def test_a_damaged_folder_is_refused(file, change, message):
    path = shutil.copytree(FIXTURES / "exported-model-format-1", Path("exported")) / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(ModelError, match=message):
        OnnxEntailmentModel("exported")
