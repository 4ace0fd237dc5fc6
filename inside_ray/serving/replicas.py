"""The models as a Ray Serve deployment, which has no proxy of its own: the front calls it by a handle."""

import gc
import logging
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from inside_ray.actors.driver_files import DriverFiles
from inside_ray.actors.stage import KERNEL_CACHES
from inside_ray.errors import InsideRayError
from inside_ray.models.heap import return_freed_memory
from inside_ray.pipeline.resources import reserved_cpus
from inside_ray.planning.hardware import Pool
from inside_ray.planning.plan import Plan
from inside_ray.serving.batcher import Batcher
from inside_ray.serving.messages import Failure, Reply, Row
from inside_ray.serving.models import Models

BUSY_REQUESTS = 4  # for each replica: with more than these under way, another is added
TRIM_SECONDS = 5  # batches of many shapes leave holes in the heap, which would grow by 12 KB a request
_QUIET = {"enable_access_log": False, "log_level": "WARNING"}


class Replica:
    def __init__(self, plan: Plan, files: DriverFiles, threads: int, batch_rows: int) -> None:
        os.environ.update(KERNEL_CACHES | os.environ)
        thread = ThreadPoolExecutor(1)  # PyTorch's number of threads holds for the thread that sets it
        self._models = thread.submit(_load, plan, files, threads).result()
        self._batcher = Batcher(self._replies, batch_rows, thread)
        self._trimmed = time.monotonic()

    async def __call__(self, rows: Sequence[Row]) -> Reply:
        return await self._batcher.submit(rows)

    def _replies(self, requests: Sequence[Sequence[Row]]) -> list[Reply]:
        if time.monotonic() > self._trimmed + TRIM_SECONDS:
            return_freed_memory()
            self._trimmed = time.monotonic()
        return self._models.replies(requests)


def _load(plan: Plan, files: DriverFiles, threads: int) -> Models:
    models = Models(plan, files.locate)
    gc.freeze()
    if torch := sys.modules.get("torch"):  # Ray gives an actor with a fraction of a CPU one thread
        torch.set_num_threads(threads)
    return models


class Replicas:
    def __init__(self, name: str, handle: Any) -> None:
        self._name = name
        self._handle = handle

    async def ask(self, rows: Sequence[Row]) -> Reply:
        """A request is never sent twice, since it may be what killed its replica."""
        try:
            return await self._handle.remote(rows)
        except (RayError, RayServeException):
            return Failure(503, "the replica that had this request was lost")

    def running(self) -> int:
        return sum(deployment.replica_states.get("RUNNING", 0) for deployment in _deployments(self._name))


def _deployments(name: str) -> list[Any]:
    application = serve.status().applications.get(name)
    return list(application.deployments.values()) if application else []


def _needs(plan: Plan) -> tuple[Pool, list[str]]:
    """The replicas' pool, and the files that they open."""
    files = list(plan.tagging.tagger.needs.files) if plan.tagging else []
    if not (job := plan.checking):
        assert plan.tagging
        return plan.tagging.taggers, files
    files += job.answering.backend.needs.files
    files += [file for scorer in job.scorers.values() for file in scorer.needs.files]
    return job.answering.samplers, files


@contextmanager
def deployed(name: str, plan: Plan, batch_rows: int) -> Iterator[Replicas]:
    """Returns once the models are loaded. Other Serve applications on the cluster are left as they are."""
    pool, files = _needs(plan)
    scale: dict[str, Any] = {"num_replicas": pool.workers}
    if pool.more:
        limits = {"min_replicas": pool.workers, "max_replicas": pool.most, "target_ongoing_requests": BUSY_REQUESTS}
        pace = {"upscale_delay_s": 5, "look_back_period_s": 10, "metrics_interval_s": 2}
        scale = {"autoscaling_config": limits | pace}
    deployment = serve.deployment(
        Replica,
        ray_actor_options={"num_cpus": reserved_cpus(pool), "num_gpus": pool.gpus},
        max_ongoing_requests=2 * batch_rows,  # one batch at work, and the next
        max_constructor_retry_count=1,
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.1,
        logging_config=_QUIET,
        **scale,
    )
    logging.getLogger("ray.serve").setLevel(logging.ERROR)  # in this process, it warns whenever a replica is busy
    serve.start(proxy_location="Disabled", logging_config=_QUIET)
    try:
        application = deployment.bind(plan, DriverFiles(files), pool.threads, batch_rows)
        try:
            handle = serve.run(application, name=name, route_prefix=None)
        except RuntimeError as error:  # a replica's error arrives only as text
            said = "\n".join(failed.message for failed in _deployments(name))
            if ours := re.findall(r"InsideRayError: (.+)", said):
                raise InsideRayError(ours[-1]) from error
            raise RuntimeError(said) from error
        yield Replicas(name, handle)
    finally:
        serve.delete(name)
        if not serve.status().applications:
            serve.shutdown()
