"""`plan`'s sums, and models that are not whole in one place."""

import copy
import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig
from transformers.integrations.accelerate import _get_device_map
from transformers.quantizers import AutoHfQuantizer

from inside_ray.backends.registry import sampler_settings
from inside_ray.cli.main import main
from inside_ray.config.presets import PRESETS
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import device_limits, load
from inside_ray.models.memory import Load, needs_on_cpu, needs_on_gpus
from inside_ray.models.packing import PackedLinear, packed
from inside_ray.models.shape import empty_model, shape_of, token_bytes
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

LLAMA_3_8B = PRESETS["llama-7b"].shape | {"intermediate_size": 14336, "num_key_value_heads": 8, "vocab_size": 128256}


@pytest.fixture(scope="module")
def largest():
    return shape_of(PRESETS["llama-70b"].shape)


@pytest.mark.parametrize("name", PRESETS)
def test_a_presets_shape_gives_its_published_size(name):
    assert shape_of(PRESETS[name].shape).parameters == PUBLISHED[name]
    assert settings(model__name=name.upper()).model.name == PRESETS[name].name


@pytest.mark.parametrize(
    ("gpu_gb", "values", "gpus", "shards"),
    [
        (85, {}, 2, 2),
        (47.6, {}, 4, 4),
        (34, {}, 8, 8),
        (34, {"model__shards": 1}, 5, 1),
        (85, {"model__gpus": 3}, 3, 1),
        (85, {"model__gpus": 4}, 4, 4),
        (85, {"model__quantization": "int8"}, 1, 1),
        (47.6, {"model__quantization": "int8"}, 2, 1),
        (47.6, {"model__quantization": "nf4"}, 1, 1),
    ],
)
def test_70b_gets_the_fewest_gpus_that_hold_it_in_shards_if_it_can(largest, gpu_gb, values, gpus, shards):
    needs = needs_on_gpus(largest, settings(**values).model, gpu_gb, Load())
    assert (needs.gpus, needs.shards) == (gpus, shards)
    assert needs.total <= gpus * gpu_gb
    assert not needs.offloaded
    assert ("in turn" in (needs.warning or "")) == (gpus > shards)
    assert needs.cache >= 2
    assert token_bytes(largest.config, 2) == 327_680


def test_too_few_gpus_offload_when_asked_and_are_refused_otherwise(largest):
    needs = needs_on_gpus(largest, settings(model__gpus=1).model, 85, Load())
    assert needs.total - needs.offloaded == pytest.approx(85)
    with pytest.raises(InsideRayError, match="does not fit 16 GPUs"):
        needs_on_gpus(largest, settings().model, 8, Load())
    with pytest.raises(InsideRayError, match="cannot be offloaded"):
        needs_on_gpus(largest, settings(model__gpus=1, model__quantization="nf4").model, 23.6, Load())
    with pytest.raises(InsideRayError, match="does not fit 2 GPUs of 48 GB. Leave model.shards unset"):
        needs_on_gpus(largest, settings(model__shards=2).model, 47.6, Load())


@pytest.mark.parametrize("clipping", [False, True])
def test_llama_3_8b_fits_a_card_of_24_gb_and_second_models_cost_it_no_other(clipping):
    shape = shape_of(LLAMA_3_8B)
    needs = needs_on_gpus(shape, settings().model, 23.6, Load(clipping=clipping, beside_gb=4))
    assert shape.parameters == 8_030_261_248
    assert (needs.gpus, needs.offloaded, needs.beside) == (1, 0, 0)
    assert needs.total <= 23.6


@pytest.mark.parametrize(
    ("stored", "bits"),
    [
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, 4 + 20 / 128),
        ({"quant_method": "fp8"}, 8),
        ({"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": {"num_bits": 8}}}}, 8),
        ({"quant_method": "something new"}, 16),
    ],
)
def test_a_checkpoint_that_is_stored_quantised_is_planned_at_its_own_bits(stored, bits):
    shape = shape_of(LLAMA_3_8B | {"quantization_config": stored})
    embeddings = 2 * 128256 * 4096
    expected = (shape.parameters - embeddings) * bits / 8 + embeddings * 2
    assert needs_on_gpus(shape, settings().model, 85, Load()).weights * 1e9 == pytest.approx(expected, rel=1e-3)


def test_a_saved_4_bit_model_is_planned_at_the_size_that_it_loads_in(llama_folder, tmp_path):
    quantised, _ = load(AutoModelForCausalLM, settings(model__name=llama_folder, model__quantization="nf4").model)
    config = settings(model__name=tiny.saved(quantised, tmp_path), model__device="cpu")
    model, _ = load(AutoModelForCausalLM, config.model)
    planned = needs_on_cpu(shape_of(json.loads((tmp_path / "config.json").read_text())), config.model, Load())
    assert planned.weights * 1e9 == pytest.approx(sum(weight.nbytes for weight in model.parameters()), rel=0.01)


@pytest.mark.parametrize(("quantization", "gpu_gb"), [("nf4", 15.6), ("nf4", 23.6), ("int8", 23.6), ("int8", 47.6)])
def test_transformers_keeps_a_quantised_70b_on_the_gpus_that_were_planned(largest, monkeypatch, quantization, gpu_gb):
    """Its own device map, for cards that are only described."""
    model = settings(model__quantization=quantization).model
    needs = needs_on_gpus(largest, model, gpu_gb, Load())
    monkeypatch.setattr(torch.cuda, "device_count", lambda: needs.gpus)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gpu_gb * 1e9,) * 2)
    model = model.replace(gpus=needs.gpus, gpu_gb=needs.weights_on_each)
    limits = device_limits(model, torch.device("cuda"), bitsandbytes=True)
    monkeypatch.undo()
    bits = BitsAndBytesConfig(**{"load_in_4bit" if quantization == "nf4" else "load_in_8bit": True})
    quantizer = AutoHfQuantizer.from_config(bits, pre_quantized=False)
    empty = empty_model(AutoModelForCausalLM, PRESETS["llama-70b"].shape).to(torch.bfloat16)
    quantizer.preprocess_model(empty, device_map=None)
    places = _get_device_map(empty, limits["device_map"], limits["max_memory"], quantizer)
    assert needs.gpus > 1
    assert set(places.values()) == set(range(needs.gpus))


def test_a_quantised_model_fills_the_memory_that_it_is_given_and_is_refused_past_that(llama_folder):
    def loaded(cpu_gb):
        config = settings(model__name=llama_folder, model__quantization="nf4", model__cpu_gb=cpu_gb, **SHORT)
        return embeddings(config, *load(AutoModelForCausalLM, config.model))

    np.testing.assert_array_equal(loaded(1.8e-4), loaded(None))  # it has 173,184 bytes
    with pytest.raises(InsideRayError, match="cannot be offloaded"):
        loaded(1.6e-4)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("setting", ["model.device=cuda", "model.gpus=1", "model.gpu_gb=8.0"])
def test_whoever_asks_for_gpus_gets_no_cpu(home, llama_folder, capsys, setting):
    assert home.run("eval", "--model", llama_folder, "--limit", 1, setting) == 2
    assert f"{setting}, but PyTorch finds no GPU" in capsys.readouterr().err


def test_the_command_needs_no_access_to_a_gated_model(capsys):
    assert main(["plan", "--model", "llama-70b", "--gpu", "NVIDIA A100 80GB", "--gpus", "8"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"weights 137.95 GB", "shards 2", "GPUs for one replica 2", "replicas 4"} <= set(lines)
    assert main(["plan", "--model", "llama-70b", "--gpu", "h100", "--gpus", "1"]) == 2
    assert main(["plan", "--gpu", "h1000"]) == 2
    assert "Did you mean h100?" in capsys.readouterr().err


@pytest.mark.parametrize("quantization", ["none", "nf4"])
def test_the_planned_weights_are_the_loaded_ones(llama_folder, quantization):
    config = settings(model__name=llama_folder, model__quantization=quantization, model__device="cpu")
    model, _ = load(AutoModelForCausalLM, config.model)
    planned = needs_on_cpu(shape_of(tiny.causal_model().config.to_dict()), config.model, Load()).weights * 1e9
    assert planned == pytest.approx(sum(weight.nbytes for weight in model.parameters()), rel=0.01)


def embeddings(config, model, tokenizer):
    sampler = Sampler(sampler_settings(config), model, tokenizer)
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


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512"])
@pytest.mark.parametrize("kind", ["llama", "opt"])
def test_packed_weights_change_no_state(tmp_path, monkeypatch, kind, instructions):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    config = settings(model__name=tiny.saved(tiny.causal_model(kind), tmp_path), model__device="cpu", **SHORT)
    model, tokenizer = load(AutoModelForCausalLM, config.model)
    if not isinstance(packed(model).get_output_embeddings(), PackedLinear):
        pytest.skip("this CPU has no kernels for packed weights")
    whole = embeddings(config, tiny.causal_model(kind), tokenizer)
    np.testing.assert_allclose(embeddings(config, model, tokenizer), whole, atol=1e-4)


@pytest.mark.parametrize("threads", [2, 3])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(("rows", "outputs"), [(0, 768), (1, 768), (5, 1021), (7, 2304), (300, 9600)])
def test_a_weight_that_threads_share_out_gives_the_whole_weights_product(monkeypatch, threads, bias, rows, outputs):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    linear, states = torch.nn.Linear(8, outputs, bias=bias).requires_grad_(False), torch.randn(2, rows, 8)
    torch.testing.assert_close(PackedLinear(linear)(states), linear(states))


def test_packed_weights_in_bfloat16_give_its_logits_to_within_its_rounding():
    model, ids = copy.deepcopy(tiny.causal_model()).to(torch.bfloat16).requires_grad_(False), torch.arange(5, 25)[None]
    plain = model(ids).logits
    if not isinstance(packed(model).get_output_embeddings(), PackedLinear):
        pytest.skip("this CPU has no kernels for packed bfloat16 weights")
    assert (model(ids).logits - plain).abs().mean() < 0.03 * plain.abs().mean()


def test_nothing_is_packed_where_pytorchs_private_operators_are_gone(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert type(packed(copy.deepcopy(tiny.causal_model())).get_output_embeddings()) is torch.nn.Linear
