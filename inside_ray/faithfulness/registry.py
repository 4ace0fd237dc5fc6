"""Taggers by name. Each imports its model's libraries only when it is built."""

from collections.abc import Callable
from pathlib import Path

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, unknown
from inside_ray.faithfulness.tagger import Tagger
from inside_ray.faithfulness.trivial import TRIVIAL_RULES, TrivialTagger

THRESHOLDS_FILE = "thresholds.json"


def _surprise(config: Config) -> Tagger:
    from inside_ray.faithfulness.surprise import SurpriseTagger

    return SurpriseTagger(config)


def _prompted(config: Config) -> Tagger:
    if config.api.base_url:
        from inside_ray.faithfulness.hosted import HostedTagger

        return HostedTagger(config)
    from inside_ray.faithfulness.prompted import PromptedTagger

    return PromptedTagger(config)


def _trained(config: Config) -> Tagger:
    from inside_ray.faithfulness.trained import TrainedTagger

    return TrainedTagger(config)


TAGGERS: dict[str, Callable[[Config], Tagger]] = {
    "surprise": _surprise,
    "prompted": _prompted,
    **dict.fromkeys(TRIVIAL_RULES, lambda config: TrivialTagger(config.tagger.name)),
}


def find_tagger(name: str) -> Callable[[Config], Tagger]:
    if name in TAGGERS:
        return TAGGERS[name]
    if (Path(name) / THRESHOLDS_FILE).is_file():
        return _trained
    if Path(name).is_dir() or "/" in name:
        raise InsideRayError(
            f"{name} is no finished folder of `train tagger` or `train joint`: it has no {THRESHOLDS_FILE}"
        )
    raise unknown("tagger", name, TAGGERS)
