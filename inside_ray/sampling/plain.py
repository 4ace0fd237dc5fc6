"""The reference engine, and the fallback: transformers' `generate`, one question at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from inside_ray.models.loading import input_device
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.taps import Taps, clamp
from inside_ray.sampling.walkers import Rules


class PlainEngine:
    def __init__(self, model: Any, rules: Rules, taps: Taps) -> None:
        self._model, self._rules, self._taps = model, rules, taps
        self.tokens_forwarded = 0

    def run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Result]]:
        return enumerate(map(self._answer, requests))

    @torch.inference_mode()
    def _answer(self, request: Request) -> Result:
        """`generate` keeps whatever cache the architecture has; the tokens and the end are our choice."""
        walkers = self._rules.start(request)
        bounds = [request.bounds if walker.walk.clipped else None for walker in walkers]
        at_head = self._taps.block is None
        device = input_device(self._model)

        def step(_: Any, args: Any, kwargs: dict[str, Any], output: Any) -> None:
            self.tokens_forwarded += kwargs["input_ids"].numel()
            for walker, state in zip(walkers, self._taps.states(), strict=True):
                if not walker.done:
                    walker.states.append(state)
            if rows := [row for row, walker in enumerate(walkers) if walker.length is None]:
                self._rules.advance([walkers[row] for row in rows], rows, output.logits[:, -1])

        def follow(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            chosen = torch.tensor([walker.tokens[-1:] for walker in walkers], device=scores.device)
            return torch.full_like(scores, -torch.inf).scatter(1, chosen, 0.0)

        def all_done(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.full((len(ids),), all(walker.done for walker in walkers), device=ids.device)

        prompts = torch.tensor([request.prompt] * len(walkers), device=device)
        watching = self._taps.watch(
            pick=lambda states: states[:, -1],
            clip_block=lambda states: clamp(states, bounds),
            to_head=lambda states: clamp(states, bounds) if at_head else states,
        )
        own_settings, self._model.generation_config = self._model.generation_config, GenerationConfig()
        try:  # the model's own settings would fill in end tokens, beams and penalties
            with watching, self._model.register_forward_hook(step, with_kwargs=True):
                self._model.generate(
                    prompts,
                    attention_mask=torch.ones_like(prompts),
                    max_new_tokens=request.longest + 1,
                    logits_processor=[follow],
                    stopping_criteria=[all_done],
                )
        finally:
            self._model.generation_config = own_settings
        return self._rules.result(request, walkers)
