"""The token tree against plain forward passes, in float32."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from inside_ray.errors import InsideRayError
from inside_ray.sampling.engines import choose_engine
from inside_ray.sampling.hooks import Hooks
from inside_ray.sampling.plain import PlainEngine
from inside_ray.sampling.request import Bounds, Decoding, Request
from inside_ray.sampling.sequences import DecodingRules
from inside_ray.sampling.tree import TreeEngine
from tests.tiny import causal_model, settings, tokenizer

DECODINGS = (Decoding(), *(Decoding(sample) for sample in range(5)))
STORY = "The mill stood by the river, and its wheel turned all day.\n"
PROMPTS = [f"{STORY}Q: question {n}?\nA:" for n in range(8)] + [STORY, "Who?", "Who?", "Who? Why?", ""]


def requests(prompts=PROMPTS, decodings=DECODINGS, **more):
    return [Request(tuple(tokenizer()(text).input_ids), decodings, 6, ("\n",), **more) for text in prompts]


def engine(kind="llama", **values):
    return choose_engine(causal_model(kind), tokenizer(), settings(**values)).engine


def run(engine, asked):
    return engine.run(asked)


def assert_same(ones, others):
    for one, other in zip(ones, others, strict=True):
        for a, b in zip(one.completions, other.completions, strict=True):
            assert (a.text, a.token_ids, a.length) == (b.text, b.token_ids, b.length)
            np.testing.assert_allclose(a.logprobs, b.logprobs, atol=1e-4)
            for name, vector in a.embeddings.items():
                np.testing.assert_allclose(vector, b.embeddings[name], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "opt"])
@pytest.mark.parametrize("pooling", ["last", "mean"])
@torch.no_grad()
def test_tokens_probabilities_and_embeddings_equal_a_plain_forward_pass(kind, pooling):
    tree, asked = engine(kind, embedding__store=[0, 1, 4], embedding__pooling=pooling), requests()
    assert isinstance(tree, TreeEngine)
    endings = set()
    for request, result in zip(asked, run(tree, asked), strict=True):
        last = len(request.prompt) - 1
        for decoding, done in zip(DECODINGS, result.completions, strict=True):
            output = causal_model(kind)(torch.tensor([request.prompt + done.token_ids]), output_hidden_states=True)
            logits = output.logits[0, last:-1]
            if decoding.sample is None:
                assert list(done.token_ids) == logits.argmax(-1).tolist()
            steps = torch.distributions.Categorical(logits=logits)
            np.testing.assert_allclose(done.logprobs, steps.log_prob(torch.tensor(done.token_ids)), atol=1e-4)
            np.testing.assert_allclose(done.entropy, steps.entropy(), atol=1e-4)
            np.testing.assert_allclose(done.energy, -logits.logsumexp(-1), atol=1e-4)
            first = last + (done.length if pooling == "last" else min(done.length, 1))
            for layer in (0, 1, 2, 4):
                expected = output.hidden_states[layer][0, first : last + done.length + 1].mean(0)
                np.testing.assert_allclose(done.embeddings[f"{pooling}:{layer}"], expected, atol=1e-3, rtol=1e-4)
            endings.add("cut" if done.length == len(done.token_ids) else "stopped" if done.length else "empty")
    assert endings >= ({"cut", "stopped", "empty"} if kind == "llama" else {"cut", "stopped"})


@pytest.mark.parametrize("kind", ["llama", "opt", "gpt2"])
def test_the_tree_and_the_plain_engine_write_the_same_samples(kind):
    tree, plain, asked = engine(kind), engine(kind, sampling__engine="plain"), requests(activations=True)
    ours, theirs = run(tree, asked), run(plain, asked)
    assert_same(ours, theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert len(one.activations) == sum(len(sample.token_ids) for sample in one.completions[1:])
        np.testing.assert_allclose(one.activations, other.activations, atol=1e-3)
    assert isinstance(tree, TreeEngine)
    assert tree.tokens_forwarded < plain.tokens_forwarded / 4


def test_each_distinct_node_is_forwarded_once_and_prefixes_outlive_their_batch():
    tree, asked = engine(), requests(PROMPTS[:8])
    results = run(tree, asked)
    prefixes = {request.prompt[:end] for request in asked for end in range(1, len(request.prompt))}
    # A stop token is never forwarded; the last token of an answer that was cut off is.
    forwarded = [[c.token_ids[: max(c.length, len(c.token_ids) - 1)] for c in r.completions] for r in results]
    nodes = sum(len({path[:end] for path in paths for end in range(len(path) + 1)}) for paths in forwarded)
    assert tree.tokens_forwarded == len(prefixes) + nodes
    run(tree, asked)
    assert tree.tokens_forwarded == len(prefixes) + 2 * nodes


def test_the_last_mlp_is_spared_the_inner_tokens_of_a_prompt():
    tree = engine()
    (request,) = requests([STORY])
    rows = []
    last = causal_model("llama").model.layers[-1].mlp.down_proj
    with last.register_forward_hook(lambda _, args, found: rows.append(found.shape[1])):
        run(tree, [request])
    assert tree.tokens_forwarded - sum(rows) == len(request.prompt) - 2  # the first row always goes through


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(0.5, 5, 0.99), (1.0, 0, 1.0), (0.8, 0, 0.6)])
@torch.no_grad()
def test_samples_have_the_distribution_of_plain_sampling(temperature, top_k, top_p):
    """Over the first two tokens, so that a draw tied to an earlier one would show."""
    count, prompt = 6000, tuple(tokenizer()("Who? Why?").input_ids)
    tree = engine(sampling__temperature=temperature, sampling__top_k=top_k, sampling__top_p=top_p)
    (result,) = run(tree, [Request(prompt, tuple(map(Decoding, range(count))), 2, embed=False)])
    seen = Counter(completion.token_ids for completion in result.completions)

    def chances(texts):
        logits = TemperatureLogitsWarper(temperature)(None, causal_model()(torch.tensor(texts)).logits[:, -1])
        logits = TopKLogitsWarper(top_k)(None, logits) if top_k else logits
        return TopPLogitsWarper(top_p)(None, logits).softmax(-1).double().numpy()

    first = chances([prompt])[0]
    joint = first[:, None] * chances([(*prompt, token) for token in range(len(first))])
    expected = {(a, b): joint[a, b] for a, b in zip(*np.nonzero(joint), strict=True) if a != 2} | {(2,): first[2]}
    assert all(expected.get(tokens, 0) > 0 for tokens in seen)
    common = [tokens for tokens, chance in expected.items() if chance * count >= 5]
    observed, wanted = [seen[tokens] for tokens in common], [expected[tokens] * count for tokens in common]
    rest = max(count - sum(wanted), 1e-6)
    assert len(common) >= 8
    assert chisquare([*observed, count - sum(observed)], [*wanted, rest], sum_check=False).pvalue > 0.001


@given(
    prompts=st.lists(st.lists(st.integers(10, 12), min_size=1, max_size=9).map(tuple), min_size=1, max_size=7),
    slots=st.integers(1, 90),
    step_tokens=st.integers(1, 20),
    batch=st.integers(1, 7),
)
def test_no_batch_size_order_or_cache_budget_changes_an_answer(prompts, slots, step_tokens, batch):
    model, asked = causal_model(), [Request(prompt, DECODINGS[:3], 3, ("\n",)) for prompt in prompts]
    parts = model, DecodingRules(settings(), tokenizer(), frozenset([2]), [2]), Hooks(model, [2], None)
    alone = [run(TreeEngine(*parts, slots=50), [request])[0] for request in asked]
    cramped = TreeEngine(*parts, slots, step_tokens)
    assert_same([r for at in range(0, len(asked), batch) for r in run(cramped, asked[at : at + batch])], alone)


def test_the_seed_changes_the_samples_but_not_the_greedy_answer():
    one, other = (run(engine(seed=seed), requests()) for seed in (0, 1))
    assert [r.completions[0].token_ids for r in one] == [r.completions[0].token_ids for r in other]
    assert [r.completions[1].token_ids for r in one] != [r.completions[1].token_ids for r in other]


def test_prefixes_that_an_earlier_run_left_in_the_cache_change_no_answer():
    model = causal_model()
    tree = TreeEngine(
        model, DecodingRules(settings(), tokenizer(), frozenset([2]), [2]), Hooks(model, [2], None), 900, 8
    )
    tree.run(requests())
    assert_same(run(tree, requests()), run(engine(), requests()))


@pytest.mark.parametrize("name", ["tree", "plain"])
@pytest.mark.parametrize("block", [None, -2])
@torch.no_grad()
def test_clipping_changes_the_logits_as_a_plain_clamp_does(name, block):
    model, low, high = causal_model(), torch.linspace(-1, -0.2, 32), torch.linspace(0.1, 1.2, 32)
    decodings = (Decoding(), Decoding(0), Decoding(0, clipped=True), Decoding(1, clipped=True))
    asked = requests(PROMPTS[6:10], decodings, bounds=Bounds(low.numpy(), high.numpy()))
    clipping = engine(sampling__engine=name, clipping__block=block)
    results = run(clipping, asked)
    site = model.model.norm if block is None else model.model.layers[block]
    with site.register_forward_hook(lambda _, args, states: states.clamp(low, high)):
        for request, result in zip(asked, results, strict=True):
            for done in result.completions[2:]:
                logits = model(torch.tensor([request.prompt + done.token_ids])).logits[0, len(request.prompt) - 1 : -1]
                np.testing.assert_allclose(done.energy, -logits.logsumexp(-1), atol=1e-4)
                np.testing.assert_allclose(
                    done.logprobs, logits.log_softmax(-1)[range(len(logits)), done.token_ids], atol=1e-4
                )
    unclipped = run(engine(), requests(PROMPTS[6:10], decodings[:2]))
    assert_same([replace(result, completions=result.completions[:2]) for result in results], unclipped)
    assert all(abs(r.completions[1].energy[0] - r.completions[2].energy[0]) > 1e-3 for r in results)


def test_clipped_samples_reuse_the_draws_and_the_cache_of_the_unclipped():
    wide, plain, twinned = Bounds(np.full(32, -1e9), np.full(32, 1e9)), engine(), engine()
    run(plain, requests(decodings=(Decoding(3),)))
    for result in run(twinned, requests(decodings=(Decoding(3), Decoding(3, clipped=True)), bounds=wide)):
        assert result.completions[0].token_ids == result.completions[1].token_ids
    assert twinned.tokens_forwarded == plain.tokens_forwarded


@pytest.mark.parametrize(("kind", "cause"), [("llama4_text", "chunked"), ("bloom", "ALiBi"), ("mamba", "state-space")])
@torch.no_grad()
def test_an_architecture_that_the_tree_cannot_serve_goes_to_the_plain_engine_and_says_so(kind, cause):
    choice = choose_engine(causal_model(kind), tokenizer(), settings())
    assert isinstance(choice.engine, PlainEngine)
    assert cause in choice.note
    (request,) = requests(PROMPTS[:1])
    greedy = run(choice.engine, [request])[0].completions[0]
    logits = causal_model(kind)(torch.tensor([request.prompt + greedy.token_ids])).logits[
        0, len(request.prompt) - 1 : -1
    ]
    np.testing.assert_allclose(greedy.logprobs, logits.log_softmax(-1).amax(-1), atol=1e-4)
    with pytest.raises(InsideRayError, match=cause):
        engine(kind, sampling__engine="tree")


def test_a_model_that_ignores_the_positions_it_is_given_is_caught_by_the_trial():
    model = causal_model()
    with model.register_forward_pre_hook(lambda _, a, k: (a, k | {"position_ids": None}), with_kwargs=True):
        assert "other probabilities" in choose_engine(model, tokenizer(), settings()).note
