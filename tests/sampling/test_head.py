import copy

import numpy as np
import pytest
import torch

from inside_ray.models.packing import packed
from inside_ray.sampling.request import Bounds, Decoding
from tests.sampling.test_engines import PROMPTS, assert_same, requests, run
from tests.sampling.test_families import engine_for
from tests.tiny import causal_model


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_few_clipped_features_correct_a_nodes_logits_to_those_of_a_plain_clamp(kind):
    model, rows = copy.deepcopy(causal_model(kind)), []
    model.lm_head.bias = torch.nn.Parameter(torch.linspace(-1, 1, model.config.vocab_size))
    bounds = Bounds(np.full(32, -2.4), np.full(32, 2.2))
    asked = requests(PROMPTS[6:10], (Decoding(0), Decoding(0, clipped=True), Decoding(1, clipped=True)), bounds=bounds)
    expected, tree = run(engine_for(model, sampling__engine="plain"), asked), engine_for(packed(model))
    with model.lm_head.register_forward_hook(lambda _, args, found: rows.append(found.shape[1])):
        found = run(tree, asked)
    assert_same(found, expected)
    assert rows[0] == len(asked)  # one for each root, where clipped and unclipped sequences stand together
    assert max(abs(one.completions[0].energy[0] - one.completions[1].energy[0]) for one in found) > 1e-3
