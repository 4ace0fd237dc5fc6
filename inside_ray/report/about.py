"""What a reader must know of runs before their figures: the model, the data, the main settings and the date."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inside_ray.config.load import Settings, public_settings
from inside_ray.report.grid import Grid
from inside_ray.report.listing import shortened
from inside_ray.report.view import View
from inside_ray.runs.folder import OPERATIONAL
from inside_ray.runs.stored import StoredRun

MOST_CHARACTERS = 200  # of a setting's value


def facts(run: StoredRun, views: Sequence[View]) -> dict[str, str]:
    summary, config = run.summary, run.config
    rows, own = summary["rows"], [view for view in views if view.is_in(run)]
    found = {name: text for view in own for name, text in view.facts(run).items()}
    if not own and config.train.model:
        found["Model"] = config.train.model
    data = ", ".join(Path(name).name for name in public_settings(config)["data.sources"])
    counts = f"{rows['read']:,} rows read, {rows['scored']:,} scored, {rows['unscored']:,} unscored"
    found["Data"] = shortened(f"{data}: {counts}" if data else counts)
    found["Seed"] = str(config.seed)
    found["Date"] = summary.get("date", "not recorded")
    version = summary.get("versions", {}).get("inside-ray")
    found["Command"] = f"inside-ray {summary['command']}" + (f", version {version}" if version else "")
    return found


def model_of(run: StoredRun) -> str:
    settings = public_settings(run.config)
    details = [
        settings["model.revision"] and f"revision {settings['model.revision'][:10]}",
        settings["api.base_url"] and f"at {settings['api.base_url']}",
        settings["model.dtype"] != "auto" and settings["model.dtype"],
        settings["model.quantization"] != "none" and settings["model.quantization"],
    ]
    return ", ".join([settings["model.name"], *filter(None, details)])


def differing_settings(runs: Sequence[StoredRun]) -> dict[str, list[str]]:
    """Each run's value of the settings that can change a result, where they are not all the same."""
    each: list[Settings] = [public_settings(run.config) for run in runs]
    keys = [key for key in each[0] if not key.startswith((*OPERATIONAL, "from_run"))]
    return {key: [_typed(own[key]) for own in each] for key in keys if any(own[key] != each[0][key] for own in each)}


def settings_grid(runs: Sequence[StoredRun]) -> Grid:
    rows = [[key, *values] for key, values in differing_settings(runs).items()]
    notes = [] if rows else ["None: the runs have the same settings."]
    return Grid("Settings that differ", ["setting", *(run.name for run in runs)], rows, notes)


def _typed(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, list) and all(isinstance(one, str) and one.isprintable() for one in value):
        value = ", ".join(value) or "none"
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), MOST_CHARACTERS)
