"""Fits the workers to the cluster. A plan that cannot be scheduled is an error, never a wait."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray._private.state import state

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError

BUSY_SECONDS = 20  # how long another job's resources may take to come free
# Workers reserve only this much of the cores they use: Ray Data hangs if its pools take them all.
RESERVED_SHARE = 0.5
MOST_NODES = 1000  # of a kind that an autoscaler has no limit for
Node = dict[str, float]


@dataclass(frozen=True)
class Plan:
    workers: int
    threads: int  # for each worker; an actor with a fraction of a CPU would otherwise get one
    gpus: int  # for each worker
    more: int = 0  # workers that may be added while rows are waiting

    @property
    def cpus(self) -> float:
        return self.threads * RESERVED_SHARE

    @property
    def most(self) -> int:
        return self.workers + self.more


def make_plan(nodes: Sequence[Node], config: Config, possible: Sequence[Node] = ()) -> Plan:
    """`nodes` are up; `possible` is the cluster at the most that its autoscaler allows."""
    device, every = config.model.device, possible or nodes
    on_gpus = device != "cpu" and any(node.get("GPU") and node.get("CPU") for node in every)
    if device == "cuda" and not on_gpus:
        raise InsideRayError("model.device=cuda, but the Ray cluster has no GPU")
    gpus = (config.model.gpus or 1) if on_gpus else 0

    def places(node: Node, threads: int = 1) -> int:
        by_cores = int(node.get("CPU", 0) // threads)
        return min(by_cores, int(node.get("GPU", 0) // gpus)) if gpus else by_cores

    usual = sum(places(node) if gpus else bool(places(node)) for node in nodes)
    workers, room = config.workers or (1 if config.max_workers else usual) or 1, sum(map(places, every))
    if config.max_workers and config.max_workers < workers:
        raise InsideRayError(f"max_workers={config.max_workers} is below workers={workers}")
    if gpus > 1 and not room:
        raise InsideRayError(
            f"{config.model.name} needs {gpus} GPUs of one node, and the Ray cluster has no node with so many. "
            "Try model.quantization=nf4, or a lower model.gpus, which offloads the rest"
        )
    if workers > room:
        raise InsideRayError(f"workers={workers} cannot be scheduled: the Ray cluster has room for {room}")
    most, widest = min(config.max_workers or workers, room), int(max(node.get("CPU", 0) for node in every))
    threads = next(n for n in range(widest, 0, -1) if sum(places(node, n) for node in every) >= most)
    return Plan(workers, threads, gpus, most - workers)


def plan_for(config: Config, *, split: bool = True) -> Plan:
    """Only a language model that writes or scores can be `split` across GPUs."""
    if not split and (config.model.gpus or 1) > 1:
        raise InsideRayError(
            "model.gpus is for a language model that writes. Training and taggers take one GPU a worker"
        )
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    possible = _possible_nodes(nodes)
    plan = make_plan(nodes, config, possible)
    needs = {} if possible else {"CPU": plan.cpus * plan.workers, "GPU": plan.gpus * plan.workers}
    deadline = time.monotonic() + BUSY_SECONDS
    while short := [name for name, need in needs.items() if ray.available_resources().get(name, 0) < need]:
        if time.monotonic() > deadline:
            raise InsideRayError(
                f"the Ray cluster is busy: this run needs {needs[short[0]]:g} free {short[0]}s. "
                "Wait for its other jobs, or set RAY_ADDRESS=local"
            )
        time.sleep(0.5)
    return plan


def _possible_nodes(up: Sequence[Node]) -> list[Node]:
    """None unless an autoscaler can add some. With no autoscaler, Ray lists each node as a fixed kind of its own."""
    cluster = state.get_cluster_config()
    kinds = [kind for kind in (cluster.node_group_configs if cluster else ()) if not kind.name.startswith("node_")]
    nodes = [
        dict(kind.resources) for kind in kinds for _ in range(MOST_NODES if kind.max_count < 0 else kind.max_count)
    ]
    return nodes if len(nodes) > len(up) else []
