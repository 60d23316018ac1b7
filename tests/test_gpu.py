import json

import numpy as np
import pytest
import torch

from sbert_entail import EntailmentIndex, EntailmentModel
from tests import parts

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("words", [(), ("--freeze-encoder",), ("--gradient-checkpointing",)])
def test_training_lowers_the_loss(encoder, precision, words):
    parts.SEEN.to_dataset().to_parquet("pairs.parquet")
    # In a process of its own, because Accelerate keeps one device and one precision for each.
    done = parts.python(
        *("-m", "sbert_entail", "train", "--model", encoder, "--train", "pairs.parquet", "--output", "out", "--json"),
        *("--precision", precision, "--learning-rate", 2e-3, "--batch-size", 16, "--log-steps", 25, *words),
    )
    losses = [loss for _, loss in json.loads(done.stdout)["loss"]]
    assert losses[-1] < 0.9 * losses[0]
    assert np.isfinite(EntailmentModel("out", device="cpu").predict_proba(parts.PAIRS)).all()


def test_the_head_follows_the_model_between_devices(trained):
    expected = trained.predict_proba(parts.PAIRS)
    for device in ("cuda", "cpu"):
        assert trained.to(device).head.weight.device.type == device
        np.testing.assert_allclose(trained.predict_proba(parts.PAIRS), expected, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_scores_in_float32(trained, dtype):
    expected = trained.predict_proba(parts.PAIRS)
    probabilities = trained.to("cuda", dtype).predict_proba(parts.PAIRS)
    assert probabilities.dtype == np.float32
    np.testing.assert_allclose(probabilities, expected, atol=0.1)


def test_numpy_embeddings_are_scored_by_a_model_on_the_gpu(trained):
    embedded = [tuple(trained.encode(list(pair))) for pair in parts.PAIRS]
    expected = trained.predict_proba(embedded)
    np.testing.assert_allclose(trained.to("cuda").predict_proba(embedded), expected, atol=1e-4)


def test_matrices_and_search_give_what_the_cpu_gives(trained):
    texts = list(dict.fromkeys(parts.UNSEEN.premises))[:300]
    expected = trained.proba_matrix(texts, texts)
    np.testing.assert_allclose(trained.to("cuda").proba_matrix(texts, texts), expected, atol=1e-3)
    index = EntailmentIndex(trained)
    index.add(texts)
    assert index.contradicting(texts[0])[0].probability == pytest.approx(expected[0, :, 2].max(), abs=1e-3)
