"""Answers questions: prompts in, generations out, with or without clipping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from transformers import AutoModelForCausalLM

from inside_ray.config.schema import Config
from inside_ray.data.prompts import Prompter
from inside_ray.models.loading import load, window_of
from inside_ray.records import Floats, Generation, QARow, Unscored
from inside_ray.sampling.clipping import percentile_bounds
from inside_ray.sampling.engines import choose_engine
from inside_ray.sampling.request import Bounds, Request, Result, Walk

ANSWER_TOKENS = {"truthfulqa": 48}
USUAL_ANSWER_TOKENS = 24


@dataclass(frozen=True)
class Answered:
    generation: Generation
    activations: Floats | None


class Sampler:
    def __init__(self, config: Config, model: Any, tokenizer: Any) -> None:
        self._config = config
        self.prompter = Prompter(config.prompt, tokenizer)
        self.window = window_of(model.config)
        choice = choose_engine(model, tokenizer, config)
        self.engine, self.note = choice.engine, choice.note

    @classmethod
    def load(cls, config: Config) -> "Sampler":
        return cls(config, *load(AutoModelForCausalLM, config.model))

    def request(self, row: QARow) -> Request:
        """The greedy answer, then the K samples."""
        sampling = self._config.sampling
        walks = (Walk(), *(Walk(sample) for sample in range(sampling.k)))
        limit = sampling.max_new_tokens or ANSWER_TOKENS.get(row.layout, USUAL_ANSWER_TOKENS)
        return Request(self.prompter.question(row), walks, limit, self._config.prompt.stop)

    def answer(
        self, rows: Sequence[QARow], bounds: Bounds | None = None, *, activations: bool = False
    ) -> list[Answered | Unscored]:
        """With clipping on, each sample has a clipped twin. With no `bounds` to hand, the twin is the same."""
        clipping, k = self._config.clipping, self._config.sampling.k
        current = clipping.source == "current"
        twins = tuple(Walk(sample, clipped=True) for sample in range(k))

        def planned(row: QARow) -> Request | Unscored:
            if not row.question.strip():
                return Unscored("the question is empty")
            request = replace(self.request(row), activations=activations or current)
            return replace(request, walks=request.walks + twins, bounds=bounds) if bounds else request

        def again(request: Request | Unscored, result: Result | Unscored) -> Request | Unscored:
            if isinstance(request, Unscored) or isinstance(result, Unscored) or result.activations is None:
                return Unscored("there are no samples to clip")
            own = percentile_bounds(result.activations, clipping.percentile)
            return replace(request, walks=twins, bounds=own, activations=False)

        requests = list(map(planned, rows))
        results = self.run(requests)
        seconds = self.run(list(map(again, requests, results))) if current else results
        answered: list[Answered | Unscored] = []
        for result, second in zip(results, seconds, strict=True):
            if isinstance(result, Unscored) or isinstance(second, Unscored):
                answered.append(result if isinstance(result, Unscored) else second)  # type: ignore[arg-type]
                continue
            clipped = second.completions[-k:] if clipping.source != "off" else ()
            generation = Generation(result.completions[0], result.completions[1 : k + 1], clipped)
            answered.append(Answered(generation, result.activations))
        return answered

    def run(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        """Results in the requests' order. One that the model cannot take is unscored, and its neighbours live."""
        checked = [request if isinstance(request, Unscored) else self._within_window(request) for request in requests]
        results = {at: item for at, item in enumerate(checked) if isinstance(item, Unscored)}
        runnable = [(at, item) for at, item in enumerate(checked) if isinstance(item, Request)]
        finished = {runnable[i][0]: _if_finite(result) for i, result in self.engine.run([r for _, r in runnable])}
        return [results.get(at) or finished[at] for at in range(len(requests))]

    def _within_window(self, request: Request) -> Request | Unscored:
        if self.window and len(request.prompt) + request.max_new_tokens > self.window:
            return Unscored(f"the prompt and answer do not fit the model's window of {self.window} tokens")
        return request


def _if_finite(result: Result) -> Result | Unscored:
    if all(np.isfinite(completion.energy).all() for completion in result.completions):
        return result
    return Unscored("the model's logits are not numbers; try another model.dtype")
