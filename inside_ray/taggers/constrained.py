"""The prompted tagger on a local model. We write the reply's words, and the model chooses only their tags."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix

import numpy as np

from inside_ray.records import WORD_TAGS, Floats, Tag, TextRow, Unscored
from inside_ray.sampling.request import Decoding, Request, Result
from inside_ray.sampling.sampler import Sampler
from inside_ray.taggers.judgement import Judgement, WordJudge, across_windows
from inside_ray.taggers.templates import Template
from inside_ray.text.windows import text_windows

REPLIES_IN_FLIGHT = 32  # their prompts must stay in the cache from one word to the next
LEAST_WINDOW = 64
MOST_WINDOW = 4096


@dataclass
class _Reply:
    prompt: tuple[int, ...]
    lead_ins: list[str]
    text: str = ""
    chances: list[Floats] = field(default_factory=list)  # of the allowed tags, at each place so far
    failure: Unscored | None = None

    @property
    def options(self) -> tuple[Tag, ...]:
        return WORD_TAGS if len(self.chances) < len(self.lead_ins) - 1 else (Tag.O, Tag.M)


class ConstrainedTagger(WordJudge):
    def __init__(self, template: Template, sampler: Sampler) -> None:
        self._template = template
        self._sampler = sampler

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        by_row = [self._replies(row) for row in rows]
        waiting = [reply for replies in by_row for reply in replies]
        for at in range(0, len(waiting), REPLIES_IN_FLIGHT):
            self._write(waiting[at : at + REPLIES_IN_FLIGHT])
        too_long = Unscored("the prompt and the text leave no room for the source in the model's window")
        return [across_windows(list(map(_judgement, replies))) if replies else too_long for replies in by_row]

    def _replies(self, row: TextRow) -> list[_Reply]:
        """One for each window of the source."""
        prompter = self._sampler.prompter
        lead_ins = self._template.lead_ins(row.text)
        frame = len(prompter.chat(self._template.messages("", row.text)))
        longest_reply = len(prompter.text("OB".join(lead_ins))) + len(lead_ins) + 16
        room = min((self._sampler.window or 2 * MOST_WINDOW) - frame - longest_reply, MOST_WINDOW)
        sources = text_windows(row.source, prompter.tokenizer, room) if room >= LEAST_WINDOW else []
        return [_Reply(prompter.chat(self._template.messages(source, row.text)), lead_ins) for source in sources]

    def _write(self, replies: list[_Reply]) -> None:
        """A round for each word. The tree's prefix cache means that a round forwards only that word."""
        while replies:
            requests = list(map(self._next_choice, replies))
            for reply, request, result in zip(replies, requests, self._sampler.run(requests), strict=True):
                if isinstance(result, Unscored):
                    reply.failure = result
                    continue
                chances = _chances(request, result)
                reply.text += reply.lead_ins[len(reply.chances)] + reply.options[int(chances.argmax())]
                reply.chances.append(chances)
            replies = [reply for reply in replies if len(reply.chances) < len(reply.lead_ins) and not reply.failure]

    def _next_choice(self, reply: _Reply) -> Request:
        """Each tag is tokenised where it would stand, since a tokenizer may join it to the slash."""
        text = reply.text + reply.lead_ins[len(reply.chances)]
        spellings = [self._sampler.prompter.text(text + tag) for tag in reply.options]
        shared = len(commonprefix(spellings))
        decodings = tuple(Decoding(forced=tuple(spelling[shared:])) for spelling in spellings)
        longest = max(map(len, spellings)) - shared
        return Request((*reply.prompt, *spellings[0][:shared]), decodings, longest, embed=False)


def _chances(request: Request, result: Result) -> Floats:
    """Where OB is spelt O + B, the chance of O is that of its token less that of OB."""
    logprobs = np.array([completion.logprobs.sum(dtype=float) for completion in result.completions])
    reached = np.exp(logprobs - logprobs.max())
    spellings = [decoding.forced or () for decoding in request.decodings]
    longer = np.array([[other != ids and other[: len(ids)] == ids for other in spellings] for ids in spellings])
    chances = np.maximum(reached - longer @ reached, 1e-300)
    return chances / chances.sum()


def _judgement(reply: _Reply) -> Judgement | Unscored:
    if reply.failure:
        return reply.failure
    errors = np.array(reply.chances[:-1])[:, 1:]
    wrong = errors.sum(axis=1)
    missing = float(reply.chances[-1][1])
    return Judgement(np.minimum(wrong, 1), errors / wrong[:, None], float(wrong.max()), missing)
