import re

import numpy as np
import pytest

from sbert_entail import EntailmentIndex, EntailmentModel
from sbert_entail.search import fit_topic_map, most_probable
from tests import parts

TEXTS = list(dict.fromkeys(parts.UNSEEN.premises + parts.UNSEEN.hypotheses))[::3][:40]


def bags_of_words(texts):
    """A base encoder's embeddings, for a topic map to imitate."""
    words = [re.findall("[a-z]+", text.lower()) for text in texts]
    return np.array([[word in some for word in parts.VOCABULARY] for some in words], dtype=np.float32)


@pytest.fixture
def index(trained):
    index = EntailmentIndex(trained)
    index.add(TEXTS)
    return index


@pytest.fixture
def large(many, monkeypatch):
    """An index that is shortlisted, and searched in several blocks; and its embeddings."""
    monkeypatch.setattr(most_probable, "_LONGEST_SHORTLIST", 0.5)
    monkeypatch.setattr(most_probable, "_LEAST_FOR_SHORTLISTED_PAIRS", 0)
    monkeypatch.setattr(most_probable, "_MOST_QUERIES", 150)
    return many


@pytest.fixture(scope="session")
def many(saved):
    index = EntailmentIndex(EntailmentModel(saved, device="cpu"))
    texts = list(dict.fromkeys(parts.SEEN.premises + parts.SEEN.hypotheses))
    embeddings = index.model.encode(texts := texts[:800], batch_size=256)
    index.add(texts, embeddings=embeddings)
    assert len(index) == 800
    fit_topic_map(index.model, texts, bags_of_words(texts))
    return index, np.asarray(embeddings)
