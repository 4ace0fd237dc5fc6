"""The prompts' radix tree, and the free slots of the key-value cache. Unused prefixes stay until room is needed."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inside_ray.sampling.arrays import Ints

# Unused tokens that are kept. A small model's cache has room for millions, whose bookkeeping would outweigh it.
MOST_IDLE = 65_536


@dataclass(eq=False)
class _Segment:
    """Tokens in a row that no prompt branches from, or ends among."""

    parent: Hashable  # a segment, or at the root a namespace
    tokens: tuple[int, ...]
    slots: Ints
    users: int = 0


class PrefixCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._fresh = 0  # slots from here on were never used, so their memory was never touched
        self._free = np.empty(capacity, np.int64)  # a stack
        self._free_count = 0
        self._children: dict[tuple[Hashable, int], _Segment] = {}  # by parent and first token
        self._ending_at: dict[int, _Segment] = {}  # by last slot
        self._idle: OrderedDict[_Segment, None] = OrderedDict()  # oldest first, and a child before its parent
        self._idle_tokens = 0

    @property
    def available(self) -> int:
        return self.capacity - self._fresh + self._free_count + self._idle_tokens

    def allocate(self, count: int) -> Ints:
        unused = self.capacity - self._fresh
        while self._free_count < count and (self._idle_tokens >= MOST_IDLE or self._free_count + unused < count):
            self._evict()
        reused = min(count, self._free_count)
        fresh = np.arange(self._fresh, self._fresh + count - reused)
        self._free_count -= reused
        self._fresh += len(fresh)
        return np.concatenate([self._free[self._free_count : self._free_count + reused], fresh])

    def free(self, slots: Ints) -> None:
        self._free[self._free_count : self._free_count + len(slots)] = slots
        self._free_count += len(slots)

    def cost(self, namespace: Hashable, tokens: Sequence[int]) -> int:
        """How many of the available slots this prompt would take."""
        return len(tokens) - sum(shared for segment, shared in self._match(namespace, tuple(tokens)) if segment.users)

    def acquire(self, namespace: Hashable, tokens: Sequence[int]) -> tuple[Ints, int]:
        """A slot for each token, and how many of them, from the first, another prompt has already filled."""
        tokens = tuple(tokens)
        path = []
        known = 0
        for segment, shared in list(self._match(namespace, tokens)):
            if not segment.users:
                self._idle_tokens -= shared
            used = segment if shared == len(segment.tokens) else self._split(segment, shared)
            used.users += 1
            self._idle.pop(used, None)
            path.append(used)
            known += shared
        if rest := tokens[known:]:
            path.append(_Segment(path[-1] if path else (namespace,), rest, self.allocate(len(rest)), users=1))
            self._enter(path[-1])
        return np.concatenate([np.empty(0, np.int64), *(segment.slots for segment in path)]), known

    def release(self, slots: Ints) -> None:
        """Takes what `acquire` gave."""
        segment: Hashable = self._ending_at[int(slots[-1])] if len(slots) else None
        while isinstance(segment, _Segment):
            segment.users -= 1
            if not segment.users:
                self._idle[segment] = None
                self._idle_tokens += len(segment.tokens)
            segment = segment.parent

    def _match(self, namespace: Hashable, tokens: tuple[int, ...]) -> Iterator[tuple[_Segment, int]]:
        """The segments along a prompt, with how many tokens of each it shares: all, but perhaps of the last."""
        parent: Hashable = (namespace,)
        at = 0
        while at < len(tokens) and (segment := self._children.get((parent, tokens[at]))):
            stretch = tokens[at : at + len(segment.tokens)]
            if stretch != segment.tokens:
                differing = (i for i, token in enumerate(stretch) if token != segment.tokens[i])
                yield segment, next(differing, len(stretch))
                return
            yield segment, len(stretch)
            parent = segment
            at += len(stretch)

    def _split(self, segment: _Segment, at: int) -> _Segment:
        """Returns the new upper part."""
        upper = _Segment(segment.parent, segment.tokens[:at], segment.slots[:at], segment.users)
        segment.parent = upper
        segment.tokens = segment.tokens[at:]
        segment.slots = segment.slots[at:]
        self._enter(upper)
        self._enter(segment)
        return upper

    def _enter(self, segment: _Segment) -> None:
        self._children[segment.parent, segment.tokens[0]] = segment
        self._ending_at[int(segment.slots[-1])] = segment

    def _evict(self) -> None:
        segment, _ = self._idle.popitem(last=False)
        del self._children[segment.parent, segment.tokens[0]], self._ending_at[int(segment.slots[-1])]
        self._idle_tokens -= len(segment.tokens)
        self.free(segment.slots)
