"""What every back end is: a part, which is known before anything loads, and the back end that it loads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from inside_ray.components import ASKING, MODEL_REVISION, Fingerprint, Locate, Needs, Signal
from inside_ray.config.load import section_settings
from inside_ray.config.schema import Model
from inside_ray.data.prompts import Message
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import Kind
from inside_ray.plugins import plugin_fingerprint
from inside_ray.records import QARow, Unscored
from inside_ray.sampling.request import Answered, Bounds
from inside_ray.sampling.settings import SamplerSettings

if TYPE_CHECKING:
    from inside_ray.sampling.sampler import Sampler

Tokens = tuple[tuple[str, float], ...]  # each with its log-probability


class Conversation(NamedTuple):
    messages: list[Message]
    most_tokens: int
    options: Mapping[str, Any] = {}  # of the request; with none, it is greedy

    def without(self, option: str) -> "Conversation":
        return self._replace(options={name: value for name, value in self.options.items() if name != option})


class Reply(NamedTuple):
    text: str
    cut_off: bool
    tokens: Tokens = ()  # where those were asked for and given; they spell the text
    after_thought: bool = False  # whether the server kept a thought out of the text

    @property
    def is_misspelt(self) -> bool:
        """Whether one unknown token stands for the server's, which did not spell the text."""
        return len(self.tokens) == 1 and math.isnan(self.tokens[0][1])

    def between(self, start: int, stop: int) -> "Reply":
        """Those characters, with their tokens and the one that ends them."""
        tokens = []
        begins = accumulate((len(token) for token, _ in self.tokens), initial=0)
        for (token, logprob), begin in zip(self.tokens, begins, strict=False):
            if (begin >= start or begin + len(token) > start) and begin <= stop:
                tokens.append((token[max(0, start - begin) :], logprob))
        return self._replace(text=self.text[start:stop], tokens=tuple(tokens))


class Draw(NamedTuple):
    sample: int
    temperature: float  # `sampling.temperature`


class Backend(ABC):
    note: str | None = None  # what the user should be told
    sampler: "Sampler | None" = None  # where single tokens can be chosen and scored

    @property
    def tokens(self) -> Mapping[str, int]:
        """Counts for the run's cost, so far."""
        return {"tokens_forwarded": 0}

    @abstractmethod
    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        """For each row its answer and samples, given or written. The options come only if the part says it can."""

    def chat(self, conversations: Sequence[Conversation]) -> list[Reply | Unscored]:
        """For summaries, and for the prompted tagger."""
        raise InsideRayError(f"the back end {type(self).__name__} only answers questions")

    def write(self, requests: Sequence[str], most_tokens: int, draw: Draw | None = None) -> list[Reply | Unscored]:
        """The reply to each request for a summary: the greedy one, or a sample."""
        options = {"temperature": draw.temperature, "seed": draw.sample} if draw else {}
        messages: list[list[Message]] = [[{"role": "user", "content": request}] for request in requests]
        return self.chat([Conversation(turns, most_tokens, options) for turns in messages])


@dataclass(frozen=True)
class BackendPart(ABC):
    """Other code asks what it gives and needs, and never which back end it is."""

    gives: ClassVar[frozenset[Signal]] = frozenset({Signal.ANSWER, Signal.SAMPLES})
    reads_given_answers: ClassVar[bool] = False  # whether it has log-probabilities of text that it did not write
    writes: ClassVar[bool] = True  # whether it has a model, or only passes on what the rows bring
    clips: ClassVar[bool] = False
    can_be_sharded: ClassVar[bool] = False
    hosted: ClassVar[bool] = False  # whether its model runs on another's machine
    batch_rows: ClassVar[int] = 64  # the questions that it is given at once, unless the user says
    title: ClassVar[str] = "this back end"  # in messages

    settings: SamplerSettings
    architecture: Kind = "causal"
    found: Fingerprint = Fingerprint()  # what `pinned` has learned of the model

    @abstractmethod
    def load(self, locate: Locate = str) -> Backend: ...

    def pinned(self) -> Self:
        """Checks that the model is there, and settles which version it is, without loading it."""
        return self

    def for_answers(self) -> Self:
        """Pinned, with the embedding layer settled too, where it gives embeddings."""
        part = self.pinned()
        embedding = self.settings.embedding
        if Signal.EMBEDDINGS not in self.gives or embedding.layer is not None:
            return part
        return replace(part, settings=replace(part.settings, embedding=embedding.replace(layer=0)))

    def around(self, model: Any, tokenizer: Any) -> Self:
        """As `for_answers`, on a transformers model that the user has loaded."""
        raise InsideRayError(f"{self.title} takes a model's name, not a loaded model")

    def placed(self, gpu_gb: float, beside_gb: float, batch_rows: int) -> "Placement":
        """Fitted to GPUs of this size, where it needs any."""
        return Placement(self, has_room=beside_gb < gpu_gb)

    def keeping(self, wanted: frozenset[Signal]) -> Self:
        """Some signals cost time or room, and are given only where they are wanted."""
        return replace(self, settings=replace(self.settings, wanted=wanted))

    def with_model(self, model: Model) -> Self:
        return replace(self, settings=replace(self.settings, model=model))

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def model_fingerprint(self) -> Fingerprint:
        named = Fingerprint(section_settings("model", self.settings.model, "name", "revision"))
        return named | self.found | plugin_fingerprint([type(self).__module__])

    @property
    def fingerprint(self) -> Fingerprint:
        """Of the answers and samples."""
        return settings_fingerprint(self.settings) | self.model_fingerprint

    @property
    def bounds_fingerprint(self) -> Fingerprint:
        """Of the activations that clipping bounds are taken from."""
        clipping = section_settings("clipping", self.settings.clipping, "block", "percentile")
        return (self.model_fingerprint | Fingerprint(clipping)).without(MODEL_REVISION).without(ASKING)


class Placement(NamedTuple):
    backend: BackendPart
    has_room: bool  # for the second models, on each of its GPUs
    note: str | None = None  # what the user should be told


def settings_fingerprint(settings: SamplerSettings) -> Fingerprint:
    """The settings that change answers and samples, but for the seed and the date: what is fitted holds for others."""
    return Fingerprint(
        section_settings("model", settings.model, "name", "reader", "revision", "quantization")
        | section_settings(
            "prompt", settings.prompt, "style", "template", "system", "examples", "stop", "template_arguments"
        )
        | section_settings("sampling", settings.sampling, "k", "temperature", "top_k", "top_p", "max_new_tokens")
        | section_settings("sampling", settings.sampling, "max_thought_tokens", "stop_early")
        | section_settings("embedding", settings.embedding, "layer", "pooling")
    )
