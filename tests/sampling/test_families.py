"""Today's architectures on the token tree, with prompts and answers that are longer than their windows."""

import copy

import numpy as np
import pytest
import torch

from inside_ray.backends.registry import sampler_settings
from inside_ray.errors import InsideRayError
from inside_ray.models.packing import packed
from inside_ray.models.shape import shape_of
from inside_ray.records import QARow
from inside_ray.sampling import attention
from inside_ray.sampling.engines import choose_engine
from inside_ray.sampling.request import Bounds, Decoding, Request
from inside_ray.sampling.sampler import Sampler
from inside_ray.sampling.tree import TreeEngine
from tests.sampling.test_engines import DECODINGS, PROMPTS, assert_same, run
from tests.tiny import causal_model, multimodal_model, saved, settings, tokenizer, varied_model

FAMILIES = "mistral mixtral phi3 gemma2 gemma3_text gemma3n_text qwen2 qwen3 qwen2_moe qwen3_moe gpt_oss".split()
ASKED = [Request(tuple(tokenizer()(text).input_ids), DECODINGS[:3], 10) for text in (*PROMPTS[:2], "Who?")]


def engine_for(model, **values):
    return choose_engine(model, tokenizer(), settings(**values)).engine


@torch.no_grad()
def assert_as_a_plain_pass(model, prompt, completion):
    ids, last = torch.tensor([prompt + completion.token_ids]), len(prompt) - 1
    output = model(ids, output_hidden_states=True)
    logprobs = output.logits[0, last:-1].log_softmax(-1).gather(-1, ids[0, last + 1 :, None])[:, 0]
    np.testing.assert_allclose(completion.logprobs, logprobs, atol=2e-4)
    ((name, embedding),) = completion.embeddings.items()
    states = output.hidden_states[int(name.removeprefix("last:"))]
    states = states[0] if states.ndim == 4 else states  # Gemma 3n's active stream
    np.testing.assert_allclose(embedding, states[0, last + completion.length], atol=1e-3, rtol=1e-4, strict=True)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_family_gets_the_tree_and_the_numbers_of_plain_sampling(kind):
    model = causal_model(kind)
    tree, blocks = engine_for(model), engine_for(packed(copy.deepcopy(model)))
    assert isinstance(tree, TreeEngine)
    assert len(ASKED[0].prompt) > 2 * model.config.sliding_window
    results = run(tree, ASKED)
    for request, result in zip(ASKED, results, strict=True):
        assert_as_a_plain_pass(model, request.prompt, result.completions[1])
    blocks.bucketed = True
    assert_same(run(blocks, ASKED), results)
    assert_same(run(engine_for(model, sampling__engine="plain"), ASKED[:1]), results[:1])


def test_clipping_a_block_of_several_streams_is_the_same_in_both_engines():
    bounds = Bounds(np.full(32, -0.5), np.full(32, 0.5))
    asked = [Request(ASKED[2].prompt, (Decoding(0), Decoding(0, clipped=True)), 3, bounds=bounds, activations=True)]
    model = causal_model("gemma3n_text")
    tree, plain = (
        run(engine_for(model, sampling__engine=name, clipping__block=1), asked) for name in ("tree", "plain")
    )
    assert_same(tree, plain)
    unclipped, clipped = tree[0].completions
    assert tree[0].activations.shape == (3, 32)
    assert abs(unclipped.energy[0] - clipped.energy[0]) > 1e-3


def test_phi_4_mini_is_on_the_tree_up_to_the_length_where_its_rotary_embedding_changes():
    rope = {"rope_type": "longrope", "short_factor": [1.0, 1.5], "long_factor": [5.0, 9.0], "rope_theta": 100.0}
    rope |= {"partial_rotary_factor": 0.5}
    model = varied_model("phi3", rope_parameters=rope, original_max_position_embeddings=24)
    engine = engine_for(model)
    for request, result in zip(ASKED, run(engine, ASKED), strict=True):
        assert_as_a_plain_pass(model, request.prompt, result.completions[1])
    assert engine.tree.tokens_forwarded
    assert engine.plain.tokens_forwarded


def test_a_window_that_no_layer_owns_up_to_is_refused():
    with pytest.raises(InsideRayError, match="which layers have a sliding window"):
        engine_for(varied_model("llama", sliding_window=8), sampling__engine="tree")


@pytest.mark.parametrize("kind", ["mistral3", "gemma3"])
def test_a_multimodal_checkpoint_gives_its_text_model(kind, tmp_path):
    whole, row = multimodal_model(kind), QARow(question="Who?", layout="coqa", context=PROMPTS[0])
    config = sampler_settings(settings(model__name=saved(whole, tmp_path), sampling__k=1, sampling__max_new_tokens=3))
    for sampler in (Sampler.load(config), Sampler(config, whole, tokenizer())):
        assert isinstance(sampler.engine, TreeEngine)
        assert_as_a_plain_pass(whole, sampler.request(row).prompt, sampler.answer([row])[0].generation.answer)
    assert shape_of(whole.config.to_dict()).parameters == whole.num_parameters()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kind", ["llama", "gpt_oss"])
def test_a_sound_model_passes_the_trial_in_16_bits(kind, dtype):
    assert isinstance(engine_for(copy.deepcopy(causal_model(kind)).to(dtype)), TreeEngine)


def test_in_16_bits_the_trial_catches_an_error_of_far_less_than_a_nat():
    model = copy.deepcopy(causal_model()).to(torch.bfloat16)

    def a_little_off(_, args, options, output):
        if "tree_pass" in options:
            output.logits *= 1.1

    with model.register_forward_hook(a_little_off, with_kwargs=True):
        assert "other probabilities" in choose_engine(model, tokenizer(), settings()).note


def test_a_pass_that_fails_leaves_the_model_its_attention_and_the_cache_no_half_filled_prefix():
    model, tree = causal_model("mistral"), engine_for(causal_model("mistral"))
    with model.model.layers[1].register_forward_pre_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        run(tree, ASKED)
    assert model.config._attn_implementation != attention.NAME
    assert_same(run(tree, ASKED), run(engine_for(model), ASKED))
