"""Carries out a parsed command."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from inside_ray.cli.messages import Messages
from inside_ray.cli.settings import settings_of
from inside_ray.config.grid import SWEEP, Sweep, build_sweep
from inside_ray.config.load import build_config
from inside_ray.config.paths import with_absolute_paths
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, lack_of_room
from inside_ray.pipeline.privacy import REAL_HOME

if TYPE_CHECKING:
    from inside_ray.pipeline.open_run import Destination, Outcome


def run(arguments: Namespace) -> int:
    """The exit status."""
    if REAL_HOME in os.environ:  # a job on our own head, whose home is a private one
        os.environ["HOME"] = os.environ[REAL_HOME]
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    settings = settings_of(arguments)
    if settings.get("thresholds"):
        from inside_ray.detectors.acceptance import with_its_settings

        settings = with_its_settings(settings)
    if arguments.command == "sweep" or (arguments.command == "eval" and any(k.startswith(SWEEP) for k in settings)):
        return _sweep(arguments, build_sweep(settings))
    config = with_absolute_paths(build_config(settings))
    if arguments.command == "data":
        from inside_ray.cli.data import print_rows

        print_rows(config.data, config.limit, config.draw, arguments.reader)
    elif arguments.command == "calibrate":
        from inside_ray.cli.calibrate import calibrate

        calibrate(arguments, config)
    elif arguments.command == "review":
        from inside_ray.cli.review import review

        review(arguments, config)
    elif arguments.command == "report":
        from inside_ray.cli.stored import report

        report(arguments, config)
    elif arguments.command == "compare":
        from inside_ray.cli.stored import compare_runs

        return compare_runs(arguments, config)
    elif arguments.command == "table":
        from inside_ray.cli.table import table

        table(arguments, config)
    elif arguments.command == "plan":
        from inside_ray.cli.plan import plan

        plan(arguments, config)
    elif arguments.command == "serve":
        from inside_ray.serving.server import serve

        serve(config, lambda line: Messages().say([line]))
    elif arguments.command == "doctor":
        from inside_ray.cli.doctor import doctor

        return doctor(arguments, config)
    else:
        return _run(arguments, config)
    return 0


def _run(arguments: Namespace, config: Config) -> int:
    from inside_ray.cli.show import show_outcome
    from inside_ray.pipeline.run import run_plan
    from inside_ray.planning.make import make_plan
    from inside_ray.runs.stored import StoredRun

    command = _command_for_suite(arguments.command, config)
    with _destination(arguments.out, command, [config]) as destination:
        if command == "train":
            outcome = _train(arguments.kind, config, destination)
        else:
            plan = make_plan(command, config, destination.folder.begun())
            outcome = run_plan(plan, destination)
    show_outcome(StoredRun.open(destination.folder.path), outcome.tracking)
    return 0 if config.fail_above is None else _check(outcome.summary, config.fail_above)


def _command_for_suite(command: str, config: Config) -> str:
    if config.suite == "faithfulness" and command in ("eval", "tag"):
        return "tag"
    if config.suite and (config.suite, command) not in (("inside", "eval"), ("inside", "sweep")):
        raise InsideRayError(f"`{command}` cannot run that suite. Use `inside-ray eval --suite {config.suite}`")
    return command


def _train(kind: str, config: Config, destination: "Destination") -> "Outcome":
    if kind == "probe":
        if config.sample:
            raise InsideRayError("a probe learns from stored runs. Give --sample to the `eval` that makes them")
        from inside_ray.pipeline.train_probe import train_probe

        return train_probe(config, destination)
    if kind == "tagger" and config.train.recipe == "head":
        from inside_ray.pipeline.train_head import train_head

        return train_head(config, destination)
    from inside_ray.pipeline.train import train

    return train(kind, config, destination)


def _sweep(arguments: Namespace, sweep: Sweep) -> int:
    from inside_ray.cli.show import show_sweep
    from inside_ray.pipeline.sweep import run_sweep

    command = _command_for_suite("sweep", sweep.base)
    with _destination(arguments.out, command, [point.config for point in sweep.points]) as destination:
        outcome = run_sweep(sweep, destination)
    show_sweep(outcome.summary, outcome.tracking, destination.folder)
    return int(any(point["error"] for point in outcome.summary["points"]))


@contextmanager
def _destination(out: str | None, command: str, configs: Sequence[Config]) -> Iterator["Destination"]:
    """The run's folder and its progress bar. If the run is broken off, it says how to go on."""
    from inside_ray.cli.places import base_folder, check_apart, run_folder
    from inside_ray.cli.progress import progress_bar
    from inside_ray.pipeline.open_run import Destination
    from inside_ray.runs.folder import RunFolder

    folder = RunFolder(run_folder(out, command))
    sources = ((*config.data.sources, *config.data.exclude, *config.train.passages) for config in configs)
    for source in set().union(*sources):
        check_apart(source, folder.path)
    again = f"run the same command with --out {folder.path}"
    try:
        with progress_bar() as progress:
            yield Destination(folder, base_folder() / "runs", progress, say=Messages(progress.print).say)
    except KeyboardInterrupt:
        Messages().say([f"Stopped. To go on, {again}"])
        raise
    except Exception as error:
        if cause := lack_of_room(error):
            raise InsideRayError(f"cannot write: {cause}. Finished rows are kept. Make room, and {again}") from error
        raise


def _check(summary: dict[str, Any], most: float) -> int:
    """A row that could not be judged has not passed."""
    if not (verdicts := summary.get("verdicts")):
        raise InsideRayError("fail_above needs summaries, or answers with thresholds=FILE")
    share = (verdicts["flagged"] + verdicts["unscored"]) / sum(verdicts.values())
    counts = f"{verdicts['flagged']} rows are flagged and {verdicts['unscored']} unscored"
    print(f"{'Failed' if share > most else 'Passed'}: {counts}, which is {share:.1%}; the limit is {most:.1%}.")
    return int(share > most)
