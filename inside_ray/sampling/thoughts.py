"""Lets a reasoning model think. The thought then joins the prompt, so all that is scored is the answer after it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inside_ray.data.prompts import Prompter
from inside_ray.data.reasoning import ThoughtMarks, endless_thought, opened_by_prompt, opened_by_reply
from inside_ray.records import Unscored
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.vocabulary import Vocabulary

MARK_TOKENS = 12  # enough to spell an opening mark, with the space around it
Run = Callable[[Sequence[Request | Unscored]], list[Result | Unscored]]


@dataclass(frozen=True)
class _Thinkers:
    """The walks of a request that open with a thought."""

    marks: ThoughtMarks
    walks: list[int]


class Thoughts:
    def __init__(self, run: Run, prompter: Prompter, most_tokens: int, window: int | None) -> None:
        self._run, self._prompter, self._most_tokens, self._window = run, prompter, most_tokens, window
        self._vocabulary = Vocabulary(prompter.tokenizer)

    def run(self, requests: Sequence[Request | Unscored]) -> list[Result | Unscored]:
        """Whether a model thinks is its own choice, unless its prompt has opened the thought: its first tokens tell."""
        opened = list(map(self._by_prompt, requests))
        later = Unscored("it is answered after its thought")
        results = self._run([later if own else request for request, own in zip(requests, opened, strict=True)])
        thinking = {
            at: (request, thinkers)
            for at, (request, result) in enumerate(zip(requests, results, strict=True))
            if isinstance(request, Request) and (thinkers := opened[at] or self._by_reply(request, result))
        }
        thoughts = self._run([self._to_think(*own) for own in thinking.values()])
        asked = [self._to_answer(*own, thought) for own, thought in zip(thinking.values(), thoughts, strict=True)]
        answers = iter(self._run([request for own in asked for request in own]))
        for at, own in zip(thinking, asked, strict=True):
            results[at] = _joined([next(answers) for _ in own])
        return results

    def _by_prompt(self, request: Request | Unscored) -> _Thinkers | None:
        if isinstance(request, Unscored) or not request.chat:
            return None
        (end,) = self._vocabulary.decode([request.prompt[-MARK_TOKENS:]], special=True)
        marks = opened_by_prompt(end)
        return _Thinkers(marks, list(range(len(request.walks)))) if marks else None

    def _by_reply(self, request: Request, result: Result | Unscored) -> _Thinkers | None:
        if isinstance(result, Unscored):
            return None
        free = [at for at, walk in enumerate(request.walks) if not walk.forced]
        starts = self._vocabulary.decode([result.completions[at].token_ids[:MARK_TOKENS] for at in free], special=True)
        found = {at: marks for at, start in zip(free, starts, strict=True) if (marks := opened_by_reply(start))}
        return _Thinkers(next(iter(found.values())), list(found)) if found else None

    def _room(self, request: Request, marks: ThoughtMarks) -> int:
        """For a thought, in tokens."""
        if self._window is None:
            return self._most_tokens
        taken = len(request.prompt) + len(self._prompter.text(marks.gap)) + request.longest
        return max(1, min(self._most_tokens, self._window - taken))

    def _to_think(self, request: Request, thinkers: _Thinkers) -> Request:
        walks = tuple(replace(request.walks[at], alternatives=False, attention=False) for at in thinkers.walks)
        marks = thinkers.marks
        room = self._room(request, marks)
        return Request(request.prompt, walks, room, (marks.closing,), request.bounds, embed=False, special=True)

    def _to_answer(self, request: Request, thinkers: _Thinkers, thought: Result | Unscored) -> list[Request | Unscored]:
        """A request for each walk, since each has its own thought; or why there are none."""
        if isinstance(thought, Unscored):
            return [thought]
        marks, written = thinkers.marks, [completion.token_ids for completion in thought.completions]
        gap, prompts = tuple(self._prompter.text(marks.gap)), [request.prompt] * len(request.walks)
        for at, tokens, text in zip(
            thinkers.walks, written, self._vocabulary.decode(written, special=True), strict=True
        ):
            if marks.closing not in text:
                return [endless_thought(self._room(request, marks))]
            prompts[at] += tokens + (gap if text.endswith(marks.closing) else ())
        return [replace(request, prompt=own, walks=(walk,)) for own, walk in zip(prompts, request.walks, strict=True)]


def _joined(parts: Sequence[Result | Unscored]) -> Result | Unscored:
    if failure := next((part for part in parts if isinstance(part, Unscored)), None):
        return failure
    results = [part for part in parts if isinstance(part, Result)]
    activations = [result.activations for result in results if result.activations is not None]
    completions = tuple(result.completions[0] for result in results)
    return Result(completions, np.concatenate(activations) if activations else None)
