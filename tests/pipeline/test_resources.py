import json
import os
import subprocess
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

from inside_ray.cli.plan import GPUS
from inside_ray.config.presets import PRESETS
from inside_ray.errors import InsideRayError
from inside_ray.models.memory import Load, needs_on_gpus
from inside_ray.models.shape import shape_of
from inside_ray.pipeline.resources import Scale, bundle_of, fit_pool
from inside_ray.planning.hardware import Pool
from tests.tiny import settings

LAPTOP, GPU_CLUSTER = [{"CPU": 8}], [{"CPU": 4}, {"CPU": 32, "GPU": 4}, {"CPU": 16, "GPU": 2}]


def fitted(nodes, grows=False, **values):
    config = settings(**values)
    return fit_pool(nodes, Scale(config.workers, config.max_workers), config.model, grows=grows)


@pytest.mark.parametrize(
    ("nodes", "values", "plan"),
    [
        (LAPTOP, {}, Pool(1, threads=8, gpus=0)),
        (LAPTOP, {"workers": 3}, Pool(3, threads=2, gpus=0)),
        (LAPTOP, {"max_workers": 99}, Pool(1, threads=1, gpus=0, more=7)),
        ([{}, {"CPU": 2}, {"CPU": 8}], {}, Pool(2, threads=4, gpus=0)),
        (GPU_CLUSTER, {}, Pool(6, threads=8, gpus=1)),
        (GPU_CLUSTER, {"model__gpus": 2}, Pool(3, threads=16, gpus=2)),
        (GPU_CLUSTER, {"model__gpus": 3}, Pool(1, threads=32, gpus=3)),
        (GPU_CLUSTER, {"model__shards": 4}, Pool(1, threads=32, gpus=4, shards=4)),
        (LAPTOP, {"model__shards": 2}, Pool(1, threads=8, gpus=0, shards=2)),
        (GPU_CLUSTER, {"workers": 1, "model__device": "cpu"}, Pool(1, threads=32, gpus=0)),
    ],
)
def test_workers_share_out_the_cluster(nodes, values, plan):
    assert fitted(nodes, **values) == plan


@pytest.mark.parametrize(
    ("nodes", "values"),
    [
        (LAPTOP, {"workers": 9}),
        (LAPTOP, {"model__device": "cuda"}),
        (LAPTOP, {"model__gpus": 1}),
        (LAPTOP, {"model__gpu_gb": 10}),
        (GPU_CLUSTER, {"workers": 7}),
        (GPU_CLUSTER, {"model__gpus": 5}),
        ([{}], {}),
    ],
)
def test_a_plan_that_cannot_be_scheduled_is_an_error(nodes, values):
    with pytest.raises(InsideRayError, match="Ray cluster has"):
        fitted(nodes, **values)


def test_a_pod_that_is_full_leaves_the_pool_free_to_grow_and_its_gpus_alone_say_what_it_holds():
    pod = {"CPU": 48, "GPU": 2}
    assert fitted([{}, pod], model__shards=2, max_workers=4).most == 1
    assert fitted([{}, pod], grows=True, model__shards=2, max_workers=4).most == 4
    assert bundle_of(fitted([{}, pod], workers=1)) == {"CPU": 0.5, "GPU": 1}


def test_the_launchers_file_is_valid_closed_to_the_world_and_grows_to_hold_70b():
    text = (Path(__file__).parents[2] / "cluster.yaml").read_text()
    cluster = yaml.safe_load(text)
    jsonschema.validate(cluster, json.loads((files("ray.autoscaler") / "ray-schema.json").read_text()))
    kinds = cluster["available_node_types"]
    gpu = kinds["gpu"]
    # The schema lets these two mistakes pass.
    assert cluster["head_node_type"] in kinds
    assert gpu["min_workers"] <= gpu["max_workers"] <= cluster["max_workers"]
    assert cluster["provider"]["use_internal_ips"]
    assert "0.0.0.0" not in text
    assert all(kind["node_config"]["SecurityGroupIds"] for kind in kinds.values())
    needs = needs_on_gpus(shape_of(PRESETS["llama-70b"].shape), settings().model, GPUS["l40s"], Load())
    pool = fitted([*LAPTOP, gpu["resources"]], grows=True, model__shards=needs.shards, max_workers=4)
    assert pool == Pool(1, 48, 4, more=3, shards=4)


@pytest.mark.parametrize("node", ["head", "worker"])
def test_the_launchers_nodes_start_ray_with_the_keys_of_a_file_outside_the_project(node, tmp_path):
    cluster = yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text())
    (tmp_path / "inside-ray").mkdir()
    (tmp_path / "endpoint-keys").write_text("MY_KEY=sk-mine\n")
    stand_in = "ray() { printenv MY_KEY; }; "
    command = ["bash", "-c", stand_in + cluster[f"{node}_start_ray_commands"][-1]]
    printed = subprocess.check_output(command, env={"HOME": str(tmp_path), "PATH": os.defpath}, text=True)
    assert printed == "sk-mine\n"
    assert cluster["file_mounts"]["~/endpoint-keys"].startswith("~/.config/")
    assert "[api," in cluster["setup_commands"][0]


def test_the_launchers_nodes_have_an_image_and_a_hub_cache_of_their_own():
    cluster = yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text())
    assert all(kind["node_config"]["ImageId"] for kind in cluster["available_node_types"].values())
    assert not [mount for mount in cluster["file_mounts"] if mount.startswith("~/.cache")]
    (token,) = (mount for mount, source in cluster["file_mounts"].items() if "huggingface" in source)
    assert f"--env HF_TOKEN_PATH={token.replace('~', '/home/ray')}" in cluster["docker"]["run_options"]
