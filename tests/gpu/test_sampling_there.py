"""The token tree on a GPU, against the CPU's."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from inside_ray.sampling.request import Decoding
from inside_ray.sampling.tree import TreeEngine
from tests.sampling.test_engines import assert_same, requests, run
from tests.sampling.test_families import ASKED, FAMILIES, engine_for
from tests.sampling.test_gpu_path import BOUNDS, TWINNED
from tests.tiny import causal_model


def tree_on(device, kind="llama", dtype=torch.float32, **values):
    tree = engine_for(copy.deepcopy(causal_model(kind)).to(device, dtype), **values)
    assert isinstance(tree, TreeEngine)
    return tree


@pytest.mark.parametrize("kind", ["llama", "opt", "gpt2", *FAMILIES])
def test_a_familys_answers(device, kind):
    assert_same(run(tree_on(device, kind), ASKED), run(tree_on("cpu", kind), ASKED))


@pytest.mark.parametrize("block", [None, -2])
def test_clipped_answers_and_their_features(device, block):
    asked = requests(decodings=TWINNED, bounds=BOUNDS, activations=True)
    found = [run(tree_on(place, clipping__block=block), asked) for place in (device, "cpu")]
    assert_same(*found)
    np.testing.assert_allclose(*(np.concatenate([one.activations for one in own]) for own in found), atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kind", ["llama", "opt", "gemma2", "qwen3_moe", "gpt_oss"])
def test_in_16_bits_the_probabilities_of_the_cpus_answers_are_near_its_own(device, kind, dtype):
    exact = [result.completions[1] for result in run(tree_on("cpu", kind), ASKED)]
    forced = [replace(one, decodings=(Decoding(forced=its.token_ids),)) for one, its in zip(ASKED, exact, strict=True)]
    rounded = [result.completions[0] for result in run(tree_on(device, kind, dtype), forced)]
    errors = np.concatenate([one.logprobs - other.logprobs for one, other in zip(exact, rounded, strict=True)])
    assert np.abs(errors).mean() < 16 * torch.finfo(dtype).eps
