"""Resolves what a config leaves open about its model, and finds what the model cannot do, without loading it."""

from pathlib import Path

from inside_ray.config.load import changed
from inside_ray.config.schema import Config
from inside_ray.data.prompts import check_templates
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.models.hub import ModelInfo, describe_model

Inputs = dict[str, str]  # digests of what the settings only point to


def checked_model(config: Config) -> tuple[Config, Inputs]:
    """Pins the revision and the layer of a causal model."""
    if config.api.base_url:
        return checked_endpoint(config)
    info = describe_model(config.model)
    if info.kind != "causal":
        raise InsideRayError(f"{config.model.name} is not a causal language model")
    return pinned(with_layers(config, info.layers), info)


def checked_endpoint(config: Config) -> tuple[Config, Inputs]:
    check_templates(config.prompt)
    import_extra("openai", "api")
    return config, {}


def with_layers(config: Config, count: int) -> Config:
    check_templates(config.prompt)
    embedding, block = config.embedding, config.clipping.block
    if beyond := [layer for layer in (embedding.layer or 0, *embedding.store) if not 0 <= layer <= count]:
        raise InsideRayError(f"embedding layer {beyond[0]} does not exist: {config.model.name} has 0 to {count}")
    if block is not None and not -count <= block < count:
        raise InsideRayError(f"clipping.block={block} does not exist: {config.model.name} has {count} blocks")
    return changed(config, {"embedding.layer": count // 2 if embedding.layer is None else embedding.layer})


def pinned(config: Config, info: ModelInfo) -> tuple[Config, Inputs]:
    on_hub = not Path(config.model.name).is_dir()
    return changed(config, {"model.revision": info.revision} if on_hub else {}), {"model revision": info.revision}
