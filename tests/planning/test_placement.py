"""A model's precision, GPUs and cache, settled for a described cluster."""

import json
from types import SimpleNamespace

import pytest
import torch

from inside_ray import Detector, InsideRayError, Tagger
from inside_ray.backends.local import LocalPart
from inside_ray.config.presets import PRESETS
from inside_ray.config.schema import Model
from inside_ray.models.loading import load
from inside_ray.pipeline.resources import Scale, fit_pool
from inside_ray.planning.hardware import Gpu, Pool, ThisMachine
from inside_ray.planning.make import make_plan, plan_detector, plan_server
from inside_ray.planning.placement import place, scoring_pool
from inside_ray.sampling.sampler import Sampler
from inside_ray.taggers.registry import ClassifierPart
from tests.tiny import causal_model, settings, tokenizer

EIGHT_GPUS = {"CPU": 32, "GPU": 8}


class OneNode:
    def __init__(self, node, gpu_gb=85, has_shards=True):
        self._node = node
        self._gpu_gb = gpu_gb
        self.has_shards = has_shards

    def pool(self, model):
        return fit_pool([self._node], Scale(), model)

    def finds_gpu(self, model):
        return bool(self.pool(model).gpus)

    def gpu(self, count=1):
        return Gpu("bfloat16", self._gpu_gb)


def big(tmp_path, **values):
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-70b"].shape))
    return settings(**{"model__name": str(tmp_path), "data__sources": "demo-questions", **values})


def planned(tmp_path, node, gpu_gb=85, **values):
    return place(make_plan("eval", big(tmp_path, **values)), OneNode(node, gpu_gb))


def placed(tmp_path, node, gpu_gb=85, **values):
    plan = planned(tmp_path, node, gpu_gb, **values)
    return plan.answering.backend.settings, plan.answering.samplers, plan.notes


def test_70b_is_sharded_over_two_of_eight_gpus_and_only_its_precision_is_stored(tmp_path):
    plan = planned(tmp_path, EIGHT_GPUS)
    model = plan.answering.backend.settings.model
    assert (model.shards, model.dtype, model.device, model.gpu_gb) == (2, "bfloat16", "cuda", None)
    assert plan.answering.backend.settings.sampling.cache_gb > 2
    assert plan.answering.samplers == Pool(4, threads=8, gpus=2, shards=2)
    assert not plan.notes
    stored = plan.manifest().settings
    assert [stored[f"model.{key}"] for key in ("dtype", "gpus", "shards")] == ["bfloat16", None, None]


def test_a_node_too_small_for_the_shards_gets_whole_layers_and_a_note(tmp_path):
    sampler, pool, (note,) = placed(tmp_path, {"CPU": 32, "GPU": 6}, gpu_gb=34)
    assert (sampler.model.gpus, pool.gpus, pool.shards) == (5, 5, 1)
    assert "work in turn" in note


def test_second_models_share_the_gpus_where_there_is_room_and_the_cache_makes_way(tmp_path, encoder_folder):
    helped = {"rules": "similarity", "scoring__similarity_model": encoder_folder}
    alone, *_ = placed(tmp_path, EIGHT_GPUS)
    roomy = planned(tmp_path, EIGHT_GPUS, **helped)
    assert roomy.answering.scorers == Pool(4, threads=8, gpus=2, share=0, effort=1)
    assert not roomy.notes
    assert roomy.answering.backend.settings.sampling.cache_gb < alone.sampling.cache_gb
    tight = planned(tmp_path, EIGHT_GPUS, gpu_gb=74, **helped)
    assert (tight.answering.samplers.gpus, tight.answering.scorers.gpus) == (2, 0)
    assert "run on CPUs" in tight.notes[0]


@pytest.mark.filterwarnings("ignore:The model is not sharded")
def test_the_api_the_server_and_the_commands_place_a_model_alike(tmp_path, encoder_folder, monkeypatch):
    machine = OneNode(EIGHT_GPUS, has_shards=False)
    values = {"rules": "similarity", "scoring.similarity_model": encoder_folder, "tagger.name": "all_o"}
    config = big(tmp_path, **values)
    command = place(make_plan("eval", config), machine).answering
    assert command.scorer.on_gpu
    assert command.backend.settings.sampling.cache_gb > 2

    loaded = []
    monkeypatch.setattr("inside_ray.api.ThisMachine", lambda: machine)
    monkeypatch.setattr(LocalPart, "load", lambda part, locate: loaded.append(part))
    detector = Detector(tmp_path, settings=values)
    server = place(plan_server(config), machine)
    assert loaded == [command.backend]
    assert server.checking.answering.backend == command.backend
    for plan in (detector.plan, server):
        assert [scorer.on_gpu for scorer in plan.checking.scorers.values()] == [True, True]


@pytest.fixture
def cards(monkeypatch):
    """Gives this machine GPUs of 85 GB, with so much free on each."""

    def install(*free_gb):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free_gb))
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda number=None: (free_gb[number or 0] * 1e9, 85e9))
        return ThisMachine()

    return install


def seven_b(tmp_path, **values):
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-7b"].shape))
    return settings(model__name=str(tmp_path), data__sources="demo-questions", **values)


def test_beside_another_program_only_the_free_memory_is_planned_with(tmp_path, cards):
    plan = make_plan("eval", seven_b(tmp_path))
    idle = place(plan, cards(84.5, 10))
    assert idle.answering.backend.settings.sampling.cache_gb > 30
    assert not idle.notes
    shared = place(plan, cards(30))
    assert 2 < shared.answering.backend.settings.sampling.cache_gb < 30 - 13.5
    assert "55 GB of a GPU are in use" in shared.notes[0]
    with pytest.raises(InsideRayError, match="finds 1 here.*77 GB of a GPU are in use"):
        place(plan, cards(8))


def test_a_model_on_several_gpus_is_planned_for_the_fullest(tmp_path, cards):
    job = place(make_plan("eval", big(tmp_path)), cards(84, 60, 84)).answering
    assert job.samplers.gpus == 3
    assert job.backend.settings.model.gpu_gb < 60


@pytest.mark.filterwarnings("ignore:Only 2.0 GB of a GPU are free")
@pytest.mark.parametrize(("free_gb", "device", "gpus"), [(84, "auto", 1), (2, "auto", 0), (2, "cuda", 1)])
def test_a_tagger_takes_a_gpu_with_room_alike_in_the_api_the_server_and_the_command(
    nli_folder, cards, monkeypatch, free_gb, device, gpus
):
    machine = cards(free_gb)
    monkeypatch.setattr(ClassifierPart, "load", lambda part, locate: None)
    values = {"tagger.name": nli_folder, "model.device": device}
    command = place(make_plan("tag", settings(**values, data__sources="demo-dialogues")), machine).tagging
    assert command.taggers.gpus == gpus
    assert (command.tagger.model.device != "cpu") == gpus
    assert Tagger(settings=values).plan.tagging == command
    assert place(plan_server(settings(**values, serve__routes=["tag"])), machine).tagging == command


@pytest.mark.parametrize(("free_gb", "has_room"), [(60, True), (5, False)])
def test_a_users_own_model_gets_a_cache_and_second_models_from_what_is_free(
    encoder_folder, cards, monkeypatch, free_gb, has_room
):
    model = causal_model()
    config = settings(rules="similarity", scoring__similarity_model=encoder_folder, batch_size=10**5)
    plan = plan_detector(config.replace(tagger=config.tagger.replace(name="all_o")), (model, tokenizer()))
    weight = SimpleNamespace(device=torch.device("cuda", 0), dtype=torch.bfloat16, is_floating_point=lambda: True)
    monkeypatch.setattr(model, "parameters", lambda: iter([weight]))
    job = place(plan, cards(free_gb)).checking.answering
    assert free_gb / 3 < job.backend.settings.sampling.cache_gb < free_gb - 2
    assert job.scorer.on_gpu == has_room


@pytest.mark.parametrize(("gpu_gb", "device"), [(85, "cuda"), (24, "cpu")])
def test_a_servers_prompted_tagger_shares_a_gpu_that_holds_two_copies(tmp_path, gpu_gb, device):
    plan = place(plan_server(seven_b(tmp_path, tagger__name="prompted")), OneNode(EIGHT_GPUS, gpu_gb, False))
    assert plan.tagging.tagger.backend.settings.model.device == device
    assert 2 < plan.checking.answering.backend.settings.sampling.cache_gb < gpu_gb / 2


@pytest.mark.parametrize("stored", [{}, {"quantization_config": {"load_in_4bit": True}}])
def test_weights_go_straight_to_the_workers_own_gpu(tmp_path, cards, monkeypatch, stored):
    cards(84, 84)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-7b"].shape | stored))
    tokenizer().save_pretrained(tmp_path)
    asked = {}
    loader = SimpleNamespace(from_pretrained=lambda _, **options: asked.update(options) or torch.nn.Identity())
    load(loader, Model(name=str(tmp_path)))
    assert asked["device_map"] == torch.device("cuda", 1)


def test_the_scorers_pool_grows_with_the_samplers():
    assert scoring_pool(Pool(1, threads=8, gpus=0, more=3)).most == 2
    assert scoring_pool(Pool(1, threads=8, gpus=0, more=3), has_models=True).most == 4


def test_the_prompted_tagger_uses_the_summarisers_own_shards(tmp_path):
    config = big(tmp_path, data__sources=["demo-dialogues"], tagger__name="prompted")
    job = place(make_plan("summarize", config), OneNode({"CPU": 32, "GPU": 2})).summarising
    assert job.shares_model
    assert (job.writers.shards, job.summariser.backend.settings.model.shards) == (2, 2)


def test_the_prompted_tagger_loads_no_second_copy_of_the_summariser(home, llama_folder, monkeypatch):
    loads, load = [], Sampler.load
    monkeypatch.setattr(Sampler, "load", lambda own: loads.append(own) or load(own))
    short = ("sampling.max_new_tokens=4", "tagger.prompt=1", "scoring.resamples=20", "tracking.uri=none://")
    command = ("summarize", "demo-dialogues", "--model", llama_folder, "--limit", 2, "batch_size=1", *short)
    assert home.run(*command, "--tagger", "prompted", "--out", "own") == 0
    assert len(loads) == 1
    assert home.summary("own")["rows"]["scored"] == 2
    assert home.run(*command, "--tagger", "all_o", "--out", "other") == 0
    assert home.summary("own")["cost"]["tokens_forwarded"] == home.summary("other")["cost"]["tokens_forwarded"]


def test_weights_that_are_offloaded_are_noted(tmp_path):
    sampler, pool, (note,) = placed(tmp_path, {"CPU": 8, "GPU": 1}, model__gpus=1)
    assert pool.gpus == 1
    assert sampler.model.gpu_gb < 85
    assert f"{137.95 - sampler.model.gpu_gb:.0f} GB of the weights" in note


@pytest.mark.parametrize(
    ("node", "values"), [({"CPU": 8}, {}), ({"CPU": 8, "GPU": 1}, {"api__base_url": "http://127.0.0.1:9"})]
)
def test_a_cpu_or_an_endpoint_takes_no_gpu(tmp_path, node, values):
    sampler, pool, _ = placed(tmp_path, node, **values)
    assert (sampler.model.dtype, sampler.model.gpus, pool.gpus) == ("float32", None, 0)


def test_with_no_language_model_the_scorers_get_the_cores():
    samplers = Pool(1, threads=8, gpus=0)
    assert scoring_pool(samplers, has_models=True, samplers_idle=True).threads == 8
    assert scoring_pool(samplers, has_models=True).threads == 1


def test_a_large_reader_gets_whole_layers_since_each_shard_would_ask_the_endpoint(tmp_path):
    endpoint = {"api__base_url": "http://127.0.0.1:1/v1", "model__reader": str(tmp_path)}
    sampler, pool, _ = placed(tmp_path, {"CPU": 32, "GPU": 8}, **endpoint)
    assert (sampler.model.reader, pool.gpus, pool.shards) == (str(tmp_path), 2, 1)
