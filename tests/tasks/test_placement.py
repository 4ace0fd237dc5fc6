"""A model's precision, GPUs and cache, settled for a described cluster."""

import json
from types import SimpleNamespace

import pytest

from inside_ray.config.presets import PRESETS
from inside_ray.pipeline.resources import Scale, fit_pool
from inside_ray.runs.folder import RunFolder, new_manifest
from inside_ray.runs.run import Run
from inside_ray.tasks.answers.build import build_answers
from inside_ray.tasks.base import Gpu
from inside_ray.tasks.placement import place
from tests.tiny import settings


def placed(tmp_path, node, **values):
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-70b"].shape))
    config, parts = build_answers(settings(model__name=str(tmp_path), **values), given_answers=False)
    run = Run(RunFolder(tmp_path / "run"), new_manifest("eval", config, {}), SimpleNamespace(update=lambda *_: None), 0)
    executor = SimpleNamespace(pool=lambda model: fit_pool([node], Scale(), model), gpu=lambda: Gpu("bfloat16", 85))
    backend, pool = place(run, executor, parts.backend, 256)
    return backend.settings, pool, run.folder.manifest(), run.manifest.notes


def test_70b_is_split_over_two_of_eight_gpus_and_only_its_precision_is_stored(tmp_path):
    own, pool, stored, notes = placed(tmp_path, {"CPU": 32, "GPU": 8})
    assert (own.model.gpus, own.model.dtype, pool.workers, pool.gpus, notes) == (2, "bfloat16", 4, 2, [])
    assert 138 / 2 < own.model.gpu_gb < 85 and own.sampling.cache_gb > 2
    assert (stored.settings["model.dtype"], stored.settings["model.gpus"]) == ("bfloat16", None)


def test_weights_that_are_offloaded_are_noted(tmp_path):
    own, pool, _, (note,) = placed(tmp_path, {"CPU": 8, "GPU": 1}, model__gpus=1)
    assert pool.gpus == 1 and own.model.gpu_gb < 85 and f"{137.95 - own.model.gpu_gb:.0f} GB of the weights" in note


@pytest.mark.parametrize(
    ("node", "values"), [({"CPU": 8}, {}), ({"CPU": 8, "GPU": 1}, {"api__base_url": "http://127.0.0.1:9"})]
)
def test_a_cpu_or_an_endpoint_takes_no_gpu(tmp_path, node, values):
    own, pool, *_ = placed(tmp_path, node, **values)
    assert (own.model.dtype, own.model.gpus, pool.gpus) == ("float32", None, 0)
