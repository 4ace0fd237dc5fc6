"""Answers questions: prompts in, generations out, with or without clipping."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from transformers import AutoModelForCausalLM

from inside_ray.components import Signal
from inside_ray.data.prompts import Prompter, answer_tokens, first_try_tokens
from inside_ray.models.loading import load, window_of
from inside_ray.models.multimodal import text_model
from inside_ray.models.packing import packed
from inside_ray.progress import portion, report
from inside_ray.records import Generation, QARow, Unscored, unanswerable
from inside_ray.sampling.clipping import percentile_bounds
from inside_ray.sampling.engines import choose_engine
from inside_ray.sampling.request import Answered, Bounds, Request, Result, Walk
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.thoughts import Thoughts

LONG_WALKS_AT_ONCE = 16  # in one request, which must fit the cache whole
FIRST_TRY_SHARE = 0.8  # of a batch's progress, where answers may go on after it


class Sampler:
    def __init__(self, settings: SamplerSettings, model: Any, tokenizer: Any) -> None:
        self._settings = settings
        self.prompter = Prompter(settings.prompt, tokenizer)
        self.window = window_of(model.config)
        choice = choose_engine(text_model(model), tokenizer, settings)
        self.engine, self.note = choice.engine, choice.note
        self._thoughts = Thoughts(self._run, self.prompter, settings.sampling.max_thought_tokens, self.window)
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
        first = Walk(forced=self.prompter.answer(row, row.answer)) if row.answer else Walk()
        wanted = self._settings.wanted
        first = replace(first, alternatives=Signal.ALTERNATIVES in wanted, attention=Signal.ATTENTION in wanted)
        given = [self.prompter.answer(row, text) for text in row.samples or ()]
        walks = (first, *(Walk(at, forced=tokens) for at, tokens in enumerate(given or [None] * sampling.k)))
        prompt, stop = self.prompter.question(row), self._settings.prompt.stop
        return Request(prompt, walks, first_try_tokens(sampling, row), stop, chat=self.prompter.in_chat(row))

    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        """With clipping on, each sample has a clipped twin. With no `bounds` to hand, the twin is the same."""
        clipping = self._settings.clipping
        current = clipping.source == "current"

        def twins(request: Request) -> tuple[Walk, ...]:
            return tuple(replace(walk, clipped=True) for walk in request.walks[1:])

        def planned(row: QARow) -> Request | Unscored:
            if problem := unanswerable(row):
                return problem
            request = replace(self.request(row), activations=activations or current)
            if empty := [walk for walk in request.walks if walk.forced == ()]:
                which = "the answer" if empty[0].sample is None else "a sample"
                return Unscored(f"{which} is empty to the model's tokenizer")
            return replace(request, walks=request.walks + twins(request), bounds=bounds) if bounds else request

        def again(request: Request | Unscored, result: Result | Unscored) -> Request | Unscored:
            if isinstance(request, Unscored) or isinstance(result, Unscored) or result.activations is None:
                return Unscored("there are no samples to clip")
            own = percentile_bounds(result.activations, clipping.percentile)
            return replace(request, walks=twins(request), bounds=own, activations=False)

        requests = list(map(planned, rows))
        limits = [answer_tokens(self._settings.sampling, row) for row in rows]
        results = self._run_on(requests, limits)
        seconds = self._run_on(list(map(again, requests, results)), limits) if current else results
        answered: list[Answered | Unscored] = []
        for row, result, second in zip(rows, results, seconds, strict=True):
            if isinstance(result, Unscored) or isinstance(second, Unscored):
                answered.append(result if isinstance(result, Unscored) else second)  # type: ignore[arg-type]
                continue
            k = len(row.samples or ()) or self._settings.sampling.k
            clipped = second.completions[-k:] if clipping.source != "off" else ()
            generation = Generation(result.completions[0], result.completions[1 : k + 1], clipped)
            answered.append(Answered(generation, result.activations))
        return self._self_checked(rows, answered) if self_check else answered

    def _run_on(self, requests: Sequence[Request | Unscored], limits: Sequence[int]) -> list[Result | Unscored]:
        """A walk that is cut off short of its limit is written again. It draws the same tokens, and goes on."""
        pairs = zip(requests, limits, strict=True)
        may_go_on = any(isinstance(own, Request) and own.max_new_tokens < limit for own, limit in pairs)
        if not may_go_on:
            return self.run(requests)
        with portion(0, FIRST_TRY_SHARE):
            results = self.run(requests)
        longer: list[Request] = []
        places: list[tuple[int, list[int]]] = []  # of each one's request, and of its walks there
        for at, (request, result, limit) in enumerate(zip(requests, results, limits, strict=True)):
            if isinstance(request, Unscored) or isinstance(result, Unscored):
                continue
            room = min(limit, self.window - len(request.prompt)) if self.window else limit
            if room <= request.max_new_tokens:
                continue
            cut = [walk for walk, completion in enumerate(result.completions) if completion.cut_off]
            for start in range(0, len(cut), LONG_WALKS_AT_ONCE):
                own = cut[start : start + LONG_WALKS_AT_ONCE]
                walks = tuple(request.walks[walk] for walk in own)
                longer.append(replace(request, walks=walks, max_new_tokens=room, activations=False))
                places.append((at, own))
        with portion(FIRST_TRY_SHARE, 1):
            again = self.run(longer)
            report(1)
        for (at, own), written in zip(places, again, strict=True):
            if isinstance(result := results[at], Result) and isinstance(written, Result):
                whole = dict(zip(own, written.completions, strict=True))
                completions = (whole.get(walk, short) for walk, short in enumerate(result.completions))
                results[at] = replace(result, completions=tuple(completions))
        return results

    def _self_checked(self, rows: Sequence[QARow], answered: list[Answered | Unscored]) -> list[Answered | Unscored]:
        def asked(row: QARow, one: Answered | Unscored) -> Request | Unscored:
            if isinstance(one, Unscored):
                return one
            prompt = self.prompter.self_check(row, one.generation.answer.text, [s.text for s in one.generation.samples])
            return Request(
                prompt, tuple(Walk(forced=self.prompter.answer(row, w)) for w in ("True", "False")), 1, embed=False
            )

        before, checked = self.engine.tokens_forwarded, list(answered)
        for at, (one, verdict) in enumerate(zip(answered, self.run(list(map(asked, rows, answered))), strict=True)):
            if isinstance(one, Answered) and isinstance(verdict, Result):
                true, false = (completion.surprise for completion in verdict.completions)
                checked[at] = replace(one, generation=replace(one.generation, p_true=float(expit(false - true))))
        self._self_check_tokens += self.engine.tokens_forwarded - before
        return checked

    def run(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        """Results in the requests' order. One that the model cannot take is unscored, and its neighbours live."""
        return self._thoughts.run(requests)

    def _run(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        checked = [request if isinstance(request, Unscored) else self._within_window(request) for request in requests]
        results = {at: item for at, item in enumerate(checked) if isinstance(item, Unscored)}
        runnable = [(at, item) for at, item in enumerate(checked) if isinstance(item, Request)]
        finished = {runnable[i][0]: _if_finite(result) for i, result in self.engine.run([r for _, r in runnable])}
        return [results.get(at) or finished[at] for at in range(len(requests))]

    def _within_window(self, request: Request) -> Request | Unscored:
        if self.window and len(request.prompt) + request.longest > self.window:
            return Unscored(f"the prompt and answer do not fit the model's window of {self.window} tokens")
        return request


def _if_finite(result: Result) -> Result | Unscored:
    if np.isfinite(np.concatenate([completion.energy for completion in result.completions])).all():
        return result
    return Unscored("the model's logits are not numbers; try another model.dtype")
