"""Runs the checks on the driver and on every node at once, and waits for none past a limit."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ray

from inside_ray.actors.ray_internals import autoscales
from inside_ray.config.paths import model_path
from inside_ray.config.schema import Model
from inside_ray.errors import first_line
from inside_ray.models.hub import ModelInfo, describe_model
from inside_ray.pipeline.doctor.diagnosis import Diagnosis, Doubt, checked
from inside_ray.pipeline.doctor.node import Expected, check_node, versions
from inside_ray.pipeline.doctor.services import check_store, check_tracking
from inside_ray.pipeline.resources import Scale, pool_for
from inside_ray.pipeline.session import ray_session
from inside_ray.sampling.settings import SamplerSettings

SECONDS = 45  # for the checks; Ray's start, and a node's, come on top
DRIVER = "The driver"
_ALL_GPUS = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}  # even those in use


@dataclass(frozen=True)
class Visit:
    """What is to be checked."""

    settings: SamplerSettings | None  # of a local model
    scale: Scale
    out: str
    tracking_uri: str
    experiment: str
    on_ray: bool


def examine(visit: Visit, say: Callable[[str], None]) -> dict[str, list[Diagnosis]]:
    """The diagnoses, by where they were made."""
    deadline = time.monotonic() + SECONDS
    store_advice = "Check that the bucket exists, and that this machine has its keys"
    services = {
        "output": _begun("output", partial(check_store, visit.out), store_advice),
        "MLflow": _begun("MLflow", partial(check_tracking, visit.tracking_uri, visit.experiment)),
    }
    driver = []
    infos: list[ModelInfo] = []
    if settings := visit.settings:
        settings = replace(settings, model=settings.model.replace(name=model_path(settings.model.name)))
        driver += [_ended("model", _begun("model", partial(_describe, settings.model, infos)), deadline)]
    expected = Expected(versions(), settings, next(iter(infos), None))
    if visit.on_ray:
        with ray_session():
            model = settings.model if settings else Model(device="cpu")
            driver += [checked("cluster", partial(_check_cluster, visit.scale, model, say))]
            nodes = _on_nodes(replace(expected, store=visit.out if "://" in visit.out else None), model)
    else:
        nodes = {"This machine": check_node(expected)}
    driver += [_ended(name, check, deadline) for name, check in services.items()]
    return {DRIVER: driver, **nodes}


def _describe(model: Model, infos: list[ModelInfo]) -> str:
    infos.append(describe_model(model))
    return f"{model.name}, at {infos[0].revision[:10]}"


def _check_cluster(scale: Scale, model: Model, say: Callable[[str], None]) -> str:
    """A node costs money, so one is started only for settings that ask for GPUs."""
    if autoscales() and not ray.cluster_resources().get("GPU"):
        if model.gpu_setting:
            say("Asking the autoscaler for a GPU node, which may take minutes.")
        elif model.device != "cpu":
            raise Doubt("no GPU node is up, so none was checked. With model.device=cuda the autoscaler starts one")
    pool = pool_for(scale, model)
    where = "GPUs" if pool.gpus else "CPUs"
    return f"the model would run on {where}; the cluster {'autoscales' if autoscales() else 'has a fixed size'}"


def _on_nodes(expected: Expected, model: Model) -> dict[str, list[Diagnosis]]:
    deadline = time.monotonic() + SECONDS
    on_gpus = model.device != "cpu" and (ray.cluster_resources().get("GPU") or autoscales())
    check = ray.remote(max_calls=1, max_retries=0, num_cpus=0, runtime_env=_ALL_GPUS)(check_node)
    calls = {}
    for node in (node for node in ray.nodes() if node["Alive"]):
        gpus = int(node["Resources"].get("GPU", 0))
        runs_models = bool(node["Resources"].get("CPU") and (gpus or not on_gpus))
        name = f"Node {node['NodeManagerAddress']} ({node['NodeID'][-8:]})"
        there = check.options(label_selector={"ray.io/node-id": node["NodeID"]})
        calls[name] = there.remote(replace(expected, gpus=gpus, runs_models=runs_models))
    return {name: _answer(call, deadline) for name, call in calls.items()}


def _answer(call: Any, deadline: float) -> list[Diagnosis]:
    try:
        return ray.get(call, timeout=max(0, deadline - time.monotonic()))
    except ray.exceptions.GetTimeoutError:
        ray.cancel(call, force=True)
        return [Diagnosis("node", "failed", f"no answer in {SECONDS} s. Check its load, and its way to the hub")]
    except ray.exceptions.RayError as error:
        cause = first_line(getattr(error, "cause", None) or error)[:200]
        return [Diagnosis("node", "failed", f"{cause}. Install the driver's inside-ray there, with constraints.txt")]


def _begun(name: str, check: Callable[[], str], advice: str = "") -> Future[Diagnosis]:
    """In a thread that cannot keep the process alive: a store's client may try for many minutes."""
    diagnosis: Future[Diagnosis] = Future()
    threading.Thread(target=lambda: diagnosis.set_result(checked(name, check, advice)), daemon=True).start()
    return diagnosis


def _ended(name: str, diagnosis: Future[Diagnosis], deadline: float) -> Diagnosis:
    try:
        return diagnosis.result(max(0, deadline - time.monotonic()))
    except TimeoutError:
        return Diagnosis(name, "failed", f"no answer in {SECONDS} s. Check its address, and the way there from here")
