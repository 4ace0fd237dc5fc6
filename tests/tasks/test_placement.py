"""A model's precision, GPUs and cache, settled for a described cluster."""

import json
from types import SimpleNamespace

import pytest

from inside_ray.config.presets import PRESETS
from inside_ray.pipeline.resources import Scale, fit_pool
from inside_ray.runs.folder import RunFolder, new_manifest
from inside_ray.runs.run import Run
from inside_ray.sampling.sampler import Sampler
from inside_ray.tasks.answers.build import build_answers
from inside_ray.tasks.answers.stages import scoring_pool
from inside_ray.tasks.base import Gpu, Pool
from inside_ray.tasks.commands import prepare_summarize
from inside_ray.tasks.placement import place
from tests.tiny import settings


class Described:
    """An executor for one node, which notes the stages that it is given."""

    has_shards = True

    def __init__(self, node, gpu_gb=85):
        self._node, self._gpu_gb, self.stages = node, gpu_gb, []

    def pool(self, model):
        return fit_pool([self._node], Scale(), model)

    def gpu(self):
        return Gpu("bfloat16", self._gpu_gb)

    def stream(self, batches, stages):
        self.stages = stages
        return iter(())


def new_run(tmp_path, config):
    progress = SimpleNamespace(update=lambda *_: None)
    return Run(RunFolder(tmp_path / "run"), new_manifest("eval", config, {}), progress, 0)


def big(tmp_path, **values):
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-70b"].shape))
    return settings(model__name=str(tmp_path), **values)


def placed(tmp_path, node, gpu_gb=85, **values):
    config, parts = build_answers(big(tmp_path, **values), given_answers=False)
    run = new_run(tmp_path, config)
    backend, pool = place(run, Described(node, gpu_gb), parts.backend, 256, second_models=parts.scorer.model_names)
    return backend.settings, pool, run.folder.manifest(), run.manifest.notes


def test_70b_is_sharded_over_two_of_eight_gpus_and_only_its_precision_is_stored(tmp_path):
    own, pool, stored, notes = placed(tmp_path, {"CPU": 32, "GPU": 8})
    assert (own.model.shards, own.model.dtype, own.model.device, own.model.gpu_gb) == (2, "bfloat16", "cuda", None)
    assert (pool.workers, pool.gpus, pool.shards, notes) == (4, 2, 2, []) and own.sampling.cache_gb > 2
    assert [stored.settings[f"model.{key}"] for key in ("dtype", "gpus", "shards")] == ["bfloat16", None, None]


def test_a_node_too_small_for_the_shards_gets_whole_layers_and_a_note(tmp_path):
    own, pool, _, (note,) = placed(tmp_path, {"CPU": 32, "GPU": 6}, gpu_gb=34)
    assert (own.model.gpus, pool.gpus, pool.shards) == (5, 5, 1) and "work in turn" in note


def test_second_models_share_the_gpus_where_there_is_room_and_the_cache_makes_way(tmp_path, encoder_folder):
    helped = {"rules": "similarity", "scoring__similarity_model": encoder_folder}
    alone, *_ = placed(tmp_path, {"CPU": 32, "GPU": 8})
    own, pool, _, notes = placed(tmp_path, {"CPU": 32, "GPU": 8}, **helped)
    assert scoring_pool(pool, has_models=True) == Pool(4, threads=8, gpus=2, share=0, effort=1) and not notes
    assert own.sampling.cache_gb < alone.sampling.cache_gb
    _, pool, _, (note,) = placed(tmp_path, {"CPU": 32, "GPU": 8}, gpu_gb=74, **helped)
    assert (pool.gpus, scoring_pool(pool, has_models=True).gpus) == (2, 0) and "run on CPUs" in note


def test_the_scorers_pool_grows_with_the_samplers():
    assert scoring_pool(Pool(1, threads=8, gpus=0, more=3)).most == 2
    assert scoring_pool(Pool(1, threads=8, gpus=0, more=3), has_models=True).most == 4


def test_the_prompted_tagger_uses_the_summarisers_own_shards(tmp_path):
    work = prepare_summarize(config := big(tmp_path, data__sources=["demo-dialogues"], tagger__name="prompted"))
    work.jobs[0].run(new_run(tmp_path, config), executor := Described({"CPU": 32, "GPU": 2}))
    ((stage, pool),) = executor.stages
    assert (pool.shards, stage.summariser.backend.settings.model.shards) == (2, 2)


def test_the_prompted_tagger_loads_no_second_copy_of_the_summariser(home, llama_folder, monkeypatch):
    loads, load = [], Sampler.load
    monkeypatch.setattr(Sampler, "load", lambda own: loads.append(own) or load(own))
    short = ("sampling.max_new_tokens=4", "tagger.prompt=1", "scoring.resamples=20", "tracking.uri=none://")
    command = ("summarize", "demo-dialogues", "--model", llama_folder, "--limit", 2, "batch_size=1", *short)
    assert home.run(*command, "--tagger", "prompted", "--out", "own") == 0
    assert len(loads) == 1 and home.summary("own")["rows"]["scored"] == 2
    assert home.run(*command, "--tagger", "all_o", "--out", "other") == 0
    assert home.summary("own")["cost"]["tokens_forwarded"] == home.summary("other")["cost"]["tokens_forwarded"]


def test_weights_that_are_offloaded_are_noted(tmp_path):
    own, pool, _, (note,) = placed(tmp_path, {"CPU": 8, "GPU": 1}, model__gpus=1)
    assert pool.gpus == 1 and own.model.gpu_gb < 85 and f"{137.95 - own.model.gpu_gb:.0f} GB of the weights" in note


@pytest.mark.parametrize(
    ("node", "values"), [({"CPU": 8}, {}), ({"CPU": 8, "GPU": 1}, {"api__base_url": "http://127.0.0.1:9"})]
)
def test_a_cpu_or_an_endpoint_takes_no_gpu(tmp_path, node, values):
    own, pool, *_ = placed(tmp_path, node, **values)
    assert (own.model.dtype, own.model.gpus, pool.gpus) == ("float32", None, 0)


def test_with_no_language_model_the_scorers_get_the_cores():
    samplers = Pool(1, threads=8, gpus=0)
    assert scoring_pool(samplers, has_models=True, samplers_idle=True).threads == 8
    assert scoring_pool(samplers, has_models=True).threads == 1


def test_a_large_reader_gets_whole_layers_since_each_shard_would_ask_the_endpoint(tmp_path):
    endpoint = {"api__base_url": "http://127.0.0.1:1/v1", "model__reader": str(tmp_path)}
    own, pool, _, _ = placed(tmp_path, {"CPU": 32, "GPU": 8}, **endpoint)
    assert (own.model.reader, pool.gpus, pool.shards) == (str(tmp_path), 2, 1)
