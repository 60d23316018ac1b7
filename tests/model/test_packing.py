import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoConfig, AutoModel, AutoTokenizer

from sbert_entail import EntailmentModel
from sbert_entail.model.packing import embed_together
from tests import parts


@pytest.mark.parametrize(
    ("kind", "attention", "projection", "passes"),
    [
        ("bert", "sdpa", 0, 1),
        ("bert", "eager", 48, 1),
        ("roberta", "sdpa", 48, 1),
        ("xlm-roberta", "sdpa", 0, 1),
        ("mpnet", "eager", 48, 2),
    ],
)
def test_embeddings_and_gradients_are_those_of_the_padded_batch(encoder, kind, attention, projection, passes):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.3, **sizes)
    AutoModel.from_config(config).save_pretrained("other")
    tokenizer.save_pretrained("other")
    model = EntailmentModel("other", device="cpu", model_kwargs={"attn_implementation": attention}).eval()
    if projection:
        model.add_projection(projection)
    calls = []
    model[0].register_forward_hook(lambda *_: calls.append(1))

    def outcome(columns):
        embeddings = torch.cat(columns)
        gradients = torch.autograd.grad(embeddings.sin().mean(), list(model.parameters()), materialize_grads=True)
        return embeddings, gradients

    together = outcome(embed_together(model, model, *parts.features(model))[1:3])
    assert len(calls) == passes
    torch.testing.assert_close(
        together,
        outcome([model(column)["sentence_embedding"] for column in parts.features(model)]),
        atol=2e-5,
        rtol=1e-4,
    )


def test_fewer_tokens_reach_the_encoder(plain: SentenceTransformer):
    sizes = []
    plain[0].model.embeddings.register_forward_hook(lambda _, __, output: sizes.append(output.shape[:2].numel()))
    pairs = [*zip(parts.SEEN.premises[:48], parts.SEEN.hypotheses, strict=False), ("the park " * 12, "a boy " * 12)]
    embed_together(plain, plain, *parts.features(plain, pairs * 2))
    assert sum(sizes) < 1.1 * sum(column["attention_mask"].sum() for column in parts.features(plain, pairs))
