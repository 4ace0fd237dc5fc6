"""The token-tree engine: runs the scheduler's passes through an unmodified transformers model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from inside_ray.errors import is_out_of_memory
from inside_ray.models.loading import input_device
from inside_ray.models.memory import STEP_TOKENS
from inside_ray.sampling import attention
from inside_ray.sampling.attention import KeyValueCache, TreePass
from inside_ray.sampling.prefixes import PrefixCache
from inside_ray.sampling.request import Bounds, Request, Result
from inside_ray.sampling.scheduler import Question, Scheduler, Segment
from inside_ray.sampling.taps import Taps, clamp
from inside_ray.sampling.walkers import Rules, Walker

FRUGAL_STEP_TOKENS = 16  # for each request


class TreeEngine:
    def __init__(self, model: Any, rules: Rules, taps: Taps, slots: int, step_tokens: int | None = None) -> None:
        self._model, self._rules, self._taps, self._device = model, rules, taps, input_device(model)
        self._step_tokens = step_tokens or STEP_TOKENS.get(self._device.type, STEP_TOKENS["cpu"])
        self._budget, self._frugal = slots, False
        self.tokens_forwarded = 0
        self._reset(slots)

    def _reset(self, slots: int) -> None:
        self._prefixes, self._cache = PrefixCache(slots), KeyValueCache(slots)

    def run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Result]]:
        """Once memory has run out, the cache and the passes grow with the requests, so that fewer need less."""
        walkers = [self._rules.start(request) for request in requests]
        questions = [q for at, own in enumerate(walkers) for q in self._questions(at, requests[at], own)]
        sizes = [len(q.request.prompt) + q.most_nodes for q in questions]
        slots, step = self._budget, self._step_tokens
        if self._frugal:
            slots, step = min(slots, sum(sizes)), min(step, FRUGAL_STEP_TOKENS * len(requests))
        if (slots := max([slots, *sizes])) > self._cache.capacity:
            self._reset(slots)
        scheduler = Scheduler(self._prefixes, step, questions)
        try:
            while segments := scheduler.next_pass():
                self._forward(segments)
                for index in dict.fromkeys(question.index for question in scheduler.advance(segments)):
                    if all(walker.done for walker in walkers[index]):
                        yield index, self._rules.result(requests[index], walkers[index])
                        for walker in walkers[index]:
                            walker.states.clear()
        except BaseException as error:
            self._frugal |= is_out_of_memory(error)
            self._reset(0)  # a run that is broken off leaves slots that were promised and never filled
            raise

    def _questions(self, index: int, request: Request, walkers: list[Walker]) -> Iterator[Question]:
        """Clipping inside the model changes the keys and values above it, so those walkers get their own tree."""
        apart = self._taps.block is not None and request.bounds is not None
        for clipped in (False, True):
            if own := [walker for walker in walkers if (apart and walker.walk.clipped) == clipped]:
                yield Question(index, request, own, request.bounds if clipped else None)

    @torch.inference_mode()
    def _forward(self, segments: Sequence[Segment]) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        block_bounds: list[Bounds | None] = []
        standing: list[int] = []  # where the nodes are in the row
        heads: dict[tuple[int, Bounds | None], int] = {}  # rows of logits, by place and clipping
        choosing: list[tuple[Walker, int]] = []
        for segment in segments:
            request = segment.question.request
            tokens += request.prompt[segment.prefill.start : segment.prefill.stop]
            positions += segment.prefill
            for node in segment.nodes:
                for walker in (walker for walker in node.walkers if walker.length is None):
                    bounds = request.bounds if walker.walk.clipped and self._taps.block is None else None
                    choosing.append((walker, heads.setdefault((len(tokens), bounds), len(heads))))
                standing.append(len(tokens))
                tokens.append(node.token)
                positions.append(len(request.prompt) + len(node.path) - 2)
            block_bounds += [segment.question.block_bounds] * (len(tokens) - len(block_bounds))

        device = self._device
        places = [place for place, _ in heads]
        watching = self._taps.watch(
            pick=lambda states: states.flatten(0, -2)[standing],
            clip_block=lambda states: clamp(states.flatten(0, -2), block_bounds).view_as(states),
            to_head=lambda states: clamp(states[0, places], [bounds for _, bounds in heads])[None],
        )
        with watching, self._tree_attention():
            logits = self._model(
                input_ids=torch.tensor([tokens], device=device),
                position_ids=torch.tensor([positions], device=device),
                use_cache=False,
                tree_pass=TreePass(self._cache, segments, device),
            ).logits[0]
        self.tokens_forwarded += len(tokens)
        nodes = (node for segment in segments for node in segment.nodes)
        for node, state in zip(nodes, self._taps.states(), strict=True):
            for walker in node.walkers:
                walker.states.append(state)
        if choosing:
            self._rules.advance([walker for walker, _ in choosing], [row for _, row in choosing], logits)

    @contextmanager
    def _tree_attention(self) -> Iterator[None]:
        config = self._model.config.get_text_config()
        before, config._attn_implementation = config._attn_implementation, attention.NAME
        try:
            yield
        finally:
            config._attn_implementation = before
