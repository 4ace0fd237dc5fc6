"""What a reader must know of runs before their figures: model, data, settings and date."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inside_ray.components import Fingerprint
from inside_ray.config.load import public_settings
from inside_ray.report.grid import Grid
from inside_ray.report.listing import shortened
from inside_ray.report.view import View
from inside_ray.runs.folder import OPERATIONAL
from inside_ray.runs.stored import StoredRun

MOST_CHARACTERS = 200  # of a setting's value


def facts(runs: Sequence[StoredRun], views: Sequence[View]) -> dict[str, list[str]]:
    """The lines under each heading. What all the runs share stands once."""
    each = [(run.name, _facts(run, views)) for run in runs]
    lines = {}
    for heading in dict.fromkeys(heading for _, known in each for heading in known):
        if len({known.get(heading) for _, known in each}) == 1:
            lines[heading] = [each[0][1][heading]]
        else:
            lines[heading] = [f"{name}: {known[heading]}" for name, known in each if heading in known]
    return lines


def _facts(run: StoredRun, views: Sequence[View]) -> dict[str, str]:
    summary, config = run.summary, run.config
    shown = [view for view in views if view.is_in(run)]
    known = {name: text for view in shown for name, text in view.facts(run).items()}
    if not shown and config.train.model:
        known["Model"] = config.train.model
    data = ", ".join(Path(name).name for name in public_settings(config)["data.sources"])
    counts = "{read:,} rows read, {scored:,} scored, {unscored:,} unscored".format(**summary["rows"])
    if config.sample:
        counts += f"; a sample of up to {config.sample:,} from each"
    version = summary.get("versions", {}).get("inside-ray")
    return known | {
        "Data": shortened(f"{data}: {counts}" if data else counts),
        "Seed": str(config.seed),
        "Date": summary.get("date", "not recorded"),
        "Command": f"inside-ray {summary['command']}" + (f", version {version}" if version else ""),
    }


def model_of(run: StoredRun) -> str:
    settings = public_settings(run.config)
    details = [
        settings["model.revision"] and f"revision {settings['model.revision'][:10]}",
        settings["api.base_url"] and f"at {settings['api.base_url']}",
        settings["model.dtype"] != "auto" and settings["model.dtype"],
        settings["model.quantization"] != "none" and settings["model.quantization"],
    ]
    return ", ".join([settings["model.name"], *filter(None, details)])


def judge_of(run: StoredRun, settings: tuple[str, ...], digests: tuple[str, ...]) -> Fingerprint:
    """The run's settings and digests whose names start with these. Its thresholds count by their content."""
    chosen = {key: value for key, value in public_settings(run.config).items() if key.startswith(settings)}
    chosen.pop("scoring.resamples", None)
    if "thresholds" in chosen:
        chosen["thresholds"] = chosen["thresholds"] and "set"
    manifest = run.folder.manifest()
    inputs = manifest.inputs if manifest else {}
    return Fingerprint(chosen, {name: digest for name, digest in inputs.items() if name.startswith(digests)})


def differing_settings(runs: Sequence[StoredRun]) -> dict[str, list[str]]:
    """Each run's value of the settings that can change a result, where they are not all the same."""
    each = [public_settings(run.config) for run in runs]
    return {
        key: [_typed(settings[key]) for settings in each]
        for key, first in each[0].items()
        if not key.startswith((*OPERATIONAL, "from_run")) and any(other[key] != first for other in each)
    }


def settings_grid(runs: Sequence[StoredRun]) -> Grid:
    rows = [[key, *values] for key, values in differing_settings(runs).items()]
    notes = [] if rows else ["None: the runs have the same settings."]
    return Grid("Settings that differ", ["setting", *(run.name for run in runs)], rows, notes)


def _typed(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, list) and all(isinstance(item, str) and item.isprintable() for item in value):
        value = ", ".join(value) or "none"
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), MOST_CHARACTERS)
