"""The settings of a command: a stored run's, then a config file, then what was typed."""

import os
import re
from argparse import Namespace

from inside_ray.cli.messages import Messages
from inside_ray.config.grid import SWEEP
from inside_ray.config.load import (
    WITHHELD,
    Settings,
    check_secrets,
    parse_overrides,
    read_settings,
    without_stored_secrets,
)
from inside_ray.config.upgrade import FORMER_JUDGE, former_defaults
from inside_ray.data.sources import DEMO_DIALOGUES, DEMO_QUESTIONS
from inside_ray.errors import InsideRayError
from inside_ray.stores import located

_OVERRIDE = re.compile(r"[\w.-]+=")
_FLAGS = {  # the setting that each stands for
    "limit": "limit",
    "sample": "sample",
    "suite": "suite",
    "data": "data.sources",
    "model": "model.name",
    "tagger": "tagger.name",
    "mode": "summarize.mode",
    "fail_above": "fail_above",
    "from_run": "from_run",
    **{flag: f"calibrate.{flag}" for flag in ("budget", "f1", "recall", "flag", "detector")},
    **{flag: f"serve.{flag}" for flag in ("host", "port")},
}
# How a stored run was carried out is no part of a new one, and its URIs have lost their keys.
_NOT_INHERITED = ("tracking.", "executor", "workers", "max_workers", "model.device", "fail_above")
_WITH_CONFIG = ("eval", "train", "sweep", "serve")
_RUNS = ("eval", "score", "tag", "summarize", "train", "sweep")


def settings_of(arguments: Namespace) -> Settings:
    command = arguments.command
    overrides = [word for word in arguments.words if _is_override(word)]
    overridden = parse_overrides(overrides)
    check_secrets(overridden)  # at a space in a password, the shell has made a name of the rest
    names = [word for word in arguments.words if word not in overrides]
    configs = [name for name in names if command in _WITH_CONFIG or name.endswith((".yaml", ".yml"))]
    if len(configs) > 1:
        raise InsideRayError(
            f"one config at most, but got {' and '.join(configs)}. Each data file takes its own --data"
        )
    sources = [name for name in names if name not in configs]
    settings = _flags(arguments, sources) | overridden
    if configs:
        settings = _over_config(configs[0], settings)
    if source_run := settings.get("from_run"):
        settings = _inherited(str(source_run)) | settings
    if command in _RUNS and arguments.out:
        settings = _begun_with(arguments.out) | settings
    if not settings.get("data.sources") and not settings.get("suite") and command not in ("plan", "doctor", "serve"):
        settings["data.sources"] = _default_sources(arguments)
    return settings


def _is_override(word: str) -> bool:
    return bool(_OVERRIDE.match(word)) and not os.path.exists(word)


def _flags(arguments: Namespace, sources: list[str]) -> Settings:
    keys = _FLAGS | {"model": "train.model"} if arguments.command == "train" else _FLAGS
    values = {key: getattr(arguments, flag, None) for flag, key in keys.items()}
    values["data.sources"] = values["data.sources"] or sources or None
    return {key: value for key, value in values.items() if value is not None}


def _over_config(path: str, typed: Settings) -> Settings:
    """A value that is typed replaces the file's, and the file's sweep over that setting."""
    written = read_settings(path, lambda warning: Messages().say([f"Warning: {warning}"]))
    kept = {key: value for key, value in written.items() if key.removeprefix(SWEEP) not in typed}
    settings = kept | typed
    if withheld := [key for key in written if WITHHELD in str(settings.get(key))]:
        raise InsideRayError(
            f"{path} is from a store that got no texts, so it lacks {withheld[0]}. "
            "Use the config.yaml in the run's own folder, or give that setting"
        )
    return settings


def _inherited(run: str) -> Settings:
    path = located(run) / "config.yaml"
    if not path.is_file():
        raise InsideRayError(f"{run} is no run folder: it has no config.yaml")
    stored = without_stored_secrets(read_settings(path))
    if "judge" not in stored.get("rules", ()) and stored.get("scoring.judge_model") == FORMER_JUDGE:
        del stored["scoring.judge_model"]  # the run only wrote that default down
    return {key: value for key, value in stored.items() if not key.startswith(_NOT_INHERITED)}


def _begun_with(out: str) -> Settings:
    """A run that was begun with a former default goes on with it."""
    from inside_ray.cli.places import run_folder
    from inside_ray.runs.folder import RunFolder

    begun = RunFolder(run_folder(out, "")).begun()
    return former_defaults(begun.settings) if begun else {}


def _default_sources(arguments: Namespace) -> list[str]:
    command = arguments.command
    if command in ("eval", "sweep"):
        return [DEMO_QUESTIONS, DEMO_DIALOGUES] if arguments.everything else [DEMO_QUESTIONS]
    needed = "a run folder" if command in ("report", "compare", "table", "review", "calibrate") else "data"
    raise InsideRayError(f"{command} needs {needed}. See inside-ray {command} --help")
