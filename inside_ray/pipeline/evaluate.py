"""`eval`, `score`, `summarize` and `tag`: from the settings to jobs, and from the jobs to a measured run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from inside_ray.config.schema import Config
from inside_ray.data.readout import lines_of
from inside_ray.detectors.acceptance import cautions_of
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.run import Destination, Outcome, execute
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.base import Executor
from inside_ray.tasks.commands import Work
from inside_ray.tasks.local import LocalExecutor
from inside_ray.tasks.registry import measure


def evaluate(prepare: Callable[[Config], Work], config: Config, destination: Destination) -> Outcome:
    """`prepare` is the command's own, from `tasks.commands`."""
    workers, max_workers = config.workers, config.max_workers
    if config.executor == "local" and max(workers or 1, max_workers or 1) > 1:
        raise InsideRayError("executor=local has one worker. For more, leave executor unset")
    work = prepare(_as_begun(config, destination.folder))
    destination.say([*lines_of(work.readouts), *(f"Warning: {one}" for one in cautions_of(config.thresholds))])
    local = config.executor == "local" or (config.executor == "auto" and work.is_light)

    def do(run: Run) -> dict[str, Any]:
        with nullcontext(LocalExecutor()) if local else _on_ray(work, workers, max_workers) as executor:
            for job in work.jobs:
                job.run(run, executor)
        return measure(StoredRun.unfinished(run.folder, run.manifest))

    return execute(work.manifest, destination, config.tracking, do)


@contextmanager
def _on_ray(work: Work, workers: int | None, max_workers: int | None) -> Iterator[Executor]:
    from inside_ray.pipeline.executor import RayExecutor
    from inside_ray.pipeline.resources import Scale
    from inside_ray.pipeline.session import ray_session

    with ray_session():
        yield RayExecutor(Scale(workers, max_workers), work.plugins)


def _as_begun(config: Config, folder: RunFolder) -> Config:
    """A resumed run keeps its precision, whatever the hardware is now."""
    begun = folder.begun() if config.model.dtype == "auto" else None
    return config.replace(model=config.model.replace(dtype=begun.settings["model.dtype"])) if begun else config
