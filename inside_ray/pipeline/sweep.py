"""`sweep`: a run for each point of a grid. Points that differ only after sampling share one pass of the model."""

import hashlib
import logging
import traceback
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from inside_ray.config.grid import SWEEP, Point, Sweep
from inside_ray.config.load import Settings, build_config, changed, flatten, public_settings, public_value
from inside_ray.config.paths import with_absolute_paths
from inside_ray.config.schema import Config
from inside_ray.config.text import redact
from inside_ray.config.upgrade import FORMER_JUDGE, as_first_released
from inside_ray.data.scan import scan_rows
from inside_ray.data.sources import Reading
from inside_ray.errors import InsideRayError, first_line, lack_of_room
from inside_ray.pipeline.logs import logged
from inside_ray.pipeline.open_run import NO_TEXTS, Destination, Outcome, track
from inside_ray.pipeline.run import run_plan
from inside_ray.pipeline.session import ray_session
from inside_ray.planning.defaults import for_kinds
from inside_ray.planning.make import make_plan
from inside_ray.planning.parts import answering
from inside_ray.planning.rescoring import AFTER_SAMPLING
from inside_ray.plugins import load_plugins
from inside_ray.runs.folder import FORMAT_VERSION, OPERATIONAL, SWEEP_RESULTS, Manifest, RunFolder
from inside_ray.runs.run import Progress
from inside_ray.runs.store import gets_texts, tracking_uri
from inside_ray.runs.tracking import end_parent, start_parent

POINTS = "points"
PASSES = "passes"


@dataclass(frozen=True)
class _Within:
    progress: Progress
    where: str

    def update(self, activity: str, done: float, total: int) -> None:
        self.progress.update(f"{self.where}: {activity}", done, total)


def run_sweep(sweep: Sweep, destination: Destination) -> Outcome:
    if any(point.config.from_run for point in sweep.points):
        raise InsideRayError("a sweep makes its own samples, and takes no --from")
    tracking_uri(sweep.base.tracking, destination.runs)  # refuses a bad one before any work
    grid = {SWEEP + key: public_value(key, values) for key, values in sweep.grid.items()}
    wanted = Manifest("sweep", public_settings(sweep.base) | grid, {"grid": repr(grid)})
    session = nullcontext() if sweep.base.executor == "local" else ray_session()  # one for all the points
    with destination.folder.claim(wanted) as manifest, logged(destination.folder), session:
        runner = _Runner(sweep, destination, manifest)
        for group in runner.groups():
            runner.run(group)
        return runner.finish()


def _sampling_key(config: Config) -> str:
    """A smaller K is the start of a larger one, unless thresholds or P(True) are made from all K samples."""
    settings = {k: v for k, v in public_settings(config).items() if not k.startswith(OPERATIONAL + AFTER_SAMPLING)}
    self_check = "p_true" in config.detectors
    k = config.sampling.k if self_check or config.clipping.source in ("bank", "current") else None
    if config.clipping.source == "off":
        settings = {key: value for key, value in settings.items() if not key.startswith("clipping.")}
    return repr((settings, config.limit, config.embedding.pooling, self_check, k))


def _pass_name(config: Config) -> str:
    """A later setting counts only where it is changed, so that an earlier release's sweep finds its passes again."""
    settings = as_first_released(public_settings(config))
    results = {key: value for key, value in settings.items() if not key.startswith(OPERATIONAL)}
    return hashlib.sha256(repr(results).encode()).hexdigest()[:12]


def _shared_pass(configs: list[Config]) -> Config:
    """All that its points read, with the least scoring: their own detectors may fail."""
    first = configs[0]
    chosen = flatten(first.model_dump(mode="json", exclude_unset=True))
    sampling = {key: value for key, value in chosen.items() if not key.startswith(AFTER_SAMPLING)}
    layers = {config.embedding.layer for config in configs if config.embedding.layer is not None}
    scoring: Settings = {
        "plugins": first.plugins,
        "limit": first.limit,
        "embedding.pooling": first.embedding.pooling,
        "embedding.store": sorted(layers),
        "embedding.layer": first.embedding.layer,
        "sampling.k": max(config.sampling.k for config in configs),
        "detectors": "p_true" if "p_true" in first.detectors else "answer_length",
        "rules": "exact",
        "scoring.judge_model": FORMER_JUDGE,  # unused, but part of the name of a released sweep's pass
    }
    return build_config(sampling | scoring)


class _Runner:
    def __init__(self, sweep: Sweep, destination: Destination, manifest: Manifest) -> None:
        self._sweep = sweep
        self._destination = destination
        self._manifest = manifest
        self._results: dict[str, dict[str, Any]] = {}
        self._tokens = 0
        self._not_logged: str | None = None

    def groups(self) -> list[list[Point]]:
        groups: dict[str, list[Point]] = {}
        scan = cache(scan_rows)
        for point in self._sweep.points:
            try:
                config = with_absolute_paths(point.config)
                load_plugins(config.plugins)
                kinds = scan(config.data, Reading.ANY, config.limit, config.draw).kinds
                config, _ = answering(for_kinds(config, kinds), given_answers=False, kinds=kinds)
            except InsideRayError as error:
                self._record(point, error=str(error))
            else:
                groups.setdefault(_sampling_key(config), []).append(replace(point, config=config))
        return list(groups.values())

    def run(self, group: list[Point]) -> None:
        if len(group) == 1:
            self._run_point(group[0], group[0].config)
            return
        config = _shared_pass([point.config for point in group])
        destination = self._inside(PASSES, _pass_name(config), "a shared pass")
        summary = self._try(config, destination)
        stored = destination.folder.manifest()
        for point in group:
            if isinstance(summary, str) or stored is None:
                self._record(point, error=str(summary))
                continue
            # With clipping off, its other settings may differ among the points, and mean nothing.
            made = {
                key: stored.settings[key] for key in stored.settings if key.startswith(("model.dtype", "clipping."))
            }
            self._run_point(point, changed(point.config, made | {"from_run": str(destination.folder.path)}))

    def _inside(self, kind: str, name: str, label: str) -> Destination:
        folder = RunFolder(self._destination.folder.path / kind / name)
        progress = _Within(self._destination.progress, label)
        return Destination(folder, self._destination.runs, progress, tracked=False, say=self._destination.say)

    def _try(self, config: Config, destination: Destination) -> dict[str, Any] | str:
        """The run's summary, or why it failed."""
        try:
            plan = make_plan("eval", config, destination.folder.begun(), keep_signals=False)
            summary = run_plan(plan, destination).summary
        except Exception as error:  # whatever it is, the other points go on
            if lack_of_room(error):  # but they would fail alike
                raise
            logging.getLogger(__name__).error(redact("".join(traceback.format_exception(error))))
            return str(error) if type(error) is InsideRayError else repr(getattr(error, "cause", error))
        self._tokens += summary["cost"]["tokens_forwarded"]
        return summary

    def _run_point(self, point: Point, config: Config) -> None:
        destination = self._inside(POINTS, point.name, f"point {int(point.name) + 1} of {len(self._sweep.points)}")
        summary = self._try(config, destination)
        if isinstance(summary, str):
            self._record(point, error=summary)
            return
        self._record(point, metrics=summary["metrics"])
        manifest = destination.folder.manifest()
        if (parent := self._parent()) and manifest:
            tracking = track(self._sweep.base.tracking, destination, manifest, parent)
            self._not_logged = None if manifest.mlflow_run else tracking

    def _record(self, point: Point, error: str | None = None, metrics: Any = ()) -> None:
        """A point's own summary.json has all its metrics."""
        lead: Settings = {"detector": point.config.detectors[0], "rule": point.config.rules[0]}
        self._results[point.name] = {
            "folder": f"{POINTS}/{point.name}",
            "values": {key: public_value(key, value) for key, value in point.values.items()},
            "error": error and redact(error),
            **lead,
            "metrics": [entry for entry in metrics if entry["metric"] in ("auroc", "accuracy", "rougeL")],
        }

    def _parent(self) -> str | None:
        """Once MLflow has failed, nothing more is tried: the same command again logs the rest."""
        if self._manifest.mlflow_run is None and not self._not_logged:
            try:
                self._manifest.mlflow_run = start_parent(*self._store(), self._manifest)
            except Exception as error:  # whatever ails the store, the results are safe in the folder
                self._not_logged = self._failure(error)
            self._destination.folder.save(self._manifest)
        return None if self._not_logged else self._manifest.mlflow_run

    def _store(self) -> tuple[Any, Any, RunFolder]:
        return self._sweep.base.tracking, self._destination.runs, self._destination.folder

    def _failure(self, error: Exception) -> str:
        return redact(f"not logged ({first_line(error)[:200]})")

    def finish(self) -> Outcome:
        points = [self._results[point.name] for point in self._sweep.points]
        summary = {"format_version": FORMAT_VERSION, "points": points, "cost": {"tokens_forwarded": self._tokens}}
        self._destination.folder.write_json(SWEEP_RESULTS, summary)
        if parent := self._parent():
            try:
                end_parent(*self._store(), self._manifest, summary)
            except Exception as error:
                self._not_logged = self._failure(error)
        again = f"not all logged. Run the same command with --out {self._destination.folder.path} to try again"
        if self._not_logged:
            logging.getLogger(__name__).error("MLflow: %s", self._not_logged)
        where = f"run {parent}, with a child for each point"
        where += "" if gets_texts(self._sweep.base.tracking, self._destination.runs) else NO_TEXTS
        return Outcome(summary, again if self._not_logged else where)
