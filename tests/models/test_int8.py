import platform

import pytest
import torch

from inside_ray.models.int8 import Int8Linear, to_int8

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are for x86")


@pytest.fixture
def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(256, 96).requires_grad_(False)


def test_the_error_is_small_though_one_feature_dwarfs_the_rest(linear):
    states = torch.randn(50, 256)
    states[:, 7] = 60
    error = Int8Linear(linear)(states) - linear(states)
    assert error.std() < 0.1 * linear(states).std(0).mean()  # unturned, it would be 0.3


def test_a_tokens_result_does_not_depend_on_the_others(linear):
    states = torch.randn(9, 256) * torch.logspace(-3, 3, 9)[:, None]
    layer = Int8Linear(linear)
    torch.testing.assert_close(layer(states)[2:4], layer(states[2:4]))


def test_the_gradient_that_it_passes_on_is_near_the_exact_one(linear):
    states = torch.randn(2, 5, 256, requires_grad=True)
    weights = torch.randn(2, 5, 96)
    (exact,) = torch.autograd.grad(linear(states), states, weights)
    (found,) = torch.autograd.grad(Int8Linear(linear, passes_gradients=True)(states), states, weights)
    assert (found - exact).std() < 0.03 * exact.std()


def test_states_of_zeros_give_the_bias(linear):
    torch.testing.assert_close(Int8Linear(linear)(torch.zeros(1, 256))[0], linear.bias)


def test_a_layer_that_is_no_whole_number_of_blocks_stays_as_it_is(linear):
    layers = torch.nn.Sequential(torch.nn.Linear(10, 256), linear)
    to_int8(layers)
    assert [type(layer) for layer in layers] == [torch.nn.Linear, Int8Linear]
