"""Decides which tokens each forward pass holds. Lists and integers only; the tensors are the runner's.

Prompts share one trie. Each question has a small tree of its own, rooted at its prompt's last token, on
which its answers walk: a node is forwarded once, however many walkers pass through it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inside_ray.sampling.prefixes import PrefixCache
from inside_ray.sampling.request import Bounds, Request
from inside_ray.sampling.walkers import Walker


@dataclass(eq=False)
class Node:
    token: int
    path: list[int]  # slots from the question's root down to this node
    walkers: list[Walker]


@dataclass(eq=False)
class Question:
    index: int
    request: Request
    walkers: list[Walker]
    block_bounds: Bounds | None  # set where clipping acts inside the model, on every token of this question
    prompt: list[int] = field(default_factory=list)  # slots of all its prompt but the last token
    filled: int = 0  # how many of those have been forwarded, by this question or an earlier one
    owned: list[int] = field(default_factory=list)  # slots of its own tree
    frontier: list[Node] = field(default_factory=list)

    @cached_property
    def most_nodes(self) -> int:
        return 1 + sum(len(walker.walk.forced or ()) or self.request.max_new_tokens for walker in self.walkers)


@dataclass(frozen=True)
class Segment:
    """A question's share of one pass: some of its prompt, then the nodes where its walkers stand."""

    question: Question
    prefill: range
    nodes: list[Node]


class Scheduler:
    def __init__(self, cache: PrefixCache, step_tokens: int, questions: Sequence[Question]) -> None:
        self._cache, self._step_tokens = cache, step_tokens
        # Sorted, so that prompts with a common prefix are in flight together and lie side by side.
        self._waiting = deque(sorted(questions, key=lambda q: (id(q.block_bounds), q.request.prompt)))
        self._running: list[Question] = []

    def next_pass(self) -> list[Segment]:
        """Empty when all is done. Prompts fill in order of arrival, so a token never precedes its ancestors."""
        room = self._step_tokens - sum(len(q.frontier) for q in self._running if q.filled == len(q.prompt))
        segments = []
        for question in self._in_flight():
            prefill = range(question.filled, min(len(question.prompt), question.filled + max(room, 1)))
            question.filled, room = prefill.stop, room - len(prefill)
            ready = question.filled == len(question.prompt)
            segments.append(Segment(question, prefill, question.frontier if ready else []))
            room -= bool(prefill)
            if not ready or (room <= 0 and question is self._running[-1]):
                break
        return segments

    def _in_flight(self) -> Iterator[Question]:
        yield from list(self._running)
        while self._waiting and self._fits(self._waiting[0]):
            question = self._waiting.popleft()
            prompt = question.request.prompt
            question.prompt, question.filled = self._cache.acquire(question.block_bounds, prompt[:-1])
            question.frontier = [self._node(question, prompt[-1], [], question.walkers)]
            self._running.append(question)
            yield question

    def _fits(self, question: Question) -> bool:
        """Room for every answer to run to its limit, so that nothing in flight is ever dropped."""
        promised = sum(other.most_nodes - len(other.owned) for other in self._running)
        prompt = self._cache.cost(question.block_bounds, question.request.prompt[:-1])
        return promised + prompt + question.most_nodes <= self._cache.available

    def _node(self, question: Question, token: int, above: list[int], walkers: list[Walker]) -> Node:
        question.owned.append(self._cache.allocate())
        return Node(token, [*above, question.owned[-1]], walkers)

    def advance(self, segments: Sequence[Segment]) -> list[Question]:
        """Moves the walkers down to the tokens that they chose, and returns the questions that have ended."""
        ended = []
        for segment in (segment for segment in segments if segment.nodes):
            question = segment.question
            question.frontier = []
            for node in segment.nodes:
                onward: dict[int, list[Walker]] = {}
                for walker in (walker for walker in node.walkers if not walker.done):
                    onward.setdefault(walker.tokens[-1], []).append(walker)
                question.frontier += [self._node(question, token, node.path, own) for token, own in onward.items()]
            if not question.frontier:
                self._running.remove(question)
                self._cache.free(question.owned)
                self._cache.release(question.prompt)
                ended.append(question)
        return ended
