import pytest


@pytest.fixture
def train(cli, encoder, pairs_file):
    def run(output, *words):
        usual = ("--model", encoder, "--train", pairs_file, "--batch-size", 8, "--projection", 64)
        return cli("train", *usual, "--precision", "fp32", "--output", output, "--json", *words)

    return run
