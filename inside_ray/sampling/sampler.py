"""Answers questions: prompts in, generations out, with or without clipping."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from transformers import AutoModelForCausalLM

from inside_ray.components import Signal
from inside_ray.data.prompts import Prompter, answer_stops, answer_tokens, first_try_tokens
from inside_ray.models.loading import load, window_of
from inside_ray.models.multimodal import text_model
from inside_ray.models.packing import packed
from inside_ray.progress import portion, report
from inside_ray.records import Generation, QARow, Unscored, unanswerable
from inside_ray.sampling.clipping import percentile_bounds
from inside_ray.sampling.engines import choose_engine
from inside_ray.sampling.request import Answered, Bounds, Decoding, Request, Result
from inside_ray.sampling.rounds import Written, in_rounds, stops_early
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.thoughts import Thoughts

LONG_SEQUENCES_AT_ONCE = 16  # in one request, which must fit the cache whole
FIRST_TRY_SHARE = 0.8  # of a batch's progress, where answers may go on after it


class Sampler:
    def __init__(self, settings: SamplerSettings, model: Any, tokenizer: Any) -> None:
        self._settings = settings
        self.prompter = Prompter(settings.prompt, tokenizer)
        self.window = window_of(model.config)
        self.engine, self.note = choose_engine(text_model(model), tokenizer, settings)
        thought_tokens = settings.sampling.max_thought_tokens
        self._thoughts = Thoughts(self._run_engine, self.prompter, thought_tokens, self.window)
        self._self_check_tokens = 0

    @property
    def tokens(self) -> dict[str, int]:
        """Forwarded so far: in all, and for P(True) alone."""
        return {"tokens_forwarded": self.engine.tokens_forwarded, "self_check_tokens": self._self_check_tokens}

    @classmethod
    def load(cls, settings: SamplerSettings) -> "Sampler":
        model, tokenizer = load(AutoModelForCausalLM, settings.model)
        return cls(settings, packed(text_model(model)), tokenizer)

    def request(self, row: QARow) -> Request:
        """The greedy or the given answer, then the given or K drawn samples."""
        sampling = self._settings.sampling
        answer = Decoding(
            forced=self.prompter.answer(row, row.answer) if row.answer else None,
            alternatives=Signal.ALTERNATIVES in self._settings.wanted,
            attention=Signal.ATTENTION in self._settings.wanted,
        )
        given = [self.prompter.answer(row, text) for text in row.samples or ()]
        samples = [Decoding(at, forced=tokens) for at, tokens in enumerate(given or [None] * sampling.k)]
        return Request(
            self.prompter.question(row),
            (answer, *samples),
            first_try_tokens(sampling, row),
            answer_stops(self._settings.prompt, row),
            chat=self.prompter.in_chat(row),
        )

    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        """With clipping on, each sample has a clipped twin. With no `bounds`, the twin is the same."""
        if stops_early(rows, self._settings):
            return in_rounds(rows, self._settings, self._write)
        clipping = self._settings.clipping
        by_own_bounds = clipping.source == "current"
        requests = [self._first_request(row, bounds, activations or by_own_bounds) for row in rows]
        limits = [answer_tokens(self._settings.sampling, row) for row in rows]
        results = clipped_results = self._run_to_limits(requests, limits)
        if by_own_bounds:
            clipped_requests = list(map(self._clipped_by_own_bounds, requests, results))
            clipped_results = self._run_to_limits(clipped_requests, limits)

        answered: list[Answered | Unscored] = []
        for row, result, twins in zip(rows, results, clipped_results, strict=True):
            if isinstance(result, Unscored):
                answered.append(result)
            elif isinstance(twins, Unscored):
                answered.append(twins)
            else:
                k = len(row.samples or ()) or self._settings.sampling.k
                clipped = twins.completions[-k:] if clipping.source != "off" else ()
                generation = Generation(result.completions[0], result.completions[1 : k + 1], clipped)
                answered.append(Answered(generation, result.activations))
        return self._self_checked(rows, answered) if self_check else answered

    def _write(self, rows: Sequence[QARow], part: slice) -> list[Written]:
        whole = (self._first_request(row, None, False) for row in rows)
        requests = [
            request if isinstance(request, Unscored) else replace(request, decodings=request.decodings[part])
            for request in whole
        ]
        results = self._run_to_limits(requests, [answer_tokens(self._settings.sampling, row) for row in rows])
        return [result if isinstance(result, Unscored) else result.completions for result in results]

    def _first_request(self, row: QARow, bounds: Bounds | None, activations: bool) -> Request | Unscored:
        if problem := unanswerable(row):
            return problem
        request = self.request(row)
        for decoding in request.decodings:
            if decoding.forced == ():
                which = "the answer" if decoding.sample is None else "a sample"
                return Unscored(f"{which} is empty to the model's tokenizer")
        decodings = request.decodings + (_clipped_twins(request) if bounds else ())
        return replace(request, decodings=decodings, bounds=bounds, activations=activations)

    def _clipped_by_own_bounds(self, request: Request | Unscored, result: Result | Unscored) -> Request | Unscored:
        if isinstance(request, Unscored) or isinstance(result, Unscored) or result.activations is None:
            return Unscored("there are no samples to clip")
        bounds = percentile_bounds(result.activations, self._settings.clipping.percentile)
        return replace(request, decodings=_clipped_twins(request), bounds=bounds, activations=False)

    def _run_to_limits(self, requests: Sequence[Request | Unscored], limits: list[int]) -> list[Result | Unscored]:
        """A sequence that is cut off short of its limit is written again: the same tokens, and more."""
        may_go_on = {
            at: request
            for at, request in enumerate(requests)
            if isinstance(request, Request) and request.max_new_tokens < limits[at]
        }
        if not may_go_on:
            return self.run(requests)
        with portion(0, FIRST_TRY_SHARE):
            results = self.run(requests)

        longer: list[Request] = []
        origins: list[tuple[int, list[int]]] = []  # of each: its first request, and its sequences there
        for at, request in may_go_on.items():
            result = results[at]
            room = min(limits[at], self.window - len(request.prompt)) if self.window else limits[at]
            if isinstance(result, Unscored) or room <= request.max_new_tokens:
                continue
            cut = [n for n, completion in enumerate(result.completions) if completion.cut_off]
            for start in range(0, len(cut), LONG_SEQUENCES_AT_ONCE):
                numbers = cut[start : start + LONG_SEQUENCES_AT_ONCE]
                decodings = tuple(request.decodings[n] for n in numbers)
                longer.append(replace(request, decodings=decodings, max_new_tokens=room, activations=False))
                origins.append((at, numbers))
        with portion(FIRST_TRY_SHARE, 1):
            longer_results = self.run(longer)
            report(1)

        for (at, numbers), rewritten in zip(origins, longer_results, strict=True):
            if isinstance(result := results[at], Result) and isinstance(rewritten, Result):
                whole = dict(zip(numbers, rewritten.completions, strict=True))
                completions = tuple(whole.get(n, short) for n, short in enumerate(result.completions))
                results[at] = replace(result, completions=completions)
        return results

    def _self_checked(self, rows: Sequence[QARow], answered: list[Answered | Unscored]) -> list[Answered | Unscored]:
        """Adds P(True): the model's own chance that its answer is true."""
        before = self.engine.tokens_forwarded
        verdicts = self.run(list(map(self._self_check_request, rows, answered)))
        self._self_check_tokens += self.engine.tokens_forwarded - before
        checked = []
        for item, verdict in zip(answered, verdicts, strict=True):
            if isinstance(item, Answered) and isinstance(verdict, Result):
                true, false = verdict.completions
                p_true = float(expit(false.surprise - true.surprise))
                item = replace(item, generation=replace(item.generation, p_true=p_true))
            checked.append(item)
        return checked

    def _self_check_request(self, row: QARow, answered: Answered | Unscored) -> Request | Unscored:
        if isinstance(answered, Unscored):
            return answered
        samples = [sample.text for sample in answered.generation.samples]
        prompt = self.prompter.self_check(row, answered.generation.answer.text, samples)
        verdicts = (Decoding(forced=self.prompter.answer(row, word)) for word in ("True", "False"))
        return Request(prompt, tuple(verdicts), max_new_tokens=1, embed=False)

    def run(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        """A request that the model cannot take is unscored, and its neighbours live."""
        return self._thoughts.run(requests)

    def _run_engine(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        checked = list(map(self._within_window, requests))
        results = iter(self.engine.run([item for item in checked if isinstance(item, Request)]))
        return [item if isinstance(item, Unscored) else _if_finite(next(results)) for item in checked]

    def _within_window(self, request: Request | Unscored) -> Request | Unscored:
        if isinstance(request, Request) and self.window and len(request.prompt) + request.longest > self.window:
            return Unscored(f"the prompt and answer do not fit the model's window of {self.window} tokens")
        return request


def _clipped_twins(request: Request) -> tuple[Decoding, ...]:
    return tuple(replace(sample, clipped=True) for sample in request.decodings[1:])


def _if_finite(result: Result) -> Result | Unscored:
    if np.isfinite(np.concatenate([completion.energy for completion in result.completions])).all():
        return result
    return Unscored("the model's logits are not numbers; try another model.dtype")
