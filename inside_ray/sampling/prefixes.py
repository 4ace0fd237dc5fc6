"""The prompts' trie. A node is a slot of the key-value cache; unused prefixes stay until room is needed."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

_Edge = tuple[Hashable, int]  # the parent's slot, or a namespace at the root; and a token
# Unused tokens that are kept. A small model's cache has room for millions, whose bookkeeping would outweigh it.
MOST_IDLE = 65_536


class PrefixCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._fresh = 0  # slots from here on were never used, so their memory was never touched
        self._free: list[int] = []
        self._children: dict[_Edge, int] = {}
        self._edges: dict[int, _Edge] = {}
        self._users: dict[int, int] = {}
        self._idle: OrderedDict[int, None] = OrderedDict()  # oldest first, and a child before its parent

    @property
    def available(self) -> int:
        return self.capacity - self._fresh + len(self._free) + len(self._idle)

    def allocate(self) -> int:
        if self._free:
            return self._free.pop()
        if self._fresh < self.capacity and len(self._idle) < MOST_IDLE:
            self._fresh += 1
            return self._fresh - 1
        slot, _ = self._idle.popitem(last=False)
        del self._children[self._edges.pop(slot)], self._users[slot]
        return slot

    def free(self, slots: Sequence[int]) -> None:
        self._free.extend(slots)

    def _match(self, namespace: Hashable, tokens: Sequence[int]) -> list[int]:
        path: list[int] = []
        parent: Hashable = (namespace,)
        for token in tokens:
            if (slot := self._children.get((parent, token))) is None:
                break
            path.append(parent := slot)
        return path

    def cost(self, namespace: Hashable, tokens: Sequence[int]) -> int:
        """How many of the available slots this prompt would take."""
        return len(tokens) - sum(slot not in self._idle for slot in self._match(namespace, tokens))

    def acquire(self, namespace: Hashable, tokens: Sequence[int]) -> tuple[list[int], int]:
        """A slot for each token, and how many of them, from the first, another prompt has already filled."""
        path = self._match(namespace, tokens)
        known = len(path)
        for slot in path:
            self._users[slot] += 1
            self._idle.pop(slot, None)
        for token in tokens[known:]:
            slot, edge = self.allocate(), (path[-1] if path else (namespace,), token)
            self._children[edge], self._edges[slot], self._users[slot] = slot, edge, 1
            path.append(slot)
        return path, known

    def release(self, path: Sequence[int]) -> None:
        for slot in reversed(path):
            self._users[slot] -= 1
            if not self._users[slot]:
                self._idle[slot] = None
