"""Fits the workers to the cluster. A pool that cannot be scheduled is an error, never a wait."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import ray

from inside_ray.actors.ray_internals import autoscales
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.autoscaler import Bundle, bring_up
from inside_ray.planning.hardware import Gpu, Pool, fullest, this_gpu

BUSY_SECONDS = 20  # how long another job's resources may take to come free
# Workers reserve only this much of the cores they use: Ray Data hangs if its pools take them all.
RESERVED_SHARE = 0.5
Node = dict[str, float]


@dataclass(frozen=True)
class Scale:
    """The replicas that the user asked for."""

    workers: int | None = None
    max_workers: int | None = None


@dataclass
class Cluster:
    """The hardware of the Ray cluster that this process has joined."""

    scale: Scale
    has_shards: bool = True

    def finds_gpu(self, model: Model) -> bool:
        return _finds_gpu(model)

    def pool(self, model: Model) -> Pool:
        return pool_for(self.scale, model)

    def gpu(self, count: int = 1) -> Gpu:
        return self._fullest

    @cached_property
    def _fullest(self) -> Gpu:
        """Of all that Ray has free. It does not know of a vLLM server on one of them."""
        look = ray.remote(this_gpu).options(num_cpus=0, num_gpus=1)
        return fullest(ray.get([look.remote() for _ in range(int(ray.available_resources().get("GPU", 0)) or 1)]))


def reserved_cpus(pool: Pool) -> float:
    """For each worker. One on GPUs takes next to none, so that a node's GPUs alone say how many it holds."""
    return RESERVED_SHARE * (pool.gpus or pool.threads * pool.share)


def bundle_of(pool: Pool) -> Bundle:
    """What a worker reserves where it has a placement group of its own."""
    return {"CPU": reserved_cpus(pool), "GPU": pool.gpus} if pool.gpus else {"CPU": pool.threads}


def fit_pool(nodes: Sequence[Node], scale: Scale, model: Model, *, grows: bool = False) -> Pool:
    """`nodes` are up. A cluster that `grows` may get more, for the workers past the first ones."""
    gpus = _gpus_of_a_replica(model) if _on_gpus(nodes, model) else 0
    room = _room(nodes, gpus)
    usual = room if gpus else sum(bool(_room([node], 0)) for node in nodes)
    workers = scale.workers or (1 if scale.max_workers else usual) or 1
    if scale.max_workers and scale.max_workers < workers:
        raise InsideRayError(f"max_workers={scale.max_workers} is below workers={workers}")
    if gpus > 1 and not room:
        raise InsideRayError(
            f"{model.name} needs {gpus} GPUs of one node, and the Ray cluster has no node with so many. "
            "Try model.quantization=nf4, or a lower model.gpus, which offloads the rest"
        )
    if workers > room:
        raise InsideRayError(f"workers={workers} cannot be scheduled: the Ray cluster has room for {room}")
    most = scale.max_workers or workers
    here = workers if grows and not gpus else min(most, room)  # that share the cores of these nodes
    widest = int(max(node.get("CPU", 0) for node in nodes))
    threads = next(n for n in range(widest, 0, -1) if _room(nodes, gpus, n) >= here)
    return Pool(workers, threads, gpus, (most if grows else here) - workers, shards=model.shard_count)


def _finds_gpu(model: Model) -> bool:
    """Where no node has a GPU, an autoscaler is asked for one."""
    if model.device != "cpu" and not _room(_nodes(), 1) and autoscales():
        whole = bundle_of(Pool(gpus=_gpus_of_a_replica(model)))
        least = bundle_of(Pool(gpus=1))
        if not bring_up([whole]) and whole != least and not model.gpu_setting:
            bring_up([least])  # too few GPUs are an error, and no reason to take CPUs
    return _on_gpus(_nodes(), model)


def pool_for(scale: Scale, model: Model) -> Pool:
    if autoscales():
        gpus = _gpus_of_a_replica(model) if _finds_gpu(model) else 0
        workers = scale.workers or 1
        if _room(_nodes(), gpus) < workers:
            bring_up([bundle_of(Pool(gpus=gpus))] * workers)
        return fit_pool(_nodes(), scale, model, grows=True)
    pool = fit_pool(_nodes(), scale, model)
    needs = {"CPU": reserved_cpus(pool) * pool.workers, "GPU": pool.gpus * pool.workers}
    deadline = time.monotonic() + BUSY_SECONDS
    while short := [name for name, need in needs.items() if ray.available_resources().get(name, 0) < need]:
        if time.monotonic() > deadline:
            raise InsideRayError(
                f"the Ray cluster is busy: this run needs {needs[short[0]]:g} free {short[0]}s. "
                "Wait for its other jobs, or set RAY_ADDRESS=local"
            )
        time.sleep(0.5)
    return pool


def _nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _gpus_of_a_replica(model: Model) -> int:
    return model.gpus or model.shard_count


def _on_gpus(nodes: Sequence[Node], model: Model) -> bool:
    on_gpus = model.device != "cpu" and _room(nodes, 1) > 0
    if model.gpu_setting and not on_gpus:
        raise InsideRayError(f"{model.gpu_setting}, but the Ray cluster has no GPU, and can start no node for it")
    return on_gpus


def _room(nodes: Sequence[Node], gpus: int, threads: int = 1) -> int:
    """The workers that fit, each with so many GPUs and cores."""

    def places(node: Node) -> int:
        cores = node.get("CPU", 0)
        if not gpus:
            return int(cores // threads)
        return int(min(cores // max(threads, RESERVED_SHARE * gpus), node.get("GPU", 0) // gpus))

    return sum(map(places, nodes))
