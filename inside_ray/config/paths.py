"""The settings that name a model or a file, and how their values are found.

A worker's current folder is not the user's, nor is that of whoever runs `config.yaml` again, so
paths are made absolute. A model or file on a store is downloaded.
"""

import os
from pathlib import Path

from inside_ray.config.load import Settings, changed, flatten
from inside_ray.config.schema import Config
from inside_ray.stores import downloaded

# Not `model.name`, which only its back end can tell from a path.
_MODELS = (
    *("tagger.name", "train.model", "train.corruptor", "summarize.chooser", "scoring.judge_model"),
    *("scoring.similarity_model", "scoring.bertscore_model", "scoring.nli_model"),
)
_MARKS = ("*config.json", "head.safetensors")  # of a model's folder
_FILES = ("clipping.path", "thresholds", "scoring.probe", "tagger.prompt")


def model_path(name: str) -> str:
    """A hub name stays as it is."""
    if "://" in name:
        return downloaded(name)
    return os.path.abspath(name) if any(any(Path(name).glob(mark)) for mark in _MARKS) else name


def _file_path(name: str) -> str:
    if "://" in name:
        return downloaded(name)
    is_file = os.path.exists(name) and not name.isdigit()  # a digit is a prompt's rung
    return os.path.abspath(name) if is_file else name


def with_absolute_paths(config: Config) -> Config:
    settings = flatten(config.model_dump(mode="json"))
    paths: Settings = {key: model_path(settings[key]) for key in _MODELS if settings[key]}
    paths |= {key: _file_path(settings[key]) for key in _FILES if settings[key]}
    if config.from_run and os.path.exists(config.from_run):
        paths["from_run"] = os.path.abspath(config.from_run)
    for key in ("data.sources", "data.exclude", "train.passages", "plugins"):
        paths[key] = [os.path.abspath(name) if os.path.isfile(name) else name for name in settings[key]]
    return changed(config, paths)
