"""`doctor`: prints what the checks found, node by node."""

from argparse import Namespace

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.cli.places import base_folder, run_folder
from inside_ray.cli.show import console, show_grid
from inside_ray.config.schema import Config
from inside_ray.pipeline.doctor.cluster import Visit, examine
from inside_ray.pipeline.resources import Scale
from inside_ray.plugins import load_plugins
from inside_ray.report.grid import Grid
from inside_ray.runs.store import tracking_uri


def doctor(arguments: Namespace, config: Config) -> int:
    """The exit status."""
    load_plugins(config.plugins)
    backend = choose_backend(sampler_settings(config))
    out = arguments.out or "runs"
    visit = Visit(
        backend.settings if backend.needs.gpu else None,
        Scale(config.workers, config.max_workers),
        out if "://" in out else str(run_folder(out, "doctor")),
        tracking_uri(config.tracking, base_folder() / "runs"),
        config.tracking.experiment,
        on_ray=config.executor != "local",
    )
    places = examine(visit, console().print)
    for place, diagnoses in places.items():
        show_grid(Grid(place, ["check", "state", "found"], [list(row) for row in diagnoses]))
    states = [diagnosis.state for diagnoses in places.values() for diagnosis in diagnoses]
    counts = (f"{states.count(state)} {state}" for state in ("ok", "warning", "failed"))
    console().print(f"\nChecks: {', '.join(counts)}")
    return int("failed" in states)
