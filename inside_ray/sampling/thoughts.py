"""Lets a reasoning model think. The thought joins the prompt, so only the answer is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from inside_ray.data.prompts import Prompter
from inside_ray.data.reasoning import ThoughtMarks, endless_thought, opened_by_prompt, opened_by_reply
from inside_ray.records import Unscored
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.vocabulary import Vocabulary

MARK_TOKENS = 12  # enough to spell an opening mark, with the space around it
Run = Callable[[Sequence[Request | Unscored]], list[Result | Unscored]]


@dataclass(frozen=True)
class _Thinking:
    """A request in which some sequences open with a thought."""

    request: Request
    marks: ThoughtMarks
    numbers: list[int]  # of those sequences


class Thoughts:
    def __init__(self, run: Run, prompter: Prompter, most_tokens: int, window: int | None) -> None:
        self._run = run
        self._prompter = prompter
        self._most_tokens = most_tokens
        self._window = window
        self._decode = partial(Vocabulary(prompter.tokenizer).decode, special=True)

    def run(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        """A model thinks if its prompt opens a thought, or its first tokens do."""
        opened = list(map(self._opened_by_prompt, requests))
        later = Unscored("it is answered after its thought")
        results = self._run([later if opened[at] else request for at, request in enumerate(requests)])
        thinking = {}
        for at, request in enumerate(requests):
            if item := opened[at] or self._opened_by_reply(request, results[at]):
                thinking[at] = item
        thoughts = self._run(list(map(self._thought_request, thinking.values())))
        follow_ups = list(map(self._answer_requests, thinking.values(), thoughts))
        answers = iter(self._run([request for group in follow_ups for request in group]))
        for at, group in zip(thinking, follow_ups, strict=True):
            results[at] = _joined([next(answers) for _ in group])
        return results

    def _opened_by_prompt(self, request: Request | Unscored) -> _Thinking | None:
        if isinstance(request, Unscored) or not request.chat:
            return None
        (end,) = self._decode([request.prompt[-MARK_TOKENS:]])
        marks = opened_by_prompt(end)
        return _Thinking(request, marks, list(range(len(request.decodings)))) if marks else None

    def _opened_by_reply(self, request: Request | Unscored, result: Result | Unscored) -> _Thinking | None:
        if isinstance(request, Unscored) or isinstance(result, Unscored):
            return None
        free = [at for at, decoding in enumerate(request.decodings) if not decoding.forced]
        starts = self._decode([result.completions[at].token_ids[:MARK_TOKENS] for at in free])
        opened = {at: marks for at, start in zip(free, starts, strict=True) if (marks := opened_by_reply(start))}
        return _Thinking(request, next(iter(opened.values())), list(opened)) if opened else None

    def _room(self, thinking: _Thinking) -> int:
        """For a thought, in tokens."""
        if self._window is None:
            return self._most_tokens
        gap = self._prompter.text(thinking.marks.gap)
        taken = len(thinking.request.prompt) + len(gap) + thinking.request.longest
        return max(1, min(self._most_tokens, self._window - taken))

    def _thought_request(self, thinking: _Thinking) -> Request:
        request = thinking.request
        decodings = tuple(replace(request.decodings[n], alternatives=False, attention=False) for n in thinking.numbers)
        stop = (thinking.marks.closing,)
        return Request(request.prompt, decodings, self._room(thinking), stop, request.bounds, embed=False, special=True)

    def _answer_requests(self, thinking: _Thinking, thoughts: Result | Unscored) -> list[Request | Unscored]:
        """A request for each sequence, since each has its own thought; or why there are none."""
        if isinstance(thoughts, Unscored):
            return [thoughts]
        request = thinking.request
        closing = thinking.marks.closing
        gap = tuple(self._prompter.text(thinking.marks.gap))
        written = [completion.token_ids for completion in thoughts.completions]
        prompts = [request.prompt] * len(request.decodings)
        for n, tokens, text in zip(thinking.numbers, written, self._decode(written), strict=True):
            if closing not in text:
                return [endless_thought(self._room(thinking))]
            prompts[n] += tokens + (gap if text.endswith(closing) else ())
        pairs = zip(prompts, request.decodings, strict=True)
        return [replace(request, prompt=prompt, decodings=(decoding,)) for prompt, decoding in pairs]


def _joined(answers: Sequence[Result | Unscored]) -> Result | Unscored:
    results = [answer for answer in answers if isinstance(answer, Result)]
    if len(results) < len(answers):
        return next(answer for answer in answers if isinstance(answer, Unscored))
    activations = [result.activations for result in results if result.activations is not None]
    completions = tuple(result.completions[0] for result in results)
    return Result(completions, np.concatenate(activations) if activations else None)
