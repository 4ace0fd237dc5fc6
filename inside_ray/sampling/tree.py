"""The token-tree engine: runs the scheduler's passes through an unmodified transformers model."""

from collections.abc import Sequence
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
from inside_ray.sampling.hooks import Clamp, Hooks
from inside_ray.sampling.layout import in_blocks, in_groups, row_bucket
from inside_ray.sampling.prefixes import PrefixCache
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.scheduler import Pass, Questions, Scheduler
from inside_ray.sampling.sequences import DecodingRules, Sequences
from inside_ray.sampling.states import States

FRUGAL_STEP_TOKENS = 16  # for each request, once memory has run out


class TreeEngine:
    def __init__(
        self, model: Any, rules: DecodingRules, hooks: Hooks, slots: int, step_tokens: int | None = None
    ) -> None:
        self._model = model
        self._rules = rules
        self._hooks = hooks
        self._head = Head(model.get_output_embeddings())
        self._device = input_device(model)
        self._step_tokens = step_tokens or STEP_TOKENS.get(self._device.type, STEP_TOKENS["cpu"])
        self._slots = slots
        self._frugal = False
        # A GPU pays for each call and each new shape, and a CPU for each padded row.
        self.bucketed = self._device.type != "cpu"
        self.tokens_forwarded = 0
        self._new_cache(slots)

    def _new_cache(self, slots: int) -> None:
        self._prefixes = PrefixCache(slots)
        self._cache = KeyValueCache(slots)

    def run(self, requests: Sequence[Request]) -> list[Result]:
        try:
            return self._answer(requests) if requests else []
        except BaseException as error:
            self._frugal |= is_out_of_memory(error)
            self._new_cache(0)  # the old one has slots that were promised and never filled
            raise

    @torch.inference_mode()
    def _answer(self, requests: Sequence[Request]) -> list[Result]:
        sequences = Sequences(self._rules, requests)
        questions = Questions(sequences, clips_inside=self._hooks.block is not None)
        slots = self._slots
        step_tokens = self._step_tokens
        if self._frugal:  # so that fewer requests need less memory
            slots = min(slots, int(questions.most_slots.sum()))
            step_tokens = min(step_tokens, FRUGAL_STEP_TOKENS * len(requests))
        slots = max(slots, int(questions.most_slots.max()))
        if slots > self._cache.capacity:
            self._new_cache(slots)

        scheduler = Scheduler(self._prefixes, step_tokens, sequences, questions)
        states = States(sequences, self._cache.spare_slot + 1)
        clamp = Clamp(sequences.bounds, self._device)
        # On a CPU one pass takes seconds, so its blocks report too.
        reporting = nullcontext() if self.bucketed else self._hooks.reporting()
        done = 0.0
        with attending_by(self._model, NAME), reporting:
            while batch := scheduler.schedule():
                before, done = done, scheduler.share_done
                with portion(before, done):
                    self._forward(batch, sequences, states, clamp)
                states.collect(scheduler.advance(batch))
                report(done)
        return states.results()

    def _forward(self, batch: Pass, sequences: Sequences, states: States, clamp: Clamp) -> None:
        # The LM head gets a row for each distinct pair of a node and clipping bounds.
        unfinished = sequences.length[batch.sequences] == NONE
        choosing = batch.sequences[unfinished]
        clips = sequences.clip[choosing] * (self._hooks.block is None)
        pairs = batch.rows[unfinished] * len(sequences.bounds) + clips
        pairs, logit_rows = np.unique(pairs, return_inverse=True)

        spare = self._cache.spare_slot
        rows = len(batch.tokens)
        if self.bucketed:
            rows = row_bucket(rows)
            pairs = padded(pairs, row_bucket(len(pairs)))
            layout = in_blocks(batch.ancestors, len(batch.tokens), rows, spare)
        else:
            layout = in_groups(batch.ancestors, batch.questions, spare)
        slots = padded(batch.slots, rows, spare)

        # The model gets tensors alone, so that on a GPU its call can be captured as one graph.
        by_row = [slots, *(padded(array, rows) for array in (batch.tokens, batch.positions, batch.clips))]
        own_slots, tokens, positions, block_clips = to_device(np.stack(by_row, dtype=np.int64), self._device)
        head_rows, head_clips = to_device(np.stack(np.divmod(pairs, len(sequences.bounds))), self._device)
        watching = self._hooks.watch(
            pick=lambda hidden: hidden.flatten(0, -2),
            clip_block=lambda hidden: clamp(hidden.flatten(0, -2), block_clips).view_as(hidden),
            to_head=lambda hidden: self._head.rows(hidden, head_rows, head_clips, clamp, corrects=not self.bucketed),
        )
        layers = middle_layers(self._model.config.get_text_config().num_hidden_layers)
        watched = layers if sequences.attends.any() else ()
        tree_pass = TreePass(self._cache, own_slots, positions, layout, watched)
        sparing = nullcontext() if self.bucketed else self._hooks.finishing_only(batch.rows)
        with watching, sparing, self._head.correcting():
            output = self._model(
                input_ids=tokens[None], position_ids=positions[None], use_cache=False, tree_pass=tree_pass
            )
        self.tokens_forwarded += len(batch.tokens)
        states.store(slots, self._hooks.states())
        if tree_pass.self_weights:
            states.store_attention(slots, tree_pass.self_weights)
        if len(choosing):
            sequences.append_tokens(choosing, logit_rows, output.logits[0], fixed_calls=self.bucketed)
