"""From the settings to a tagger for texts that the user brings."""

from inside_ray.backends import choose_backend
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.registry import choose_tagger
from inside_ray.tasks.settings import sampler_settings


def build_tagger(config: Config) -> TaggerPart:
    tagger = choose_tagger(config.tagger, choose_backend(sampler_settings(config)))
    if tagger.backend.hosted and not tagger.asks_language_model:
        raise InsideRayError(f"{tagger.backend.title} is for --tagger prompted; {config.tagger.name} would not ask it")
    return tagger
