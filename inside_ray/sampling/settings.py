"""What a back end is built from."""

from collections.abc import Callable
from dataclasses import dataclass

from inside_ray.components import Signal
from inside_ray.config.schema import Api, Clipping, Embedding, Model, Prompt, Sampling
from inside_ray.records import Generation, QARow


@dataclass(frozen=True)
class SamplerSettings:
    model: Model = Model()
    api: Api = Api()
    prompt: Prompt = Prompt()
    sampling: Sampling = Sampling()
    embedding: Embedding = Embedding()
    clipping: Clipping = Clipping()
    seed: int = 0
    wanted: frozenset[Signal] = frozenset()  # what the detectors read; some signals are kept only then
    has_enough: Callable[[QARow, Generation], bool] | None = None  # samples; it comes with `sampling.stop_early`
