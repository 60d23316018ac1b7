"""The large and the multilingual embeddings, on their real bases."""

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from sbert_entail import EntailmentModel, FactStore, OnnxEntailmentModel, adapt
from sbert_entail.ready_made import FOLDER, LARGE, MULTILINGUAL, ReadyMade
from tests import outside, parts
from tests.conftest import serve_base

PAIRS = [("A dog runs in the park.", "An animal is outside."), ("The gate is locked.", "The gate is not locked.")]


@pytest.mark.parametrize("name", [LARGE, MULTILINGUAL])
def test_it_runs_with_and_without_torch_and_adapts(name, hub, encoder, monkeypatch):
    shipped = ReadyMade("embeddings", name)
    serve_base(hub, encoder, outside.base_of(shipped))
    outside.put_in_cache(shipped)
    model, light = EntailmentModel(name, device="cpu"), OnnxEntailmentModel(name)
    assert isinstance(model, SentenceTransformer)
    if name == LARGE:  # The multilingual ones serve to find, and are too rough for a label.
        assert light.predict(PAIRS).tolist() == ["entailment", "contradiction"]
    long = [(" ".join(premise for premise, _ in parts.PAIRS[:9]), parts.PAIRS[8][1])]
    np.testing.assert_allclose(light.predict_proba(PAIRS + long), model.predict_proba(PAIRS + long), atol=0.08)
    card = (parts.ROOT / "model_cards" / f"{name}.md").read_text()
    assert "| contradiction | " + " | ".join(f"{weight:.2f}" for weight in model.head.weight[2]) in card

    monkeypatch.setattr("sbert_entail.training.changes.MOST_COMPARED", 2)
    adapted = adapt(parts.dataset(3), "adapted", model=name, max_steps=1, batch_size=2, repeats=1, topic_texts=4).model
    for embeddings in (name, adapted):
        store = FactStore(model=embeddings, judge=False)
        store.add(["The soup is cold.", PAIRS[1][0], "My cousin keeps bees."])
        assert store.contradicting(PAIRS[1][1], threshold=None)[0].text == PAIRS[1][0]


def test_the_package_stays_under_50_mb():
    files = [path for path in FOLDER.parent.rglob("*.*") if "__pycache__" not in path.parts]
    assert sum(path.stat().st_size for path in files) < 50e6
