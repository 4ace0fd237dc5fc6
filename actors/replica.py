"""A replica in a placement group of its own, which is also what asks the autoscaler for its node.

Ray Data knows only this actor, which reserves nothing and lives beside the driver. It hands each batch to one crew
after another, and takes a second batch meanwhile, so that the model does not wait for the scorers.
"""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import pyarrow as pa
import ray

from inside_ray.actors.crew import Crew
from inside_ray.actors.driver_files import DriverFiles
from inside_ray.actors.ray_internals import forget_counts, store_count, stored_count
from inside_ray.actors.stage import StageActor, WorkerDied
from inside_ray.tasks.base import Pool, Stage


@contextmanager
def replicas_wanted(stream: str) -> Iterator[None]:
    """Frees the replicas' nodes at its end. Ray Data leaves its actors to the garbage collector.

    It never ends one that is still waiting for its node, so that one looks here.
    """
    store_count(f"wanted/{stream}", 1)
    try:
        yield
    finally:
        if ray.is_initialized():  # a job that fails leaves its stream open until after Ray has ended
            forget_counts(f"wanted/{stream}")
            for group in ray.util.placement_group_table().values():
                if group["name"].startswith(stream) and group["state"] == "CREATED":
                    with suppress(ValueError):  # it has ended meanwhile
                        ray.util.remove_placement_group(ray.util.get_placement_group(group["name"]))


class ReplicaActor:
    def __init__(
        self, stages: Sequence[tuple[Stage, Pool]], bundle: dict[str, float], stream: str, files: DriverFiles
    ) -> None:
        """Waits for its node here, so that Ray Data gives it no batch before it can work. The group ends with it."""
        group = ray.util.placement_group([bundle], name=f"{stream}-{secrets.token_hex(4)}")
        while not group.wait(timeout_seconds=1):
            if not stored_count(f"wanted/{stream}"):
                ray.util.remove_placement_group(group)
                return
        first = Crew(*stages[0], group, files.locate)
        crews = [first, *(Crew(stage, pool, group, files.locate, first) for stage, pool in stages[1:])]
        self._steps = [_Step(crew, stream, files) for crew in crews]

    def __call__(self, batch: pa.Table) -> pa.Table:
        for step in self._steps:
            batch = step(batch)
        return batch


class _Step:
    """Does for a crew what Ray does for a dead actor: starts it anew, and replays its batch."""

    def __init__(self, crew: Crew, stream: str, files: DriverFiles) -> None:
        self._new = partial(StageActor, crew, 1, stream, files)  # type: ignore[arg-type]
        self._actor, self._turn = self._new(), threading.Lock()

    def __call__(self, batch: pa.Table) -> pa.Table:
        with self._turn:
            while True:
                try:
                    return self._actor(batch)  # it counts the deaths, and gives up a row that keeps causing them
                except WorkerDied as death:
                    print(f"A worker died, and is started again: {death}")
                    self._actor = self._new()
