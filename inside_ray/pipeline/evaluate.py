"""`eval`, `score`, `summarize` and `tag`: from the settings to jobs, and from the jobs to a measured run."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from inside_ray.config.schema import Config
from inside_ray.data.readout import lines_of
from inside_ray.detectors.acceptance import cautions_of
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.run import Destination, Outcome, execute
from inside_ray.pipeline.start import fetch_meanwhile, has_cluster
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.base import Executor
from inside_ray.tasks.commands import Work
from inside_ray.tasks.local import LocalExecutor
from inside_ray.tasks.metering import LocalTally, Meter, MeteredExecutor
from inside_ray.tasks.registry import measure


def evaluate(prepare: Callable[[Config], Work], config: Config, destination: Destination) -> Outcome:
    """`prepare` is the command's own, from `tasks.commands`."""
    workers, max_workers = config.workers, config.max_workers
    if config.executor == "local" and max(workers or 1, max_workers or 1) > 1:
        raise InsideRayError("executor=local has one worker. For more, leave executor unset")
    work = prepare(_as_begun(config, destination.folder))
    destination.say([*lines_of(work.readouts), *(f"Warning: {one}" for one in cautions_of(config.thresholds))])
    local = config.executor == "local" or (config.executor == "auto" and _needs_no_ray(work, config))

    def do(run: Run) -> dict[str, Any]:
        run.progress = meter = Meter(run.progress)
        with _here(meter) if local else _on_ray(work, meter, workers, max_workers) as executor:
            for job in work.jobs:
                job.run(run, executor)
        meter.update("measuring", 0, 0)
        return measure(StoredRun.unfinished(run.folder, run.manifest))

    return execute(work.manifest, destination, config.tracking, do)


def _needs_no_ray(work: Work, config: Config) -> bool:
    """A model goes to the user's cluster however small the job is: the GPUs may be there."""
    if not work.is_light or config.from_run:
        return work.is_light
    counts = config.workers, config.max_workers, config.model.shards, config.model.gpus
    return all((count or 1) == 1 for count in counts) and not has_cluster()


@contextmanager
def _here(meter: Meter) -> Iterator[Executor]:
    with closing(meter):
        yield MeteredExecutor(LocalExecutor(), meter, lambda: nullcontext(LocalTally()))


@contextmanager
def _on_ray(work: Work, meter: Meter, workers: int | None, max_workers: int | None) -> Iterator[Executor]:
    meter.update("starting Ray", 0, 0)
    if not has_cluster():  # the workers will be on this machine
        fetch_meanwhile(work.manifest)
    from inside_ray.actors.tally import shared_tally
    from inside_ray.pipeline.executor import RayExecutor
    from inside_ray.pipeline.resources import Scale
    from inside_ray.pipeline.session import ray_session

    with ray_session(), closing(meter):
        yield MeteredExecutor(RayExecutor(Scale(workers, max_workers), work.plugins), meter, shared_tally)


def _as_begun(config: Config, folder: RunFolder) -> Config:
    """A resumed run keeps its precision, whatever the hardware is now."""
    begun = folder.begun() if config.model.dtype == "auto" else None
    return config.replace(model=config.model.replace(dtype=begun.settings["model.dtype"])) if begun else config
