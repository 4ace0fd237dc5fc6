"""Decides which tokens each forward pass holds, in arrays on the host. The tensors are the engine's.

Prompts share one radix tree. Each question has a small tree of its own, rooted at its prompt's last token, on
which its answers walk: a node is forwarded once, however many walkers pass through it.
"""

from dataclasses import dataclass

import numpy as np

from inside_ray.sampling.ancestors import Ancestors, ancestors_in
from inside_ray.sampling.arrays import NONE, Ints, changes
from inside_ray.sampling.prefixes import PrefixCache
from inside_ray.sampling.walkers import Walkers

_Rows = tuple[Ints, Ints, Ints, Ints]  # tokens, positions, slots and questions


class Questions:
    """Sorted, so that prompts with a common prefix are in flight together and lie side by side.

    Clipping inside the model changes the keys and values above it, so those walkers are a question of their own.
    """

    def __init__(self, walkers: Walkers, *, clips_inside: bool) -> None:
        requests = walkers.requests
        by_prompt = np.array(sorted(range(len(requests)), key=lambda at: requests[at].prompt))
        keys = walkers.clip * clips_inside * len(requests) + by_prompt.argsort()[walkers.request]
        keys, self.of_walker = np.unique(keys, return_inverse=True)
        self.clip, ranks = np.divmod(keys, len(requests))  # an index into the walkers' bounds
        self.prompts = [requests[at].prompt for at in by_prompt[ranks]]
        self.lengths = np.array([len(prompt) for prompt in self.prompts])
        self.walkers = self.of_walker.argsort(kind="stable")  # by question
        self.first_walker = np.append(0, np.bincount(self.of_walker).cumsum())  # in those
        self.most_slots = self.lengths + np.bincount(self.of_walker, walkers.limit).astype(int)


@dataclass(frozen=True)
class Pass:
    """Its rows go by question: some of a prompt, or the nodes where walkers stand, in depth-first order."""

    tokens: Ints  # [rows]
    positions: Ints  # [rows]
    slots: Ints  # [rows]
    questions: Ints  # [rows]
    ancestors: Ancestors
    walkers: Ints  # [walkers in this pass]
    places: Ints  # [walkers in this pass]: the row where each stands


class Scheduler:
    """Prompts fill in order of arrival, so a token never precedes its ancestors."""

    def __init__(self, cache: PrefixCache, step_tokens: int, walkers: Walkers, questions: Questions) -> None:
        self._cache, self._step_tokens, self._walkers, self._questions = cache, step_tokens, walkers, questions
        count = len(questions.prompts)
        self._prompt_slots = np.full((count, questions.lengths.max()), NONE, np.int32)  # as far as they are filled
        self._filled = np.zeros(count, int)  # by this question or an earlier one
        self._rooted = 0  # questions before this one have had their whole prompts forwarded
        self._admitted: Ints | None = None  # that one's slots, once it has any
        self._walking = np.empty(0, int)  # the walkers in flight, in the order of their nodes
        self._leads = np.empty(0, bool)  # whether each is the first at its node

    @property
    def share_done(self) -> float:
        """A guess for the progress bar, in which the prompts count as much as the answers."""
        walkers = self._walkers
        answers = np.where(walkers.length == NONE, walkers.steps / walkers.limit, 1).mean()
        return float((self._filled / self._questions.lengths).mean() + answers) / 2

    def next_pass(self) -> Pass | None:
        """None when all is done."""
        walkers, questions = self._walkers, self._questions
        standing = self._walking[: self._count_that_fit()]
        places = self._leads[: len(standing)].cumsum() - 1
        nodes = standing[self._leads[: len(standing)]]  # a walker for each
        slots = self._cache.allocate(len(nodes))
        walkers.visit(standing, slots[places])
        owners, depths = questions.of_walker[nodes], walkers.depth[nodes] - 1
        rows: list[_Rows] = [(walkers.tokens[nodes, depths - 1], questions.lengths[owners] - 1 + depths, slots, owners)]

        rooted = self._rooted
        if len(standing) == len(self._walking):
            rows += self._prefill(self._step_tokens - len(nodes))
        tokens, positions, slots, owners = (np.concatenate(column) for column in zip(*rows, strict=True))
        if not len(tokens):
            return None
        starting = questions.walkers[questions.first_walker[rooted] : questions.first_walker[self._rooted]]
        roots = owners.searchsorted(questions.of_walker[starting], "right") - 1
        walkers.visit(starting, slots[roots])
        self._walking = np.concatenate([self._walking, starting])
        self._leads = np.concatenate([self._leads, changes(roots)])

        asked = np.unique(owners)
        prompts = self._prompt_slots[asked, : self._filled[asked].max()]
        paths = walkers.path[nodes, 1 : depths.max(initial=0) + 1]
        ancestors = ancestors_in(prompts, paths, owners, positions, questions.lengths[owners[: len(nodes)]])
        return Pass(
            tokens, positions, slots, owners, ancestors, np.append(standing, starting), np.append(places, roots)
        )

    def advance(self, done: Pass) -> Ints:
        """Moves the walkers down to the tokens that they chose. Returns those of the questions that have ended.

        Their slots are free from here on, and hold their states until the next pass.
        """
        walkers, questions = self._walkers, self._questions
        going = ~walkers.done(done.walkers)
        onward, parents = done.walkers[going], done.places[going]
        tokens = walkers.tokens[onward, walkers.depth[onward] - 1]
        order = np.lexsort((tokens, parents))
        self._walking = np.concatenate([onward[order], self._walking[len(done.walkers) :]])
        self._leads = np.concatenate([changes(parents[order], tokens[order]), self._leads[len(done.walkers) :]])

        over = np.zeros(len(questions.prompts), bool)
        over[done.questions[done.places]] = True
        over[done.questions[parents]] = False
        ended = np.flatnonzero(over[questions.of_walker])
        paths = walkers.path[ended]
        self._cache.free(np.unique(paths[paths != NONE]))
        for question in np.flatnonzero(over):
            self._cache.release(self._prompt_slots[question, : questions.lengths[question] - 1])
        return ended

    def _count_that_fit(self) -> int:
        """The walkers of the oldest questions whose nodes fit a pass, or of one. The others wait their turn."""
        nodes = np.flatnonzero(self._leads)
        if len(nodes) <= self._step_tokens:
            return len(self._walking)
        owners = self._questions.of_walker[self._walking]
        return int(owners.searchsorted(max(owners[nodes[self._step_tokens]], owners[0] + 1)))

    def _prefill(self, room: int) -> list[_Rows]:
        """The stretches of prompts that go into this pass."""
        walkers, questions, rows = self._walkers, self._questions, []
        # Every answer in flight has room to run to its limit, so that nothing is ever dropped.
        promised = int((walkers.limit[self._walking] + 1 - walkers.depth[self._walking]).sum())
        while room > 0 and (question := self._rooted) < len(questions.prompts):
            prompt = questions.prompts[question]
            promised += questions.most_slots[question] - len(prompt)
            if self._admitted is None:
                self._admitted = self._admit(question, promised)
            if self._admitted is None:
                break
            start = self._filled[question]
            stop = self._filled[question] = min(len(prompt), start + room)
            self._prompt_slots[question, :stop] = self._admitted[:stop]
            own = np.full(stop - start, question)
            rows.append((np.array(prompt[start:stop]), np.arange(start, stop), self._admitted[start:stop], own))
            room -= stop - start
            if stop == len(prompt):
                self._rooted, self._admitted = question + 1, None
        return rows

    def _admit(self, question: int, promised: int) -> Ints | None:
        """The slots of its prompt, if there is room. The last token's is its own: a shared one has no logits."""
        shared = self._questions.prompts[question][:-1]
        namespace = self._walkers.bounds[self._questions.clip[question]]
        if promised + self._cache.cost(namespace, shared) + 1 > self._cache.available:
            return None
        slots, self._filled[question] = self._cache.acquire(namespace, shared)
        return np.append(slots, self._cache.allocate(1))
