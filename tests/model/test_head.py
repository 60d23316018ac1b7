import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sbert_entail.core.head import FoldedHead
from sbert_entail.model.head import EntailmentHead
from sbert_entail.model.head_format import fold, unfold


def stepped(seed, **options):
    torch.manual_seed(seed)
    head = EntailmentHead(**options)
    scores = 0.5 + torch.randn(40, 5) * torch.tensor([0.1, 0.0, 0.03, 0.003, 0.05])
    for batch in scores.split(8):
        head.observe(batch)
        head.finish_step()
    with torch.no_grad():
        head.coefficients.normal_()
        head.intercept.normal_()
    return head, scores


@given(st.integers(0, 1000), st.sampled_from(["standardised", "paper"]), st.sampled_from(["E,N,C,S", "E,C", "S"]))
def test_eighteen_numbers_on_the_raw_scores_are_the_whole_head(seed, init, scores):
    head, raw = stepped(seed, init=init, scores=scores)
    assert sum(parameter.numel() for parameter in head.parameters()) == 18
    torch.testing.assert_close(head.logits(raw), raw @ head.weight.T + head.bias, atol=1e-3, rtol=0)
    saved = FoldedHead.from_json(fold(head).to_bytes(), "here")
    assert torch.equal(unfold(saved).logits(raw), head.logits(raw))
    torch.testing.assert_close(torch.from_numpy(saved.probabilities(raw.numpy())), head.probabilities(raw))


def test_first_statistics_are_those_of_all_pairs_seen_with_a_floor():
    head, scores = stepped(0)
    torch.testing.assert_close(head.mean, scores.mean(dim=0))
    torch.testing.assert_close(head.deviation, scores.std(dim=0, correction=0).clamp(min=1e-3), atol=1e-5, rtol=0)


def test_an_overflowed_batch_does_not_poison_the_statistics():
    head, scores = stepped(0)
    head.observe(torch.full((4, 5), torch.nan))
    head.observe(scores)
    head.finish_step()
    assert head.weight.isfinite().all()


def test_the_papers_two_starts_differ_by_one_from_each_score_to_its_class():
    heads = []
    for init in ("paper", "paper+1"):
        torch.manual_seed(0)
        heads.append(EntailmentHead(init=init))
    torch.testing.assert_close(heads[1].weight - heads[0].weight, torch.eye(3, 5))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_stays_float32(dtype):
    head, _ = stepped(0)
    before = head.weight
    assert torch.equal(torch.nn.Sequential(head).to(dtype)[0].weight, before)
