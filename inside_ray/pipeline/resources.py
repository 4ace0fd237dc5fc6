"""Fits the workers to the cluster. A pool that cannot be scheduled is an error, never a wait."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import ray

from inside_ray.actors.ray_internals import autoscaler_node_kinds
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.tasks.base import Pool

BUSY_SECONDS = 20  # how long another job's resources may take to come free
# Workers reserve only this much of the cores they use: Ray Data hangs if its pools take them all.
RESERVED_SHARE = 0.5
MOST_NODES = 1000  # of a kind that an autoscaler has no limit for
Node = dict[str, float]


@dataclass(frozen=True)
class Scale:
    """The replicas that the user asked for."""

    workers: int | None = None
    max_workers: int | None = None


def reserved_cpus(pool: Pool) -> float:
    """For each worker."""
    return pool.threads * RESERVED_SHARE * pool.share


def fit_pool(nodes: Sequence[Node], scale: Scale, model: Model, possible: Sequence[Node] = ()) -> Pool:
    """`nodes` are up; `possible` is the cluster at the most that its autoscaler allows."""
    device, every = model.device, possible or nodes
    on_gpus = device != "cpu" and any(node.get("GPU") and node.get("CPU") for node in every)
    if device == "cuda" and not on_gpus:
        raise InsideRayError("model.device=cuda, but the Ray cluster has no GPU")
    gpus = (model.gpus or 1) if on_gpus else 0

    def places(node: Node, threads: int = 1) -> int:
        by_cores = int(node.get("CPU", 0) // threads)
        return min(by_cores, int(node.get("GPU", 0) // gpus)) if gpus else by_cores

    usual = sum(places(node) if gpus else bool(places(node)) for node in nodes)
    workers, room = scale.workers or (1 if scale.max_workers else usual) or 1, sum(map(places, every))
    if scale.max_workers and scale.max_workers < workers:
        raise InsideRayError(f"max_workers={scale.max_workers} is below workers={workers}")
    if gpus > 1 and not room:
        raise InsideRayError(
            f"{model.name} needs {gpus} GPUs of one node, and the Ray cluster has no node with so many. "
            "Try model.quantization=nf4, or a lower model.gpus, which offloads the rest"
        )
    if workers > room:
        raise InsideRayError(f"workers={workers} cannot be scheduled: the Ray cluster has room for {room}")
    most, widest = min(scale.max_workers or workers, room), int(max(node.get("CPU", 0) for node in every))
    threads = next(n for n in range(widest, 0, -1) if sum(places(node, n) for node in every) >= most)
    return Pool(workers, threads, gpus, most - workers)


def pool_for(scale: Scale, model: Model) -> Pool:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    possible = _possible_nodes(nodes)
    pool = fit_pool(nodes, scale, model, possible)
    needs = {} if possible else {"CPU": reserved_cpus(pool) * pool.workers, "GPU": pool.gpus * pool.workers}
    deadline = time.monotonic() + BUSY_SECONDS
    while short := [name for name, need in needs.items() if ray.available_resources().get(name, 0) < need]:
        if time.monotonic() > deadline:
            raise InsideRayError(
                f"the Ray cluster is busy: this run needs {needs[short[0]]:g} free {short[0]}s. "
                "Wait for its other jobs, or set RAY_ADDRESS=local"
            )
        time.sleep(0.5)
    return pool


def _possible_nodes(up: Sequence[Node]) -> list[Node]:
    """None unless an autoscaler can add some."""
    kinds = autoscaler_node_kinds()
    nodes = [
        dict(kind.resources) for kind in kinds for _ in range(MOST_NODES if kind.max_count < 0 else kind.max_count)
    ]
    return nodes if len(nodes) > len(up) else []
