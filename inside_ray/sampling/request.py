"""What a sampling engine is asked, and what it answers."""

from dataclasses import dataclass

from inside_ray.records import Completion, Floats, Generation


@dataclass(frozen=True)
class Decoding:
    """How one sequence is written: greedily, by the draws of a sample number, or as forced."""

    sample: int | None = None
    clipped: bool = False
    forced: tuple[int, ...] | None = None
    alternatives: bool = False  # whether its completion comes with them
    attention: bool = False  # likewise


@dataclass(frozen=True, eq=False)
class Bounds:
    """Each feature's lowest and highest value."""

    low: Floats  # [d]
    high: Floats  # [d]


@dataclass(frozen=True, eq=False)
class Request:
    """A prompt, and the sequences to write after it."""

    prompt: tuple[int, ...]
    decodings: tuple[Decoding, ...]
    max_new_tokens: int
    stop: tuple[str, ...] = ()
    bounds: Bounds | None = None  # for the clipped sequences
    embed: bool = True  # whether completions come with embeddings
    activations: bool = False  # whether to gather the features that clipping bounds come from
    chat: bool = False  # whether a reply may open with a lead-in, which no line break ends
    special: bool = False  # whether special tokens count as text, as the marks around a thought must

    @property
    def longest(self) -> int:
        """The most tokens that one of its sequences can take."""
        return max(map(self.limit, self.decodings))

    def limit(self, decoding: Decoding) -> int:
        return len(decoding.forced) if decoding.forced else self.max_new_tokens


@dataclass(frozen=True)
class Result:
    completions: tuple[Completion, ...]  # one for each decoding
    activations: Floats | None  # [tokens of the unclipped samples, d]


@dataclass(frozen=True)
class Answered:
    generation: Generation
    activations: Floats | None = None
