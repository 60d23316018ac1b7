import pytest


@pytest.fixture
def train(cli, encoder, pairs_file):
    def run(output, *words):
        usual = ("--model", encoder, "--train", pairs_file, "--batch-size", 8, "--projection", 64, "--topic-texts", 0)
        return cli("train", *usual, "--precision", "fp32", "--output", output, "--json", *words)

    return run


@pytest.fixture(autouse=True)
def few_pairs_compared(monkeypatch):
    """Comparing a tiny model before and after on hundreds of everyday pairs would take longer than training it."""
    monkeypatch.setattr("sbert_entail.training.changes.MOST_COMPARED", 64)
