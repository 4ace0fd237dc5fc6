"""A replica in a placement group of its own, which is also what asks the autoscaler for its node.

Ray Data knows only this actor, which reserves nothing and lives beside the driver. It hands each
batch to one worker group after another, and takes a second batch meanwhile, so that the model does
not wait for the scorers.
"""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import pyarrow as pa
import ray

from inside_ray.actors.driver_files import DriverFiles
from inside_ray.actors.ray_internals import forget_counts, store_count, stored_count
from inside_ray.actors.runner import Advance, Stages, shares_of, unheard
from inside_ray.actors.stage import StageActor, WorkerDied
from inside_ray.actors.worker_group import WorkerGroup


@contextmanager
def replicas_wanted(stream: str) -> Iterator[None]:
    """Frees the replicas' nodes at its end, and withdraws the demand for those that never came."""
    store_count(f"{stream}/wanted", 1)
    try:
        yield
    finally:
        forget_counts(f"{stream}/wanted")
        for group in ray.util.placement_group_table().values():
            if group["name"].startswith(stream) and group["state"] != "REMOVED":
                with suppress(ValueError):  # it has ended meanwhile
                    ray.util.remove_placement_group(ray.util.get_placement_group(group["name"]))


class ReplicaActor:
    def __init__(
        self, stages: Stages, bundle: dict[str, float], stream: str, files: DriverFiles, advance: Advance
    ) -> None:
        """Waits for its node here, so that Ray Data gives it no batch before it can work."""
        if not stored_count(f"{stream}/wanted"):  # the stream has ended while this actor started
            return
        placement = ray.util.placement_group([bundle], name=f"{stream}-{secrets.token_hex(4)}")
        while not placement.wait(timeout_seconds=1):
            if not stored_count(f"{stream}/wanted"):
                return
        groups: list[WorkerGroup] = []
        for (stage, pool), share in zip(stages, shares_of(advance, stages), strict=True):
            host = groups[0] if groups else None
            groups.append(WorkerGroup(stage, pool, placement, files.locate, share, host))
        self._steps = [_Step(group, stream, files) for group in groups]

    def __call__(self, batch: pa.Table) -> pa.Table:
        for step in self._steps:
            batch = step(batch)
        return batch


class _Step:
    """Does for a worker group what Ray does for a dead actor: starts it anew, and replays its batch."""

    def __init__(self, group: WorkerGroup, stream: str, files: DriverFiles) -> None:
        self._new = partial(StageActor, group, 1, stream, files, unheard)  # type: ignore[arg-type]
        self._actor = self._new()
        self._turn = threading.Lock()

    def __call__(self, batch: pa.Table) -> pa.Table:
        with self._turn:
            while True:
                try:
                    return self._actor(batch)  # it counts the deaths, and gives up a row that keeps causing them
                except WorkerDied as death:
                    print(f"A worker died, and is started again: {death}")
                    self._actor = self._new()
