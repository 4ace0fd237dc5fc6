"""`plan`'s sums, and models that are not whole in one place."""

import copy

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from inside_ray.cli.main import main
from inside_ray.config.presets import PRESETS
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load
from inside_ray.models.memory import needs_on, needs_on_gpus, shape_of, token_bytes
from inside_ray.models.packing import PackedLinear, packed
from inside_ray.sampling.sampler import Sampler
from tests import tiny
from tests.tiny import read, settings

ROWS = read(data__sources=["demo-questions"], limit=4)
SHORT = {"sampling__max_new_tokens": 4, "sampling__k": 3, "prompt__examples": [], "clipping__source": "current"}
PUBLISHED = {
    "llama-7b": 6_738_415_616,
    "llama-13b": 13_015_864_320,
    "llama-70b": 68_976_648_192,
    "opt-6.7b": 6_658_473_984,
}


@pytest.fixture(scope="module")
def largest():
    return shape_of(PRESETS["llama-70b"].shape)


@pytest.mark.parametrize("name", PRESETS)
def test_a_presets_shape_gives_its_published_size(name):
    assert shape_of(PRESETS[name].shape).parameters == PUBLISHED[name]
    assert settings(model__name=name.upper()).model.name == PRESETS[name].name


@pytest.mark.parametrize(
    ("gpu_gb", "quantization", "gpus"), [(85, "none", 2), (47.6, "none", 4), (85, "int8", 1), (47.6, "nf4", 1)]
)
def test_70b_gets_the_fewest_gpus_that_hold_it(largest, gpu_gb, quantization, gpus):
    needs = needs_on_gpus(largest, settings(model__quantization=quantization).model, gpu_gb)
    assert needs.gpus == gpus and (gpus - 1) * gpu_gb < needs.total <= gpus * gpu_gb and not needs.offloaded
    assert needs.cache >= 2 and token_bytes(largest.config, 2) == 327_680


def test_too_few_gpus_offload_when_asked_and_are_refused_otherwise(largest):
    needs = needs_on_gpus(largest, settings(model__gpus=1).model, 85)
    assert needs.total - needs.offloaded == pytest.approx(85)
    with pytest.raises(InsideRayError, match="does not fit 16 GPUs"):
        needs_on_gpus(largest, settings().model, 8)


def test_the_command_needs_no_access_to_a_gated_model(capsys):
    assert main(["plan", "--model", "llama-70b", "--gpu", "NVIDIA A100 80GB", "--gpus", "8"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"weights 137.95 GB", "GPUs for one actor 2", "replicas 4"} <= set(lines)
    assert main(["plan", "--model", "llama-70b", "--gpu", "h100", "--gpus", "1"]) == 2
    assert main(["plan", "--gpu", "h1000"]) == 2 and "Did you mean h100?" in capsys.readouterr().err


@pytest.mark.parametrize("quantization", ["none", "nf4"])
def test_the_planned_weights_are_the_loaded_ones(llama_folder, quantization):
    config = settings(model__name=llama_folder, model__quantization=quantization, model__device="cpu")
    model, _ = load(AutoModelForCausalLM, config.model)
    planned = needs_on("cpu", shape_of(tiny.causal_model().config.to_dict()), config.model).weights * 1e9
    assert planned == pytest.approx(sum(weight.nbytes for weight in model.parameters()), rel=0.01)


def embeddings(config, model, tokenizer):
    sampler = Sampler(config, model, tokenizer)
    assert sampler.note is None
    found = [one.generation for one in sampler.answer(ROWS)]
    return np.array([[c.embeddings["last:2"] for c in (one.answer, *one.samples, *one.clipped)] for one in found])


@pytest.mark.parametrize("more", [{}, {"clipping__block": -2}, {"sampling__engine": "plain"}])
@pytest.mark.parametrize(("cpu_gb", "places"), [(2e-4, {"cpu", "disk"}), (1e-6, {"disk"})])
def test_a_model_split_across_memory_and_disk_gives_the_whole_models_states(llama_folder, cpu_gb, places, more):
    config = settings(model__name=llama_folder, model__cpu_gb=cpu_gb, model__device="cpu", **SHORT, **more)
    model, tokenizer = load(AutoModelForCausalLM, config.model)
    assert set(model.hf_device_map.values()) == places
    whole = embeddings(config, tiny.causal_model(), tokenizer)
    np.testing.assert_allclose(embeddings(config, packed(model), tokenizer), whole, atol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "opt"])
def test_packed_weights_change_no_state(tmp_path, kind):
    config = settings(model__name=tiny.saved(tiny.causal_model(kind), tmp_path), model__device="cpu", **SHORT)
    model, tokenizer = load(AutoModelForCausalLM, config.model)
    if not isinstance(packed(model).get_output_embeddings(), PackedLinear):
        pytest.skip("this CPU has no kernels for packed weights")
    whole = embeddings(config, tiny.causal_model(kind), tokenizer)
    np.testing.assert_allclose(embeddings(config, model, tokenizer), whole, atol=1e-4)


def test_packed_weights_in_bfloat16_give_its_logits_to_within_its_rounding():
    model, ids = copy.deepcopy(tiny.causal_model()).to(torch.bfloat16).requires_grad_(False), torch.arange(5, 25)[None]
    plain = model(ids).logits
    if not isinstance(packed(model).get_output_embeddings(), PackedLinear):
        pytest.skip("this CPU has no kernels for packed bfloat16 weights")
    assert (model(ids).logits - plain).abs().mean() < 0.03 * plain.abs().mean()


@pytest.mark.parametrize(("gpus", "places"), [(1, {0, "cpu"}), (2, {0, 1})])
def test_a_model_split_across_gpus_or_offloaded_from_one_gives_the_whole_models_states(llama_folder, gpus, places):
    if torch.cuda.device_count() < gpus:
        pytest.skip(f"needs {gpus} GPUs")
    split = {"model__gpus": gpus, "model__gpu_gb": 2.2e-4, "model__dtype": "float32", "clipping__block": -2}
    config = settings(model__name=llama_folder, **split, **SHORT)
    model, tokenizer = load(AutoModelForCausalLM, config.model)
    assert places <= set(model.hf_device_map.values())
    whole = embeddings(config, tiny.causal_model(), tokenizer)
    np.testing.assert_allclose(embeddings(config, model, tokenizer), whole, atol=1e-3)


def test_nothing_is_packed_where_pytorchs_private_operators_are_gone(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert type(packed(copy.deepcopy(tiny.causal_model())).get_output_embeddings()) is torch.nn.Linear
