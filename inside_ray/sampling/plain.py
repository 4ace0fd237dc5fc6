"""The reference engine, and the fallback: transformers' `generate`, one question at a time."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from inside_ray.models.loading import input_device
from inside_ray.progress import reported
from inside_ray.sampling.arrays import NONE, to_device
from inside_ray.sampling.attention import attending_by
from inside_ray.sampling.details import middle_layers
from inside_ray.sampling.hooks import Clamp, Hooks
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.sequences import DecodingRules, Sequences
from inside_ray.sampling.states import States


class PlainEngine:
    def __init__(self, model: Any, rules: DecodingRules, hooks: Hooks) -> None:
        self._model = model
        self._rules = rules
        self._hooks = hooks
        self.tokens_forwarded = 0

    def run(self, requests: Sequence[Request]) -> list[Result]:
        return [self._answer(request) for request in reported(requests)]

    @torch.inference_mode()
    def _answer(self, request: Request) -> Result:
        """`generate` keeps the architecture's own cache. The tokens and the end are our choice."""
        sequences = Sequences(self._rules, [request])
        batch = np.arange(len(request.decodings))
        width = request.longest + 1  # slots for each sequence
        states = States(sequences, len(batch) * width)
        device = input_device(self._model)
        clamp = Clamp(sequences.bounds, device)
        clips = to_device(sequences.clip, device)

        def step(_: Any, args: Any, kwargs: dict[str, Any], output: Any) -> None:
            self.tokens_forwarded += kwargs["input_ids"].numel()
            running = np.flatnonzero(~sequences.done(batch))
            slots = running * width + sequences.depth[running]
            sequences.append_slots(running, slots)
            states.store(slots, [rows[running] for rows in self._hooks.states()])
            attentions = getattr(output, "attentions", None) or ()
            if weights := [layer for layer in attentions if layer is not None]:
                layers = middle_layers(len(weights))
                states.store_attention(slots, [weights[at][running, :, -1, -1] for at in layers])
            if len(choosing := np.flatnonzero(sequences.length == NONE)):
                sequences.append_tokens(choosing, choosing, output.logits[:, -1])

        def follow(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            chosen = to_device(sequences.tokens[batch, sequences.steps - 1], scores.device).long()
            return torch.full_like(scores, -torch.inf).scatter(1, chosen[:, None], 0.0)

        def all_done(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.full((len(ids),), bool(sequences.done(batch).all()), device=ids.device)

        def clip(hidden: torch.Tensor) -> torch.Tensor:
            return clamp(hidden, clips)

        prompts = torch.tensor([request.prompt] * len(batch), device=device)
        to_head = clip if self._hooks.block is None else lambda hidden: hidden
        options = {}
        with ExitStack() as stack:
            # The model's own settings would fill in end tokens, beams and penalties.
            stack.callback(setattr, self._model, "generation_config", self._model.generation_config)
            self._model.generation_config = GenerationConfig()
            if sequences.attends.any():  # only eager attention gives its weights
                stack.enter_context(attending_by(self._model, "eager"))
                options = {"output_attentions": True, "return_dict_in_generate": True}
            stack.enter_context(self._hooks.watch(lambda hidden: hidden[:, -1], clip, to_head))
            stack.enter_context(self._model.register_forward_hook(step, with_kwargs=True))
            self._model.generate(
                prompts,
                attention_mask=torch.ones_like(prompts),
                max_new_tokens=width,
                logits_processor=[follow],
                stopping_criteria=[all_done],
                **options,
            )
        states.collect(batch)
        return states.results()[0]
