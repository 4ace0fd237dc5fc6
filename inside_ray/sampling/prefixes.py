"""The prompts' radix tree, and the free slots of the key-value cache. Unused prefixes stay until room is needed."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inside_ray.sampling.arrays import Ints

# Unused tokens that are kept. A small model's cache has room for millions, whose bookkeeping would outweigh it.
MOST_IDLE = 65_536


@dataclass(eq=False)
class _Span:
    """Tokens in a row that no prompt branches from, or ends among."""

    parent: Hashable  # a span, or at the root a namespace
    tokens: tuple[int, ...]
    slots: Ints
    users: int = 0


class PrefixCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._fresh = 0  # slots from here on were never used, so their memory was never touched
        self._free, self._free_count = np.empty(capacity, np.int64), 0  # a stack
        self._children: dict[tuple[Hashable, int], _Span] = {}  # by parent and first token
        self._ending_at: dict[int, _Span] = {}  # by last slot
        self._idle: OrderedDict[_Span, None] = OrderedDict()  # oldest first, and a child before its parent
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
        return len(tokens) - sum(shared for span, shared in self._match(namespace, tuple(tokens)) if span.users)

    def acquire(self, namespace: Hashable, tokens: Sequence[int]) -> tuple[Ints, int]:
        """A slot for each token, and how many of them, from the first, another prompt has already filled."""
        tokens, path, known = tuple(tokens), [], 0
        for span, shared in list(self._match(namespace, tokens)):
            if not span.users:
                self._idle_tokens -= shared
            used = span if shared == len(span.tokens) else self._split(span, shared)
            used.users += 1
            self._idle.pop(used, None)
            path.append(used)
            known += shared
        if rest := tokens[known:]:
            path.append(_Span(path[-1] if path else (namespace,), rest, self.allocate(len(rest)), users=1))
            self._enter(path[-1])
        return np.concatenate([np.empty(0, np.int64), *(span.slots for span in path)]), known

    def release(self, slots: Ints) -> None:
        """Takes what `acquire` gave."""
        span: Hashable = self._ending_at[int(slots[-1])] if len(slots) else None
        while isinstance(span, _Span):
            span.users -= 1
            if not span.users:
                self._idle[span] = None
                self._idle_tokens += len(span.tokens)
            span = span.parent

    def _match(self, namespace: Hashable, tokens: tuple[int, ...]) -> Iterator[tuple[_Span, int]]:
        """The spans along a prompt, with how many tokens of each it shares: all, but perhaps of the last."""
        parent: Hashable = (namespace,)
        at = 0
        while at < len(tokens) and (span := self._children.get((parent, tokens[at]))):
            own = tokens[at : at + len(span.tokens)]
            if own != span.tokens:
                yield span, next((i for i, token in enumerate(own) if token != span.tokens[i]), len(own))
                return
            yield span, len(own)
            parent, at = span, at + len(own)

    def _split(self, span: _Span, at: int) -> _Span:
        """Returns the new upper part."""
        upper = _Span(span.parent, span.tokens[:at], span.slots[:at], span.users)
        span.parent, span.tokens, span.slots = upper, span.tokens[at:], span.slots[at:]
        self._enter(upper)
        self._enter(span)
        return upper

    def _enter(self, span: _Span) -> None:
        self._children[span.parent, span.tokens[0]] = self._ending_at[int(span.slots[-1])] = span

    def _evict(self) -> None:
        span, _ = self._idle.popitem(last=False)
        del self._children[span.parent, span.tokens[0]], self._ending_at[int(span.slots[-1])]
        self._idle_tokens -= len(span.tokens)
        self.free(span.slots)
