"""What a sampling engine is asked, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from inside_ray.records import Completion, Floats, Generation


@dataclass(frozen=True)
class Walk:
    """One answer to write: greedy, unless it has a sample number to draw by, or tokens to follow."""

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
    prompt: tuple[int, ...]
    walks: tuple[Walk, ...]
    max_new_tokens: int
    stop: tuple[str, ...] = ()
    bounds: Bounds | None = None  # for the clipped walks
    embed: bool = True  # whether completions come with embeddings
    activations: bool = False  # whether to gather the features that thresholds come from
    chat: bool = False  # whether a reply may open with a lead-in, which no line break ends
    special: bool = False  # whether special tokens count as text, as the marks around a thought must

    @property
    def longest(self) -> int:
        """The most tokens that a walk can take."""
        return max(len(walk.forced) if walk.forced else self.max_new_tokens for walk in self.walks)


@dataclass(frozen=True)
class Result:
    completions: tuple[Completion, ...]  # one for each walk
    activations: Floats | None  # [tokens of the unclipped samples, d]


@dataclass(frozen=True)
class Answered:
    generation: Generation
    activations: Floats | None = None


class Engine(Protocol):
    @property
    def tokens_forwarded(self) -> int: ...

    def run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Result]]:
        """Each request's index and result, in any order."""
