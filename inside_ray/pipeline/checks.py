"""Finds a user's mistakes, and resolves what was left to us, before Ray starts or a model loads."""

import hashlib
from pathlib import Path

from inside_ray.config.load import Settings, changed
from inside_ray.config.schema import Config, Model
from inside_ray.data.prompts import check_templates
from inside_ray.detectors.scorer import methods_of
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.faithfulness.registry import TAGGERS, THRESHOLDS_FILE, find_tagger
from inside_ray.faithfulness.templates import read_template
from inside_ray.metrics.rules import find_rule
from inside_ray.models.hub import ModelInfo, describe_model
from inside_ray.runs.folder import Manifest
from inside_ray.sampling.clipping import read_bounds

Inputs = dict[str, str]


def checked_model(config: Config, stored: Manifest | None) -> tuple[Config, Inputs]:
    """Pins the revision and the layer of a causal model."""
    info = describe_model(config.model)
    if info.kind != "causal":
        raise InsideRayError(f"{config.model.name} is not a causal language model")
    embedding, block, count = config.embedding, config.clipping.block, info.layers
    if beyond := [layer for layer in (embedding.layer or 0, *embedding.store) if not 0 <= layer <= count]:
        raise InsideRayError(f"embedding layer {beyond[0]} does not exist: {config.model.name} has 0 to {count}")
    if block is not None and not -count <= block < count:
        raise InsideRayError(f"clipping.block={block} does not exist: {config.model.name} has {count} blocks")
    config = changed(config, {"embedding.layer": count // 2 if embedding.layer is None else embedding.layer})
    return _pinned(config, info, stored)


def checked_summariser(config: Config, stored: Manifest | None) -> tuple[Config, Inputs]:
    name, mode = config.model.name, config.summarize.mode
    if config.api.base_url:
        check_templates(config.prompt)
        import_extra("openai", "api")
        return config, {}
    info = describe_model(config.model)
    if info.kind == "encoder":
        raise InsideRayError(f"{name} writes no text. Name a causal or encoder-decoder model with --model")
    tags = info.kind == "joint" and Path(name, THRESHOLDS_FILE).is_file()
    if info.kind != "causal" and mode not in (("plain", "tags") if tags else ("plain",)):
        raise InsideRayError(f"{name} has no --mode {mode}: that takes a causal model, or for tags a joint BART")
    return _pinned(config, info, stored)


def _pinned(config: Config, info: ModelInfo, stored: Manifest | None) -> tuple[Config, Inputs]:
    """A resumed run keeps its precision, whatever the hardware now."""
    check_templates(config.prompt)
    resolved: Settings = {} if Path(config.model.name).is_dir() else {"model.revision": info.revision}
    if config.model.dtype == "auto" and stored:
        resolved["model.dtype"] = stored.settings["model.dtype"]
    return changed(config, resolved), {"model revision": info.revision}


def check_scoring(config: Config) -> None:
    methods = methods_of(config)
    for rule in config.rules:
        find_rule(rule)
    if "selfcheckgpt" in methods:
        describe_model(Model(name=config.scoring.bertscore_model))
    if "similarity" in config.rules:
        describe_model(Model(name=config.scoring.similarity_model))


def checked_clipping(config: Config) -> Inputs:
    path = config.clipping.path
    if (config.clipping.source == "precomputed") != (path is not None):
        raise InsideRayError("clipping.source=precomputed and clipping.path go together: give both, or neither")
    if path is None:
        return {}
    bounds = read_bounds(Path(path), config)
    return {"thresholds file": hashlib.sha256(bounds.low.tobytes() + bounds.high.tobytes()).hexdigest()}


def checked_tagger(config: Config) -> Inputs:
    settings = config.tagger
    find_tagger(settings.name)
    if settings.name in TAGGERS and (settings.use_reference or settings.int8):
        raise InsideRayError(f"tagger.use_reference and tagger.int8 are for a trained tagger, not {settings.name}")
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
