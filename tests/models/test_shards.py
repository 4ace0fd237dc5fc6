"""Tensor parallelism below Ray: two processes over gloo, beside the whole model."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from inside_ray import Detector, InsideRayError, Signal
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.presets import PRESETS
from inside_ray.models.shape import shape_of
from inside_ray.models.shards import on_first_shard, shard_environment
from inside_ray.sampling.sampler import Sampler
from tests import tiny
from tests.tiny import read, settings

ROWS = read(data__sources=["demo-questions"], limit=3)
SHORT = {"sampling__max_new_tokens": 4, "sampling__k": 3, "prompt__examples": [], "model__device": "cpu"}
CLIPPED = {"clipping__source": "current", "clipping__percentile": 10}
CASES = {
    "llama": ("llama", {}),
    "clipped inside": ("llama", {"clipping__block": -2}),
    "the plain engine": ("llama", {"sampling__engine": "plain"}),
    "biases and sliding windows": ("qwen2", {}),
    "norms on the heads": ("qwen3", {}),
    "tied embeddings and soft-capping": ("gemma2", {}),
}


def answers(folder, values, **more):
    own = sampler_settings(settings(model__name=folder, **SHORT, **CLIPPED, **values, **more))
    sampler = Sampler.load(replace(own, wanted=frozenset({Signal.ATTENTION})))
    assert sampler.note is None
    found = [c for one in sampler.answer(ROWS) for g in [one.generation] for c in (g.answer, *g.samples, *g.clipped)]
    figures = [part for one in found for part in (one.logprobs, one.entropy, one.energy, *one.embeddings.values())]
    attention = [one.attention.ravel() for one in found if one.attention is not None]
    assert len(attention) == len(ROWS)
    figures += attention
    return [one.token_ids for one in found], np.concatenate(figures)


def as_shard(rank, meeting, folders):
    os.environ.update(shard_environment(rank, 2, meeting))
    found = {name: answers(folders[kind], values, model__shards=2) for name, (kind, values) in CASES.items()}
    return found | {"asked once": [on_first_shard(lambda n=n: np.full(n, rank + 0.5)).tolist() for n in (3, 0)]}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    kinds = {kind for kind, _ in CASES.values()}
    return {kind: tiny.saved(tiny.causal_model(kind), tmp_path_factory.mktemp(kind)) for kind in kinds}


@pytest.fixture(scope="module")
def shards(folders, tmp_path_factory):
    context, meeting = multiprocessing.get_context("forkserver"), str(tmp_path_factory.mktemp("group") / "meeting")
    context.set_forkserver_preload([__name__])  # so that PyTorch is imported once for both
    with ProcessPoolExecutor(2, context) as pool:
        return list(pool.map(as_shard, range(2), [meeting] * 2, [folders] * 2))


@pytest.mark.parametrize("case", CASES)
def test_each_shard_has_the_whole_models_tokens_and_states(folders, shards, case):
    kind, values = CASES[case]
    tokens, figures = answers(folders[kind], values)
    first, second = (shard[case] for shard in shards)
    assert first[0] == second[0] == tokens
    np.testing.assert_allclose(first[1], figures, atol=1e-4)
    np.testing.assert_array_equal(first[1], second[1])  # or they could choose different tokens, and part ways


def test_all_shards_see_what_the_first_one_saw(shards):
    assert [shard["asked once"] for shard in shards] == [[[0.5] * 3, []]] * 2


def test_the_counts_that_work_divide_the_key_heads_too():
    assert shape_of(PRESETS["llama-70b"].shape).shard_counts == (2, 4, 8)
    assert shape_of(PRESETS["llama-13b"].shape).shard_counts == (2, 4, 5, 8, 10)
    for kind in ("opt", "phi3", "mixtral"):  # no plan; whole heads on each; whole experts on each
        assert shape_of(tiny.causal_model(kind).config.to_dict()).shard_counts == ()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["model.shards=3"], "These counts do: 1, 2, 4, 8"),
        (["model.shards=2", "model.quantization=nf4"], "it is quantised"),
        (["model.shards=2", "model.cpu_gb=1"], "offload weights"),
        (["model.shards=2", "model.gpus=4"], "leave model.gpus unset"),
        (["model.shards=2"], "leave executor unset"),
        (["model.shards=2", "api.base_url=http://127.0.0.1:9"], "is for a local model"),
    ],
)
def test_shards_that_cannot_be_are_refused_before_anything_loads(home, tmp_path, capsys, more, message):
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-70b"].shape))
    assert home.run("eval", "--model", tmp_path, "--limit", 1, *more) == 2
    assert message in capsys.readouterr().err


def test_the_library_says_that_shards_need_ray(llama_folder):
    with pytest.raises(InsideRayError, match="needs Ray's actors"):
        Detector(llama_folder, settings={"model.shards": 2})
