"""The token-tree engine: runs the scheduler's passes through an unmodified transformers model."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch

from inside_ray.errors import is_out_of_memory
from inside_ray.models.loading import input_device
from inside_ray.models.memory import STEP_TOKENS
from inside_ray.progress import portion, report
from inside_ray.sampling.arrays import NONE, padded, to_device
from inside_ray.sampling.attention import NAME, KeyValueCache, TreePass, attending_by
from inside_ray.sampling.details import middle_layers
from inside_ray.sampling.head import Head
from inside_ray.sampling.layout import in_blocks, in_groups, row_bucket
from inside_ray.sampling.prefixes import PrefixCache
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.scheduler import Pass, Questions, Scheduler
from inside_ray.sampling.states import States
from inside_ray.sampling.taps import Clamp, Taps
from inside_ray.sampling.walkers import Rules, Walkers

FRUGAL_STEP_TOKENS = 16  # for each request


class TreeEngine:
    def __init__(self, model: Any, rules: Rules, taps: Taps, slots: int, step_tokens: int | None = None) -> None:
        self._model, self._rules, self._taps, self._device = model, rules, taps, input_device(model)
        self._step_tokens = step_tokens or STEP_TOKENS.get(self._device.type, STEP_TOKENS["cpu"])
        self._budget, self._frugal = slots, False
        # A GPU pays for each call and each new shape, and a CPU for each padded row.
        self.bucketed = self._device.type != "cpu"
        self._head = Head(model.get_output_embeddings())
        self.tokens_forwarded = 0
        self._reset(slots)

    def _reset(self, slots: int) -> None:
        self._prefixes, self._cache = PrefixCache(slots), KeyValueCache(slots)

    def run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Result]]:
        try:
            return enumerate(self._answer(requests) if requests else [])
        except BaseException as error:
            self._frugal |= is_out_of_memory(error)
            self._reset(0)  # a run that is broken off leaves slots that were promised and never filled
            raise

    @torch.inference_mode()
    def _answer(self, requests: Sequence[Request]) -> list[Result]:
        """Once memory has run out, the cache and the passes grow with the requests, so that fewer need less."""
        walkers = Walkers(self._rules, requests)
        questions = Questions(walkers, clips_inside=self._taps.block is not None)
        slots, step = self._budget, self._step_tokens
        if self._frugal:
            slots, step = min(slots, int(questions.most_slots.sum())), min(step, FRUGAL_STEP_TOKENS * len(requests))
        if (slots := max(slots, int(questions.most_slots.max()))) > self._cache.capacity:
            self._reset(slots)
        scheduler = Scheduler(self._prefixes, step, walkers, questions)
        states, clamp = States(walkers, self._cache.spare_slot + 1), Clamp(walkers.bounds)
        done = 0.0
        # On a CPU one pass takes seconds, so its blocks report too.
        with attending_by(self._model, NAME), nullcontext() if self.bucketed else self._taps.reporting():
            while planned := scheduler.next_pass():
                before, done = done, scheduler.share_done
                with portion(before, done):
                    self._forward(planned, walkers, questions, states, clamp)
                states.collect(scheduler.advance(planned))
                report(done)
        return states.results()

    def _forward(self, planned: Pass, walkers: Walkers, questions: Questions, states: States, clamp: Clamp) -> None:
        # A row of logits for each node where a walker chooses; and one more if a walker is clipped on its way there.
        chooses = walkers.length[planned.walkers] == NONE
        choosing, kinds = planned.walkers[chooses], len(walkers.bounds)
        clips = walkers.clip[choosing] * (self._taps.block is None)
        heads, head_of = np.unique(planned.places[chooses] * kinds + clips, return_inverse=True)

        count, device, spare = len(planned.tokens), self._device, self._cache.spare_slot
        if self.bucketed:
            rows, heads = row_bucket(count), padded(heads, row_bucket(len(heads)))
            layout = in_blocks(planned.ancestors, count, rows, spare)
        else:
            rows, layout = count, in_groups(planned.ancestors, planned.questions, spare)
        slots, positions = padded(planned.slots, rows, spare), padded(planned.positions, rows)
        block_clips, corrects = padded(questions.clip[planned.questions], rows), not self.bucketed

        watching = self._taps.watch(
            pick=lambda hidden: hidden.flatten(0, -2),
            clip_block=lambda hidden: clamp(hidden.flatten(0, -2), block_clips).view_as(hidden),
            to_head=lambda hidden: self._head.rows(hidden, *np.divmod(heads, kinds), clamp, corrects=corrects),
        )
        layers = middle_layers(self._model.config.get_text_config().num_hidden_layers)
        tree_pass = TreePass(self._cache, slots, positions, layout, layers if walkers.attends.any() else ())
        with watching, self._head.correcting():
            logits = self._model(
                input_ids=to_device(padded(planned.tokens.astype(np.int64), rows), device)[None],
                position_ids=to_device(positions, device)[None],
                use_cache=False,
                tree_pass=tree_pass,
            ).logits[0]
        self.tokens_forwarded += count
        states.store(slots, self._taps.states())
        if tree_pass.own_weights:
            states.store_attention(slots, tree_pass.own_weights)
        if len(choosing):
            walkers.advance(choosing, head_of, logits, fixed_calls=self.bucketed)
