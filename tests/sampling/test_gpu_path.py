"""What a GPU would be asked to do, run and counted on the CPU."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from torch._dynamo.testing import CompileCounter
from torch.overrides import TorchFunctionMode
from torch.profiler import profile

from inside_ray.models.memory import CHOOSING_BYTES
from inside_ray.sampling import attention, logits
from inside_ray.sampling.hooks import Hooks
from inside_ray.sampling.request import Bounds, Decoding, Request
from inside_ray.sampling.sequences import DecodingRules, Sequences
from inside_ray.sampling.tree import TreeEngine
from tests.sampling.test_engines import DECODINGS, assert_same, engine, requests, run
from tests.tiny import causal_model, settings, tokenizer

BOUNDS = Bounds(np.full(32, -0.8), np.full(32, 0.8))
TWINNED = (*DECODINGS, Decoding(0, clipped=True))
WAITS = {"cpu", "item", "tolist", "nonzero", "unique", "masked_select", "equal", "__bool__", "__int__", "__float__"}


def as_on_a_gpu(kind="llama", slots=100_000, step_tokens=4096, **values):
    config, model = settings(**values), causal_model(kind)
    rules, hooks = DecodingRules(config, tokenizer(), frozenset([2]), [2]), Hooks(model, [2], config.clipping.block)
    tree = TreeEngine(model, rules, hooks, slots, step_tokens)
    tree.bucketed = True
    return tree


class Calls(TorchFunctionMode):
    """Counts torch's calls from one forward pass to the next, and notes the shapes that attention gets."""

    def __init__(self, tree, asked):
        self.passes, self.shapes = [Counter()], set()
        with causal_model("llama").register_forward_pre_hook(lambda *_: self.passes.append(Counter())), self:
            run(tree, asked)
        del self.passes[0]

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        indices = args[1] if name in ("__getitem__", "__setitem__") else ()
        by_flags = any(
            getattr(i, "dtype", None) is torch.bool for i in (indices if type(indices) is tuple else [indices])
        )
        copies = (
            name == "to" and any(isinstance(a, str | torch.device) for a in args) and not kwargs.get("non_blocking")
        )
        self.passes[-1]["wait" if name in WAITS or by_flags or copies else name] += 1
        if name == "scaled_dot_product_attention":
            self.shapes.add((args[0].shape, args[1].shape))
        return function(*args, **kwargs)


def numbered(count, start=0):
    return requests([f"Q: {n * 7}?" for n in range(start, start + count)], TWINNED, bounds=BOUNDS, activations=True)


def test_a_pass_makes_no_more_calls_for_more_questions_and_waits_for_the_device_once():
    few, many = (Calls(as_on_a_gpu(), numbered(count)).passes for count in (3, 100))
    assert len(few) > 3
    assert [one.total() for one in many] == [one.total() for one in few]
    assert {one["scaled_dot_product_attention"] for one in many} == {causal_model("llama").config.num_hidden_layers}
    assert max(one["wait"] for one in many) == 1


@pytest.mark.parametrize(("kind", "block"), [("llama", None), ("gemma2", -2)])
def test_passes_of_one_size_are_one_graph_with_no_break_and_no_array_of_the_host(kind, block):
    tree = as_on_a_gpu(kind, step_tokens=64, clipping__block=block)
    expected = run(tree, numbered(2)) + run(tree, numbered(3, 50))  # the first pass allocates the cache
    counter = CompileCounter()
    tree._model = torch.compile(causal_model(kind), backend=counter, fullgraph=True, dynamic=False)
    with torch._dynamo.config.patch(trace_numpy=False):
        found = run(tree, numbered(2)) + run(tree, numbered(3, 50))
    assert counter.frame_count == 1
    assert_same(found, expected)


def test_batches_bring_few_shapes():
    tree = as_on_a_gpu()
    batches = [Calls(tree, numbered(count, 100 * count)) for count in (27, 30, 33)]
    assert sum(len(batch.passes) for batch in batches) > 20
    assert len(set().union(*(b.shapes for b in batches))) <= 6


@pytest.mark.parametrize("block", [None, -2])
def test_blocks_give_the_answers_of_groups_even_where_they_take_several_calls(block, monkeypatch):
    monkeypatch.setattr(attention, "MOST_BYTES", 2**15)
    asked = requests(decodings=TWINNED, bounds=BOUNDS, activations=True)
    blocks, groups = run(as_on_a_gpu(clipping__block=block), asked), run(engine(clipping__block=block), asked)
    assert_same(blocks, groups)
    np.testing.assert_allclose(*(np.concatenate([r.activations for r in own]) for own in (blocks, groups)), atol=1e-3)


@examples(max_examples=15)
@given(
    prompts=st.lists(st.lists(st.integers(10, 11), min_size=1, max_size=70).map(tuple), min_size=1, max_size=6),
    slots=st.integers(1, 300),
    step_tokens=st.integers(8, 150),
)
def test_no_cut_into_blocks_changes_an_answer_under_a_sliding_window(prompts, slots, step_tokens):
    asked = [Request(prompt, DECODINGS, 3) for prompt in prompts]
    whole = engine("qwen3", embedding__layer=2)
    assert_same(run(as_on_a_gpu("qwen3", slots, step_tokens), asked), run(whole, asked))


def test_a_pass_holds_no_more_rows_than_the_plan_counts():
    rows = []
    with causal_model("llama").lm_head.register_forward_hook(lambda _, args, found: rows.append(found.shape[1])):
        run(as_on_a_gpu(step_tokens=64), requests([f"{n}" for n in range(40)]))
    assert max(rows) == 64


@pytest.mark.parametrize("fixed_calls", [False, True])
def test_choosing_tokens_takes_less_memory_than_the_plan_leaves_beside_the_logits(fixed_calls):
    scores, everyone = torch.randn(128, 16_001), np.arange(128)
    sequences = Sequences(
        DecodingRules(settings(), tokenizer(), frozenset(), []), [Request((5,), tuple(map(Decoding, range(128))), 2)]
    )
    with profile(profile_memory=True) as seen:
        sequences.append_tokens(everyone, everyone, scores, fixed_calls=fixed_calls)
    events = sorted(seen.events(), key=lambda event: event.time_range.start)
    peak = np.cumsum([event.self_cpu_memory_usage for event in events]).max()
    assert 0 < peak < CHOOSING_BYTES * scores.numel()


def test_the_best_tokens_by_stripes_are_those_of_topk():
    scores = torch.randn(50, 45 * logits.STRIPE + 17, generator=torch.Generator().manual_seed(0))
    scores[0, -5:] += 9  # past the last whole stripe
    scores[1, 3:8] += 9  # all in one
    assert all(map(torch.equal, logits._best(scores, 5), scores.topk(5)))


def test_the_gpu_benchmark_runs_with_no_ray_or_mlflow():
    program = "import sys; sys.modules.update(ray=None, mlflow=None); import gpu; gpu.main()"
    command = [
        sys.executable,
        "-c",
        program,
        "--sizes",
        "tiny",
        "--questions",
        "2",
        "--repeats",
        "1",
        "--device",
        "cpu",
    ]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2] / "benchmarks", capture_output=True, text=True)
    assert "| batched `generate` " in printed.stdout, printed.stderr
    assert "| a call for each row " in printed.stdout, printed.stderr
    assert "equal greedy answers: 2 of 2" in printed.stdout, printed.stderr
