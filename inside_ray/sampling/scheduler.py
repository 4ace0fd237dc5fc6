"""Decides which tokens each forward pass holds, in arrays on the host. The tensors are the engine's.

Prompts share one radix tree. The sequences of a question form a small tree of their own, rooted at
its prompt's last token. A node is one token, forwarded once for all the sequences that have it.
"""

from dataclasses import dataclass

import numpy as np

from inside_ray.sampling.ancestors import Ancestors, ancestors_in
from inside_ray.sampling.arrays import NONE, Ints, changes
from inside_ray.sampling.prefixes import PrefixCache
from inside_ray.sampling.sequences import Sequences

_Rows = tuple[Ints, Ints, Ints, Ints]  # tokens, positions, slots and questions


class Questions:
    """The sequences, grouped by request, and sorted so that common prefixes run together.

    Clipping inside the model changes the keys and values above it, so sequences that are clipped
    there are a question of their own.
    """

    def __init__(self, sequences: Sequences, *, clips_inside: bool) -> None:
        requests = sequences.requests
        by_prompt = np.array(sorted(range(len(requests)), key=lambda at: requests[at].prompt))
        keys = sequences.clip * clips_inside * len(requests) + by_prompt.argsort()[sequences.request]
        keys, self.of_sequence = np.unique(keys, return_inverse=True)
        self.clip, ranks = np.divmod(keys, len(requests))  # an index into the sequences' bounds
        self.prompts = [requests[at].prompt for at in by_prompt[ranks]]
        self.lengths = np.array([len(prompt) for prompt in self.prompts])
        self.sequences = self.of_sequence.argsort(kind="stable")  # by question
        self.first_sequence = np.append(0, np.bincount(self.of_sequence).cumsum())  # in those
        self.most_slots = self.lengths + np.bincount(self.of_sequence, sequences.limit).astype(int)


@dataclass(frozen=True)
class Pass:
    """One forward pass. A question's rows are its newest nodes, depth first, or some of its prompt."""

    tokens: Ints  # [rows]
    positions: Ints  # [rows]
    slots: Ints  # [rows]
    questions: Ints  # [rows]
    clips: Ints  # [rows]: the bounds that a block's output is clipped to
    ancestors: Ancestors
    sequences: Ints  # [sequences in this pass]
    rows: Ints  # [sequences in this pass]: the row of its newest token


class Scheduler:
    """Prompts fill in order of arrival, so a token never precedes its ancestors."""

    def __init__(self, cache: PrefixCache, step_tokens: int, sequences: Sequences, questions: Questions) -> None:
        self._cache = cache
        self._step_tokens = step_tokens
        self._sequences = sequences
        self._questions = questions
        count = len(questions.prompts)
        self._prompt_slots = np.full((count, questions.lengths.max()), NONE, np.int32)
        self._filled = np.zeros(count, int)  # of each prompt's slots, by it or an earlier question
        self._prefilled = 0  # questions before this one have had their whole prompts forwarded
        self._admitted: Ints | None = None  # that one's slots, once it has any
        self._running = np.empty(0, int)  # sequences, in the order of their newest nodes
        self._first_at_node = np.empty(0, bool)  # for each of those

    @property
    def share_done(self) -> float:
        """A guess for the progress bar, in which the prompts count as much as the answers."""
        sequences = self._sequences
        answers = np.where(sequences.length == NONE, sequences.steps / sequences.limit, 1).mean()
        return float((self._filled / self._questions.lengths).mean() + answers) / 2

    def schedule(self) -> Pass | None:
        """The next pass, or None when all is done."""
        sequences = self._sequences
        questions = self._questions

        # Decode: a row for each distinct newest token.
        running = self._running[: self._count_that_fit()]
        is_first = self._first_at_node[: len(running)]
        running_rows = is_first.cumsum() - 1
        nodes = running[is_first]  # one sequence stands for each
        slots = self._cache.allocate(len(nodes))
        sequences.append_slots(running, slots[running_rows])
        owners = questions.of_sequence[nodes]
        depths = sequences.depth[nodes] - 1
        positions = questions.lengths[owners] - 1 + depths
        rows: list[_Rows] = [(sequences.tokens[nodes, depths - 1], positions, slots, owners)]

        # Prefill, in the room that is left.
        first_new = questions.first_sequence[self._prefilled]
        if len(running) == len(self._running):
            rows += self._prefill(self._step_tokens - len(nodes))
        tokens, positions, slots, owners = map(np.concatenate, zip(*rows, strict=True))
        if not len(tokens):
            return None
        starting = questions.sequences[first_new : questions.first_sequence[self._prefilled]]
        roots = owners.searchsorted(questions.of_sequence[starting], "right") - 1
        sequences.append_slots(starting, slots[roots])
        self._running = np.concatenate([self._running, starting])
        self._first_at_node = np.concatenate([self._first_at_node, changes(roots)])

        present = np.unique(owners)
        prompts = self._prompt_slots[present, : self._filled[present].max()]
        paths = sequences.slot_table[nodes, 1 : depths.max(initial=0) + 1]
        prompt_lengths = questions.lengths[owners[: len(nodes)]]
        return Pass(
            tokens,
            positions,
            slots,
            questions=owners,
            clips=questions.clip[owners],
            ancestors=ancestors_in(prompts, paths, owners, positions, prompt_lengths),
            sequences=np.append(running, starting),
            rows=np.append(running_rows, roots),
        )

    def advance(self, batch: Pass) -> Ints:
        """Moves the sequences on to their new tokens. Returns those of the questions that have ended.

        Their slots are free from here on, and hold their states until the next pass.
        """
        sequences = self._sequences
        questions = self._questions
        goes_on = ~sequences.done(batch.sequences)
        running = batch.sequences[goes_on]
        parents = batch.rows[goes_on]
        tokens = sequences.tokens[running, sequences.depth[running] - 1]
        order = np.lexsort((tokens, parents))
        is_first = changes(parents[order], tokens[order])
        waiting = slice(len(batch.sequences), None)
        self._running = np.concatenate([running[order], self._running[waiting]])
        self._first_at_node = np.concatenate([is_first, self._first_at_node[waiting]])

        has_ended = np.zeros(len(questions.prompts), bool)
        has_ended[batch.questions[batch.rows]] = True
        has_ended[batch.questions[parents]] = False
        ended = np.flatnonzero(has_ended[questions.of_sequence])
        slots = sequences.slot_table[ended]
        self._cache.free(np.unique(slots[slots != NONE]))
        for question in np.flatnonzero(has_ended):
            self._cache.release(self._prompt_slots[question, : questions.lengths[question] - 1])
        return ended

    def _count_that_fit(self) -> int:
        """How many running sequences go into a pass: those of the oldest questions, at least one's."""
        nodes = np.flatnonzero(self._first_at_node)
        if len(nodes) <= self._step_tokens:
            return len(self._running)
        owners = self._questions.of_sequence[self._running]
        return int(owners.searchsorted(max(owners[nodes[self._step_tokens]], owners[0] + 1)))

    def _prefill(self, room: int) -> list[_Rows]:
        """The stretches of prompts that go into this pass."""
        questions = self._questions
        # Every running sequence has room to reach its limit, so that none is ever preempted.
        limits = self._sequences.limit[self._running]
        promised = int((limits + 1 - self._sequences.depth[self._running]).sum())
        rows = []
        while room > 0 and (question := self._prefilled) < len(questions.prompts):
            prompt = questions.prompts[question]
            promised += questions.most_slots[question] - len(prompt)
            if self._admitted is None:
                self._admitted = self._admit(question, promised)
            if self._admitted is None:
                break
            start = self._filled[question]
            stop = self._filled[question] = min(len(prompt), start + room)
            self._prompt_slots[question, :stop] = self._admitted[:stop]
            positions = np.arange(start, stop)
            owners = np.full(stop - start, question)
            rows.append((np.array(prompt[start:stop]), positions, self._admitted[start:stop], owners))
            room -= stop - start
            if stop == len(prompt):
                self._prefilled += 1
                self._admitted = None
        return rows

    def _admit(self, question: int, promised: int) -> Ints | None:
        """The slots of its prompt, if there is room."""
        shared = self._questions.prompts[question][:-1]  # the last token must be forwarded, for its logits
        namespace = self._sequences.bounds[self._questions.clip[question]]
        if promised + self._cache.cost(namespace, shared) + 1 > self._cache.available:
            return None
        slots, self._filled[question] = self._cache.acquire(namespace, shared)
        return np.append(slots, self._cache.allocate(1))
