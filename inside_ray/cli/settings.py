"""The settings of a command: a stored run's, then a config file, then what was typed."""

import os
import re
from argparse import Namespace

from inside_ray.config.grid import SWEEP
from inside_ray.config.load import (
    FORMER_JUDGE,
    WITHHELD,
    Settings,
    as_stored,
    check_secrets,
    parse_overrides,
    read_settings,
)
from inside_ray.data.sources import DEMO_DIALOGUES, DEMO_QUESTIONS
from inside_ray.errors import InsideRayError
from inside_ray.stores import located

_OVERRIDE = re.compile(r"[\w.-]+=")
# How a stored run was carried out is no part of a new one, and its URIs have lost their keys.
_NOT_INHERITED = ("tracking.", "executor", "workers", "max_workers", "model.device", "fail_above")
_WITH_CONFIG = ("eval", "train", "sweep", "serve")
_RUNS = ("eval", "score", "tag", "summarize", "train", "sweep")


def settings_of(arguments: Namespace) -> Settings:
    overrides = [word for word in arguments.words if _OVERRIDE.match(word) and not os.path.exists(word)]
    names = [word for word in arguments.words if word not in overrides]
    command = arguments.command
    overridden = parse_overrides(overrides)
    check_secrets(overridden)  # at a space in a password, the shell has made a name of the rest
    configs = [name for name in names if command in _WITH_CONFIG or name.endswith((".yaml", ".yml"))]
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
        **{f"calibrate.{key}": getattr(arguments, key, None) for key in ("budget", "f1", "recall", "flag", "detector")},
        "serve.host": getattr(arguments, "host", None),
        "serve.port": getattr(arguments, "port", None),
        "from_run": getattr(arguments, "from_run", None),
    }
    typed = {key: value for key, value in flags.items() if value is not None} | overridden
    written = read_settings(configs[0]) if configs else {}
    # A value that is typed also replaces the file's sweep over that setting.
    settings = {key: value for key, value in written.items() if key.removeprefix(SWEEP) not in typed} | typed
    if withheld := [key for key in written if WITHHELD in str(settings.get(key))]:
        raise InsideRayError(
            f"{configs[0]} is from a store that got no texts, so it lacks {withheld[0]}. "
            "Use the config.yaml in the run's own folder, or give that setting"
        )
    if stored := settings.get("from_run"):
        settings = _stored_settings(str(stored)) | settings
    settings = _begun_with(getattr(arguments, "out", None)) | settings if command in _RUNS else settings
    if not settings.get("data.sources") and command not in ("plan", "doctor", "serve"):
        if command not in ("eval", "sweep"):
            needed = "a run folder" if command in ("report", "table", "review", "calibrate") else "data"
            raise InsideRayError(f"{command} needs {needed}. See inside-ray {command} --help")
        settings["data.sources"] = [DEMO_QUESTIONS, DEMO_DIALOGUES] if arguments.everything else [DEMO_QUESTIONS]
    return settings


def _begun_with(out: str | None) -> Settings:
    """A run that was begun with a former default goes on with it: the tagger, the detectors or the judge."""
    if not out:
        return {}
    from inside_ray.cli.places import run_folder
    from inside_ray.runs.folder import RunFolder

    begun = RunFolder(run_folder(out, "")).begun()
    stored, kept = begun.settings if begun else {}, []
    if stored.get("tagger.name") == "surprise":
        kept.append("tagger.name")
    if set(stored.get("detectors", [])[:2]) == {"sequence_nll", "answer_overlap"}:
        kept.append("detectors")
    if stored.get("scoring.judge_model") == FORMER_JUDGE:
        kept.append("scoring.judge_model")
    return {key: stored[key] for key in kept}


def _stored_settings(run: str) -> Settings:
    if not (path := located(run) / "config.yaml").is_file():
        raise InsideRayError(f"{run} is no run folder: it has no config.yaml")
    stored = as_stored(read_settings(path))
    if "judge" not in stored.get("rules", ()) and stored.get("scoring.judge_model") == FORMER_JUDGE:
        del stored["scoring.judge_model"]  # the run only wrote that default down
    return {key: value for key, value in stored.items() if not key.startswith(_NOT_INHERITED)}
