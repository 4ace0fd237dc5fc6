"""The settings that name a model or a file, and how their values are found.

A worker's current folder is not the user's, nor is that of whoever runs `config.yaml` again, so paths are made
absolute. A model or file on a store is downloaded.
"""

import os
from pathlib import Path

from inside_ray.config.load import changed, flatten
from inside_ray.config.schema import Config
from inside_ray.stores import downloaded

# Not `model.name`, which only its back end can tell from a path.
_MODELS = (
    *("tagger.name", "tagger.model", "tagger.nli_model", "train.model", "train.corruptor", "summarize.chooser"),
    *("scoring.similarity_model", "scoring.bertscore_model", "scoring.nli_model", "scoring.judge_model"),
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
    return os.path.abspath(name) if os.path.exists(name) and not name.isdigit() else name  # a digit is a prompt's rung


def with_absolute_paths(config: Config) -> Config:
    settings = flatten(config.model_dump(mode="json"))
    found = {key: model_path(settings[key]) for key in _MODELS if settings[key]}
    found |= {key: _file_path(settings[key]) for key in _FILES if settings[key]}
    if config.from_run and os.path.exists(config.from_run):
        found["from_run"] = os.path.abspath(config.from_run)
    lists = {
        key: [os.path.abspath(name) if os.path.isfile(name) else name for name in settings[key]]
        for key in ("data.sources", "data.exclude", "train.passages", "plugins")
    }
    return changed(config, found | lists)
