"""The reference engine, and the fallback: transformers' `generate`, one question at a time."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from inside_ray.models.loading import input_device
from inside_ray.progress import reported
from inside_ray.sampling.arrays import NONE, to_device
from inside_ray.sampling.attention import attending_by
from inside_ray.sampling.details import middle_layers
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.states import States
from inside_ray.sampling.taps import Clamp, Taps
from inside_ray.sampling.walkers import Rules, Walkers


class PlainEngine:
    def __init__(self, model: Any, rules: Rules, taps: Taps) -> None:
        self._model, self._rules, self._taps = model, rules, taps
        self.tokens_forwarded = 0

    def run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Result]]:
        return enumerate(map(self._answer, reported(requests)))

    @torch.inference_mode()
    def _answer(self, request: Request) -> Result:
        """`generate` keeps whatever cache the architecture has; the tokens and the end are our choice."""
        walkers, at_head, device = Walkers(self._rules, [request]), self._taps.block is None, input_device(self._model)
        everyone, width = np.arange(len(request.walks)), request.longest + 1
        states, clamp = States(walkers, len(everyone) * width), Clamp(walkers.bounds)
        attends = bool(walkers.attends.any())

        def step(_: Any, args: Any, kwargs: dict[str, Any], output: Any) -> None:
            self.tokens_forwarded += kwargs["input_ids"].numel()
            going = np.flatnonzero(~walkers.done(everyone))
            slots = going * width + walkers.depth[going]
            walkers.visit(going, slots)
            states.store(slots, [rows[going] for rows in self._taps.states()])
            if weights := [one for one in getattr(output, "attentions", None) or () if one is not None]:
                states.store_attention(slots, [weights[at][going, :, -1, -1] for at in middle_layers(len(weights))])
            if len(choosing := np.flatnonzero(walkers.length == NONE)):
                walkers.advance(choosing, choosing, output.logits[:, -1])

        def follow(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            chosen = to_device(walkers.tokens[everyone, walkers.steps - 1], scores.device).long()
            return torch.full_like(scores, -torch.inf).scatter(1, chosen[:, None], 0.0)

        def all_done(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.full((len(ids),), bool(walkers.done(everyone).all()), device=ids.device)

        prompts = torch.tensor([request.prompt] * len(everyone), device=device)
        watching = self._taps.watch(
            pick=lambda hidden: hidden[:, -1],
            clip_block=lambda hidden: clamp(hidden, walkers.clip),
            to_head=lambda hidden: clamp(hidden, walkers.clip) if at_head else hidden,
        )
        own_settings, self._model.generation_config = self._model.generation_config, GenerationConfig()
        try:  # the model's own settings would fill in end tokens, beams and penalties
            eager = attending_by(self._model, "eager") if attends else nullcontext()  # no other kind gives its weights
            with eager, watching, self._model.register_forward_hook(step, with_kwargs=True):
                self._model.generate(
                    prompts,
                    attention_mask=torch.ones_like(prompts),
                    max_new_tokens=width,
                    logits_processor=[follow],
                    stopping_criteria=[all_done],
                    **({"output_attentions": True, "return_dict_in_generate": True} if attends else {}),
                )
        finally:
            self._model.generation_config = own_settings
        states.collect(everyone)
        return states.results()[0]
