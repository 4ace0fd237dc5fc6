"""A GPU gives the results of the CPU."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
import transformers

from inside_ray import Detector, Tagger
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.schema import Model
from inside_ray.models.helpers import Helpers
from inside_ray.models.loading import load
from inside_ray.sampling.sampler import Sampler
from inside_ray.training.examples import cases_of
from inside_ray.training.kinds import build_training
from tests import tiny
from tests.tiny import DIALOGUES, causal_model, settings, tokenizer


def needs_gpus(count):
    return pytest.mark.skipif(torch.cuda.device_count() < count, reason=f"needs {count} GPUs")


def risks(folder, device):
    tagger = Tagger(folder, settings={"model.device": device})
    return [found.risk for found in tagger.tag([row.source for row in DIALOGUES], [row.text for row in DIALOGUES])]


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_detectors_scores_with_its_second_models_beside_it(device, llama, nli, is_loaded):
    values = {"scoring.nli_model": nli, "sampling.k": 3, "sampling.max_new_tokens": 4, "model.dtype": "float32"}
    scores = []
    for place in ("cpu", device):
        model = (copy.deepcopy(causal_model()).to(place), tokenizer()) if is_loaded else (llama,)
        detector = Detector(*model, detectors=["eigenscore", "deg"], settings=values | {"model.device": place})
        assert detector.plan.checking.answering.scorer.on_gpu == (place == "cuda")
        scores.append(detector.check("Who?")[0].scores)
    assert scores[1] == pytest.approx(scores[0], abs=1e-3)


def test_the_judge_and_the_encoders(device, llama, nli):
    scoring = settings(scoring__judge_model=llama, scoring__similarity_model=nli).scoring
    found = [
        [helpers.judge.chance_right("Who?", ["Ann"], "Bob"), *helpers.embedder.cosines("Ann", ["Bob", "It is Eve"])]
        for helpers in (Helpers(scoring), Helpers(scoring, on_gpu=device == "cuda"))
    ]
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.parametrize(("kind", "tolerance"), [("nli", 1e-3), ("lettuce", 1e-3), ("grounded", 0.05)])
def test_a_taggers_risks(device, kind, tolerance, request):
    """The default tagger multiplies in fewer bits, and in others on a CPU."""
    folder = request.getfixturevalue(kind)
    assert risks(folder, device) == pytest.approx(risks(folder, "cpu"), abs=tolerance)


@pytest.mark.parametrize(("kind", "start"), [("tagger", tiny.encoder_model), ("joint", tiny.bart_model)])
def test_a_tagger_trains_and_then_tags(device, kind, start, tmp_path):
    values = {"train__model": tiny.saved(start(), tmp_path / "start"), "train__steps": 2, "model__device": device}
    cases = cases_of(DIALOGUES[:4])
    training = build_training(kind, tiny.training_settings(settings(**values)), cases, cases)
    assert training.model.device.type == device
    while not training.loop.is_over:
        training.advance()
    training.save(tmp_path / "trained")
    assert risks(tmp_path / "trained", device) == pytest.approx(risks(tmp_path / "trained", "cpu"), abs=1e-3)


def test_an_adapter_is_learned_in_4_bits_and_loads_again(device, llama, tmp_path):
    pytest.importorskip("bitsandbytes")
    values = {"train__model": llama, "train__steps": 12, "train__learning_rate": 5e-3, "model__device": device}
    cases = cases_of(DIALOGUES[:2])
    training = build_training("qlora", tiny.training_settings(settings(**values)), cases, cases)
    while not training.loop.is_over:
        training.advance()
    history = training.loop.history
    assert history[-1]["held_out_loss"] < 0.95 * history[0]["held_out_loss_before"]
    training.save(tmp_path / "adapter")
    saved = Model(name=str(tmp_path / "adapter"), quantization="nf4", device=device)
    loaded, _ = load(transformers.AutoModelForCausalLM, saved)
    ids = torch.tensor([[0, 11, 12, 13]], device=device)
    with torch.no_grad():
        torch.testing.assert_close(
            loaded(ids).logits.float(), training.model.eval()(ids).logits.float(), atol=0.2, rtol=0
        )


@needs_gpus(2)
@pytest.mark.parametrize("is_quantised", [False, True])
def test_a_checkpoint_loads_onto_the_workers_own_gpu(llama, tmp_path, is_quantised):
    load_model = partial(load, transformers.AutoModelForCausalLM)
    if is_quantised:
        pytest.importorskip("bitsandbytes")
        llama = tiny.saved(load_model(Model(name=llama, quantization="nf4"))[0], tmp_path / "nf4")
    with torch.cuda.device(1):
        model, _ = load_model(Model(name=llama))
    assert {weight.device.index for weight in model.parameters()} == {1}


@pytest.mark.parametrize(
    ("gpus", "places"), [pytest.param(1, {0, "cpu"}, marks=needs_gpus(1)), pytest.param(2, {0, 1}, marks=needs_gpus(2))]
)
def test_the_states_of_a_model_that_is_split_across_gpus_or_offloaded_from_one(llama, gpus, places):
    split = {"model__gpus": gpus, "model__gpu_gb": 2.2e-4, "model__dtype": "float32"}
    short = {"sampling__max_new_tokens": 4, "sampling__k": 3, "prompt__examples": []}
    config = settings(model__name=llama, clipping__source="current", clipping__block=-2, **split, **short)
    model, _ = load(transformers.AutoModelForCausalLM, config.model)
    assert places <= set(model.hf_device_map.values())
    rows = tiny.read(data__sources=["demo-questions"], limit=4)
    states = []
    for own in (model, causal_model()):
        sampler = Sampler(sampler_settings(config), own, tokenizer())
        assert sampler.note is None
        found = [answered.generation for answered in sampler.answer(rows)]
        states.append([[c.embeddings["last:2"] for c in (row.answer, *row.samples, *row.clipped)] for row in found])
    np.testing.assert_allclose(*states, atol=1e-3)
