"""Each way of scoring for inference gives the equations of ``sbert_entail.scores``."""

import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sbert_entail import scores
from sbert_entail.core import kernel, matrix, scoring
from sbert_entail.model.encoding import device_score_blocks


def joined(blocks, premises, hypotheses, scale):
    whole = np.full((len(premises), len(hypotheses), 5), np.nan)
    for rows, columns, block in blocks(premises, hypotheses, scale):
        whole[rows, columns] = block
    return whole


def compiled(premises, hypotheses, scale):
    sides = (scoring.Features.of(scoring.standardise(side), scale) for side in (premises, hypotheses))
    return kernel.all_scores(*sides, threads=3)


def equations(premises, hypotheses, scale):
    sides = torch.broadcast_tensors(torch.tensor(premises[:, None]).double(), torch.tensor(hypotheses).double())
    return scores.pair_scores(*sides, scale).numpy()


FORMS = {
    "pairs": lambda premises, hypotheses, scale: scoring.pair_scores(premises[:, None], hypotheses, scale),
    "blocks": functools.partial(joined, matrix.score_blocks),
    "compiled": compiled,
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", FORMS)
@given(
    seed=st.integers(0, 2**31),
    width=st.sampled_from([2, 10, 64, 4096]),
    scale=st.floats(0.1, 60),
    power=st.sampled_from([1, 5]),
    others=st.integers(1, 12),
)
def test_inference_gives_the_equations(form, seed, width, scale, power, others):
    """A high power or scale gives values at which a float32 product underflows."""
    embeddings = np.random.default_rng(seed).standard_normal((3 + others, width), dtype=np.float32) ** power
    premises, hypotheses = embeddings[:3], np.vstack([embeddings[3:], -embeddings[:1], 0 * embeddings[:1]])
    expected = equations(premises, hypotheses, scale)
    np.testing.assert_allclose(FORMS[form](premises, hypotheses, scale), expected, atol=3e-6, rtol=0)


@pytest.mark.parametrize(
    "form",
    [*FORMS.values(), functools.partial(joined, functools.partial(device_score_blocks, device="cpu"))],
    ids=[*FORMS, "torch"],
)
def test_blocks_and_threads_cover_every_pair(form):
    premises, hypotheses = np.split(np.random.default_rng(0).standard_normal((1545, 4), dtype=np.float32), [515])
    np.testing.assert_allclose(form(premises, hypotheses, 6), equations(premises, hypotheses, 6), atol=1e-5, rtol=0)


def test_only_enough_work_is_worth_a_compile():
    assert not any(matrix.worth_compiling("small", 10**4) for _ in range(10**5))
    assert matrix.worth_compiling("large", 10**10)
    repeated = [matrix.worth_compiling("repeated", 10**8) for _ in range(50)]
    assert (repeated[0], repeated[-1]) == (False, True)


def test_free_memory_is_what_a_container_has_left(tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "_CGROUP", tmp_path)
    files = {"max": "1000", "current": "900", "stat": "anon 700\nactive_file 50\ninactive_file 150\n"}
    for name, content in files.items():
        (tmp_path / f"memory.{name}").write_text(content)
    assert matrix.free_memory() == 300
    (tmp_path / "memory.max").write_text("max")
    assert matrix.free_memory() > 1000
