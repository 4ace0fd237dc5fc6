"""Whether the chosen tagger and summariser can work, found out before any model loads."""

import hashlib
from pathlib import Path

from inside_ray.config.schema import Config, Model
from inside_ray.data.prompts import check_templates
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.faithfulness.registry import TAGGERS, THRESHOLDS_FILE, find_tagger
from inside_ray.faithfulness.templates import read_template
from inside_ray.models.checks import Inputs, checked_endpoint, pinned
from inside_ray.models.hub import describe_model


def checked_summariser(config: Config) -> tuple[Config, Inputs]:
    if config.api.base_url:
        return checked_endpoint(config)
    check_templates(config.prompt)
    name, mode, info = config.model.name, config.summarize.mode, describe_model(config.model)
    if info.kind == "encoder":
        raise InsideRayError(f"{name} writes no text. Name a causal or encoder-decoder model with --model")
    tags = info.kind == "joint" and Path(name, THRESHOLDS_FILE).is_file()
    if info.kind != "causal" and mode not in (("plain", "tags") if tags else ("plain",)):
        raise InsideRayError(f"{name} has no --mode {mode}: that takes a causal model, or for tags a joint BART")
    return pinned(config, info)


def checked_tagger(config: Config) -> Inputs:
    settings = config.tagger
    find_tagger(settings.name)
    if settings.name in TAGGERS and settings.use_reference:
        raise InsideRayError(f"tagger.use_reference is for a trained tagger, not {settings.name}")
    if config.api.base_url and settings.name != "prompted":
        raise InsideRayError("api.base_url is for --tagger prompted")
    if settings.name == "prompted":
        inputs = {"tagger's template": hashlib.sha256(repr(read_template(settings.prompt)).encode()).hexdigest()}
        if config.api.base_url:
            import_extra("openai", "api")
            return inputs
        return inputs | {"model revision": describe_model(config.model).revision}
    if settings.name == "surprise":
        return {
            "tagger": " ".join(describe_model(Model(name=n)).revision for n in (settings.model, settings.nli_model))
        }
    return {} if settings.name in TAGGERS else {"tagger": describe_model(Model(name=settings.name)).revision}
