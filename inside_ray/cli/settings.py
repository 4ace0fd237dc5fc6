"""From the command line to a Config: a stored run's settings, then a config file, then what was typed."""

import os
import re
from argparse import Namespace
from pathlib import Path

from inside_ray.config.load import Settings, build_config, flatten, parse_overrides, read_settings
from inside_ray.config.schema import Config
from inside_ray.data.sources import DEMO_DIALOGUES, DEMO_QUESTIONS
from inside_ray.errors import InsideRayError

_OVERRIDE = re.compile(r"[\w.-]+=")
_MODELS = (
    *("model.name", "tagger.name", "tagger.model", "tagger.nli_model", "train.model", "train.corruptor"),
    *("scoring.similarity_model", "scoring.bertscore_model", "scoring.nli_model", "scoring.judge_model"),
)


def config_of(arguments: Namespace) -> Config:
    overrides = [word for word in arguments.words if _OVERRIDE.match(word) and not os.path.exists(word)]
    names = [word for word in arguments.words if word not in overrides]
    command = arguments.command
    configs = [name for name in names if command in ("eval", "train") or name.endswith((".yaml", ".yml"))]
    if len(configs) > 1:
        raise InsideRayError(
            f"one config at most, but got {' and '.join(configs)}. Each data file takes its own --data"
        )
    flags = {
        "limit": getattr(arguments, "limit", None),
        "data.sources": getattr(arguments, "data", None) or [name for name in names if name not in configs] or None,
        "train.model" if command == "train" else "model.name": getattr(arguments, "model", None),
        "tagger.name": getattr(arguments, "tagger", None),
        "summarize.mode": getattr(arguments, "mode", None),
        "fail_above": getattr(arguments, "fail_above", None),
        "calibrate.budget": getattr(arguments, "budget", None),
        "calibrate.detector": getattr(arguments, "detector", None),
        "from_run": getattr(arguments, "from_run", None),
    }
    settings = read_settings(configs[0]) if configs else {}
    settings |= {key: value for key, value in flags.items() if value is not None} | parse_overrides(overrides)
    if stored := settings.get("from_run"):
        settings = _stored_settings(str(stored)) | settings
    if not settings.get("data.sources"):
        if command != "eval":
            needed = "a run folder" if command in ("report", "review", "calibrate") else "data"
            raise InsideRayError(f"{command} needs {needed}. See inside-ray {command} --help")
        settings["data.sources"] = [DEMO_QUESTIONS, DEMO_DIALOGUES] if arguments.everything else [DEMO_QUESTIONS]
    return _absolute(build_config(settings))


def _stored_settings(run: str) -> Settings:
    if not Path(run, "config.yaml").is_file():
        raise InsideRayError(f"{run} is no run folder: it has no config.yaml")
    # How that run was carried out is no part of this one, and its URIs have lost their keys.
    stored = read_settings(Path(run, "config.yaml"))
    return {
        key: value
        for key, value in stored.items()
        if not key.startswith(("tracking.", "workers", "model.device", "fail_above"))
    }


def _absolute(config: Config) -> Config:
    """A worker's current folder is not the user's, nor is that of whoever runs `config.yaml` again."""
    settings = flatten(config.model_dump(mode="json"))

    def located(name: str | None, inside: str = "") -> str | None:
        found = name and os.path.exists(name) and (not inside or any(Path(name).glob(inside)))
        return os.path.abspath(name) if name and found else name

    settings |= {key: located(settings[key], "*config.json") for key in _MODELS}
    settings |= {key: located(settings[key]) for key in ("from_run", "clipping.path", "thresholds", "scoring.probe")}
    if config.tagger.prompt.endswith((".yaml", ".yml")):
        settings["tagger.prompt"] = located(config.tagger.prompt)
    for key in ("data.sources", "data.exclude", "plugins"):
        settings[key] = [located(name) if os.path.isfile(name) else name for name in settings[key]]
    return build_config(settings)
