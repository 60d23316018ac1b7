"""Training an adapter with the frozen layers in 8 bits."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from sbert_entail.training.int8 import Int8Linear


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 9), st.floats(-6, 6))
def test_results_and_gradients_are_close_to_float32s_at_any_width_and_size(inputs, outputs, rows, power):
    torch.manual_seed(0)
    weight, bias, after = torch.randn(outputs, inputs), torch.randn(outputs), torch.randn(2, rows, outputs)
    states = (torch.randn(2, rows, inputs) * 10**power).requires_grad_()
    found = Int8Linear(weight, bias * 10**power)(states)
    expected = states @ weight.T + bias * 10**power
    assert (found - expected).norm() <= 0.03 * states.norm() * weight.norm() / inputs**0.5
    [gradient] = torch.autograd.grad(found, states, after)
    assert (gradient - after @ weight).norm() <= 0.03 * after.norm() * weight.norm() / outputs**0.5


def test_one_huge_channel_leaves_bits_for_the_others():
    torch.manual_seed(0)
    weight, states = torch.randn(32, 64), torch.randn(16, 64)
    weight[:, 0], states[:, 0] = 0, 100
    # Plain rounding would have steps of 100 / 127, and so an error of 0.23.
    assert (Int8Linear(weight, None)(states) - states @ weight.T).norm() < 0.15 * (states @ weight.T).norm()


def test_a_run_changes_only_the_upper_layers_and_ends_near_one_in_float32(train, encoder):
    flags = ("--lora-rank", 4, "--lora-layers", 1, "--log-steps", 8)
    rough, exact = (train(precision, *flags, "--precision", precision).json for precision in ("int8", "fp32"))
    assert rough["precision"] == "int8" or torch.accelerator.is_available()
    assert rough["loss"][-1][1] == pytest.approx(exact["loss"][-1][1], rel=0.1)
    before, after = load_file(f"{encoder}/model.safetensors"), load_file("int8/model.safetensors")
    layers = {name.split(".")[2] for name in before if name.startswith("encoder.layer.")}
    assert {name.split(".")[2] for name in after if not torch.equal(before[name], after[name])} == {max(layers)}


def test_it_needs_an_adapter(train):
    assert "Add --lora-rank" in train("model", "--precision", "int8").error
