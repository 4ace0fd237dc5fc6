"""Back ends by name, and the one place that decides which is in use."""

from collections.abc import Callable

from inside_ray.backends.base import BackendPart
from inside_ray.config.schema import NO_MODEL, Config
from inside_ray.data.prompts import check_templates
from inside_ray.errors import InsideRayError, unknown
from inside_ray.plugins import check_name_is_free
from inside_ray.sampling.settings import SamplerSettings

BACKENDS: dict[str, type[BackendPart]] = {}


def backend(*names: str) -> Callable[[type[BackendPart]], type[BackendPart]]:
    """Registers a part, which `sampling.engine=NAME` then chooses."""

    def register(part: type[BackendPart]) -> type[BackendPart]:
        for name in names:
            check_name_is_free("back end", name, BACKENDS.get(name), part)
            BACKENDS[name] = part
        return part

    return register


def sampler_settings(config: Config) -> SamplerSettings:
    """The sections that a back end is built from."""
    return SamplerSettings(
        config.model, config.api, config.prompt, config.sampling, config.embedding, config.clipping, config.seed
    )


def choose_backend(settings: SamplerSettings) -> BackendPart:
    """It is not yet pinned. An `api.base_url` stands in for a local model; a plug-in may read it as it likes."""
    name = settings.sampling.engine
    if name not in BACKENDS:
        raise unknown("sampling.engine", name, BACKENDS)
    if settings.api.base_url and BACKENDS[name] is BACKENDS["auto"]:
        name = "reader" if settings.model.reader else "endpoint"
    elif settings.model.name == NO_MODEL:
        name = "given"
    if bool(settings.model.reader) != (name == "reader"):
        raise InsideRayError("model.reader reads what an endpoint writes: give it together with api.base_url")
    check_templates(settings.prompt)
    return BACKENDS[name](settings)
