"""Fits the workers to the cluster. A plan that cannot be scheduled is an error, never a wait."""

import time
from dataclasses import dataclass

import ray

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError

BUSY_SECONDS = 20  # how long another job's resources may take to come free
# Workers reserve only this much of the cores they use: Ray Data hangs if its pools take them all.
RESERVED_SHARE = 0.5


@dataclass(frozen=True)
class Plan:
    workers: int
    threads: int  # for each worker; an actor with a fraction of a CPU would otherwise get one
    gpus: int  # for each worker

    @property
    def cpus(self) -> float:
        return self.threads * RESERVED_SHARE


def make_plan(nodes: list[dict[str, float]], workers: int | None, device: str) -> Plan:
    on_gpus = [node for node in nodes if node.get("GPU") and node.get("CPU")] if device != "cpu" else []
    if device == "cuda" and not on_gpus:
        raise InsideRayError("model.device=cuda, but the Ray cluster has no GPU")
    usable = on_gpus or [node for node in nodes if node.get("CPU", 0) >= 1]
    unit = "GPU" if on_gpus else "CPU"
    most = sum(int(min(node[unit], node["CPU"])) for node in usable)
    workers = workers or (most if on_gpus else len(usable)) or 1
    if workers > most:
        raise InsideRayError(f"workers={workers} cannot be scheduled: the Ray cluster has {most} {unit}s for them")

    def places(threads: int) -> int:
        return sum(int(min(node["CPU"] // threads, node[unit])) for node in usable)

    widest = int(max(node["CPU"] for node in usable))
    return Plan(workers, next(n for n in range(widest, 0, -1) if places(n) >= workers), int(bool(on_gpus)))


def plan_for(config: Config) -> Plan:
    plan = make_plan([node["Resources"] for node in ray.nodes() if node["Alive"]], config.workers, config.model.device)
    needs = {"CPU": plan.cpus * plan.workers, "GPU": plan.gpus * plan.workers}
    deadline = time.monotonic() + BUSY_SECONDS
    while short := [name for name, need in needs.items() if ray.available_resources().get(name, 0) < need]:
        if time.monotonic() > deadline:
            raise InsideRayError(
                f"the Ray cluster is busy: this run needs {needs[short[0]]:g} free {short[0]}s. "
                "Wait for its other jobs, or set RAY_ADDRESS=local"
            )
        time.sleep(0.5)
    return plan
