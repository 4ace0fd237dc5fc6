"""Finds a user's mistakes, and resolves what was left to us, before Ray starts or a model loads."""

import hashlib
from pathlib import Path

from inside_ray.config.load import Settings, changed
from inside_ray.config.schema import Config, Model
from inside_ray.data.prompts import check_templates
from inside_ray.detectors.scorer import methods_of
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.faithfulness.registry import TAGGERS, find_tagger
from inside_ray.faithfulness.templates import read_template
from inside_ray.metrics.rules import find_rule
from inside_ray.models.hub import describe_model
from inside_ray.runs.folder import Manifest
from inside_ray.sampling.clipping import read_bounds

Inputs = dict[str, str]


def checked_model(config: Config, stored: Manifest | None) -> tuple[Config, Inputs]:
    """Pins the revision and the layer. A resumed run keeps its precision, whatever the hardware now."""
    check_templates(config.prompt)
    info = describe_model(config.model)
    shape = info.config.get("text_config") or info.config
    count = next((shape[key] for key in ("num_hidden_layers", "n_layer", "n_layers", "num_layers") if key in shape), 0)
    if info.config.get("is_encoder_decoder") or not count or _is_encoder(info.config):
        raise InsideRayError(f"{config.model.name} is not a causal language model")
    embedding, block = config.embedding, config.clipping.block
    if beyond := [layer for layer in (embedding.layer or 0, *embedding.store) if not 0 <= layer <= count]:
        raise InsideRayError(f"embedding layer {beyond[0]} does not exist: {config.model.name} has 0 to {count}")
    if block is not None and not -count <= block < count:
        raise InsideRayError(f"clipping.block={block} does not exist: {config.model.name} has {count} blocks")
    resolved: Settings = {"embedding.layer": count // 2 if embedding.layer is None else embedding.layer}
    if not Path(config.model.name).is_dir():
        resolved["model.revision"] = info.revision
    if config.model.dtype == "auto" and stored:
        resolved["model.dtype"] = stored.settings["model.dtype"]
    return changed(config, resolved), {"model revision": info.revision}


def _is_encoder(model: dict) -> bool:
    return any(name.endswith(("MaskedLM", "Classification", "BertModel")) for name in model.get("architectures") or ())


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
    if settings.name == "surprise" or settings.name not in TAGGERS:
        name = settings.model if settings.name == "surprise" else settings.name
        return {"tagger": describe_model(Model(name=name)).revision}
    return {}
