"""Between the whole `Config` and the record that a back end is built from."""

from inside_ray.backends import BackendPart
from inside_ray.config.schema import Config
from inside_ray.sampling.settings import SamplerSettings


def sampler_settings(config: Config) -> SamplerSettings:
    return SamplerSettings(
        config.model, config.api, config.prompt, config.sampling, config.embedding, config.clipping, config.seed
    )


def with_backend(config: Config, backend: BackendPart) -> Config:
    """With what the back end has settled: its model's path and revision, and the embedding layer."""
    return config.replace(model=backend.settings.model, embedding=backend.settings.embedding)
