"""The settings that name a model or a file, and how their values are found."""

import os
from pathlib import Path

from inside_ray.config.load import changed, flatten
from inside_ray.config.schema import Config
from inside_ray.stores import downloaded

MODELS = (
    *("model.name", "tagger.name", "tagger.model", "tagger.nli_model", "train.model", "train.corruptor"),
    *("scoring.similarity_model", "scoring.bertscore_model", "scoring.nli_model", "scoring.judge_model"),
)
FILES = ("clipping.path", "thresholds", "scoring.probe", "tagger.prompt")


def with_absolute_paths(config: Config) -> Config:
    """A worker's current folder is not the user's, nor is that of whoever runs `config.yaml` again.

    A model or file on a store is downloaded.
    """
    settings = flatten(config.model_dump(mode="json"))
    found = {}
    for key in (*MODELS, *FILES):
        if not (name := settings[key]) or (key == "model.name" and config.api.base_url):
            continue
        if "://" in name:
            found[key] = downloaded(name)
        elif any(Path(name).glob("*config.json")) if key in MODELS else os.path.exists(name) and not name.isdigit():
            found[key] = os.path.abspath(name)
    if config.from_run and os.path.exists(config.from_run):
        found["from_run"] = os.path.abspath(config.from_run)
    lists = {
        key: [os.path.abspath(name) if os.path.isfile(name) else name for name in settings[key]]
        for key in ("data.sources", "data.exclude", "plugins")
    }
    return changed(config, found | lists)
