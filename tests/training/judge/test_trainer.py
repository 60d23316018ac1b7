import copy

import pytest
import torch
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from sbert_entail.training.batching import EqualCostSampler
from sbert_entail.training.judge.attention import UsedPositionsAttention, speed_up_attention


@pytest.mark.parametrize("length", [2, 7, 40], ids=["shortest", "exact positions", "shared buckets"])
def test_the_faster_attention_gives_the_stock_results_and_gradients(length):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 16}
    layers = {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.5}
    positions = {"relative_attention": True, "position_buckets": 16, "max_position_embeddings": 48}
    config = DebertaV2Config(share_att_key=True, pos_att_type=["p2c", "c2p"], **sizes, **layers, **positions)
    stock = DebertaV2ForSequenceClassification(config).double().eval()
    speed_up_attention(faster := copy.deepcopy(stock))
    assert sum(isinstance(module, UsedPositionsAttention) for module in faster.modules()) == 2
    tokens, mask = torch.randint(50, (3, length)), torch.ones(3, length)
    mask[0, length // 2 :] = 0
    results = []
    for model in (stock, faster):
        logits = model(tokens, mask).logits
        results.append([logits, *torch.autograd.grad(logits.square().sum(), list(model.parameters()))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@given(st.lists(st.integers(1, 900), min_size=1, max_size=60), st.integers(1, 9))
def test_each_pair_is_in_one_batch(lengths, size):
    pairs = Dataset.from_dict({"premise": ["a" * length for length in lengths], "hypothesis": ["b"] * len(lengths)})
    batches = list(sampler := EqualCostSampler(pairs, batch_size=size, drop_last=False))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert len(batches) == len(sampler)
    assert max(map(len, batches)) <= size
