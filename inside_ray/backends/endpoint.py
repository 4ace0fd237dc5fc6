"""Answers and samples from an OpenAI-compatible endpoint: their text, and log-probabilities where it gives them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Self
from zlib import crc32

import numpy as np

from inside_ray.backends.access import endpoint_uri
from inside_ray.backends.base import Backend, BackendPart, Conversation, Reply
from inside_ray.backends.client import ChatClient
from inside_ray.backends.registry import backend
from inside_ray.backends.replies import ONLY_THOUGHT
from inside_ray.components import Locate, Signal
from inside_ray.data.prompts import answer_tokens, question_messages
from inside_ray.data.reasoning import endless_thought, opened_by_reply
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.records import Completion, Generation, QARow, Unscored, unanswerable
from inside_ray.sampling.endings import answer_start, find_stop
from inside_ray.sampling.request import Answered, Bounds
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.text.words import find_words


@backend("endpoint")
class EndpointPart(BackendPart):
    gives = BackendPart.gives | {Signal.LOGPROBS}
    hosted = True
    title = "an endpoint"

    def pinned(self) -> Self:
        if not self.settings.api.base_url:
            raise InsideRayError("an endpoint needs api.base_url")
        endpoint_uri(self.settings.api)
        import_extra("openai", "api")
        return self

    def load(self, locate: Locate = str) -> Backend:
        return EndpointBackend(self.settings)


class EndpointBackend(Backend):
    def __init__(self, settings: SamplerSettings) -> None:
        self._settings = settings
        self._client = ChatClient(settings.api, settings.model.name)

    def chat(self, conversations: Sequence[Conversation]) -> list[Reply | Unscored]:
        """A reasoning model spends its tokens on the thought first. It is asked again, with room for one."""
        replies = self._client.chat(conversations)
        room = self._settings.sampling.max_thought_tokens
        again = {
            at: Conversation(messages, limit + room, {**options, "stop": None})
            for at, (messages, limit, options) in enumerate(conversations)
            if replies[at] is ONLY_THOUGHT
        }
        for at, reply in zip(again, self._client.chat(list(again.values())), strict=True):
            replies[at] = reply
        return replies

    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        asked = [[] if unanswerable(row) else self._conversations(row) for row in rows]
        replies = iter(self._whole([question for own in asked for question in own]))
        results: list[Answered | Unscored] = []
        for row, own in zip(rows, asked, strict=True):
            given = [] if row.answer is None else [Reply(row.answer, False)]
            found = [*given, *(next(replies) for _ in own), *(Reply(text, False) for text in row.samples or ())]
            if failure := unanswerable(row) or next((r for r in found if isinstance(r, Unscored)), None):
                results.append(failure)
            else:
                answer, *samples = (_completion(reply) for reply in found if isinstance(reply, Reply))
                results.append(Answered(Generation(answer, tuple(samples))))
        return results

    def _whole(self, asked: list[Conversation]) -> list[Reply | Unscored]:
        """A server stops at any line break. Where that came before the answer, it is asked again, and we stop."""
        replies, stops = self.chat(asked), self._settings.prompt.stop
        most_thought = self._settings.sampling.max_thought_tokens
        again: dict[int, Conversation] = {}
        for at, ((messages, limit, options), reply) in enumerate(zip(asked, replies, strict=True)):
            if isinstance(reply, Reply) and opened_by_reply(reply.text):
                again[at] = Conversation(messages, limit + most_thought, {**options, "stop": None})
            elif isinstance(reply, Reply) and any(map(str.isspace, stops)) and _ended_too_soon(reply):
                again[at] = Conversation(messages, limit, {**options, "stop": None})
        for at, reply in zip(again, self.chat(list(again.values())), strict=True):
            replies[at] = reply
        return [reply if isinstance(reply, Unscored) else _answer_in(reply, stops, most_thought) for reply in replies]

    def _conversations(self, row: QARow) -> list[Conversation]:
        """One for each answer that the row does not bring. The API has no top-k."""
        settings, sampling = self._settings, self._settings.sampling
        messages, limit = question_messages(settings.prompt, row), answer_tokens(sampling, row)
        common: dict[str, Any] = {"logprobs": settings.api.logprobs or None, "stop": list(settings.prompt.stop) or None}
        if arguments := settings.prompt.template_arguments:  # vLLM, SGLang and llama.cpp take them; others refuse
            common["extra_body"] = {"chat_template_kwargs": arguments}
        drawn = {"temperature": sampling.temperature, "top_p": sampling.top_p}
        draws = range(sampling.k if row.samples is None else 0)
        options = [common | drawn | {"seed": crc32(repr((settings.seed, at)).encode()) >> 1} for at in draws]
        return [Conversation(messages, limit, own) for own in ([common] if row.answer is None else []) + options]


def _ended_too_soon(reply: Reply) -> bool:
    return not reply.cut_off and answer_start(reply.text + "\n", chat=True) > len(reply.text)


def _answer_in(reply: Reply, stops: Sequence[str], most_thought: int) -> Reply | Unscored:
    """What lies after any thought and before the first stop string, with its tokens."""
    text, start = reply.text, 0
    if marks := opened_by_reply(text):
        if marks.closing not in text:
            return endless_thought(most_thought)
        start = len(text) - len(text.partition(marks.closing)[2].lstrip())
    cut = find_stop(text[start:], stops, chat=True)
    if cut is None and not start:
        return reply
    stop = len(text) if cut is None else start + cut
    ends = accumulate(len(token) for token, _ in reply.tokens)
    tokens = tuple(
        (token[max(0, start - end + len(token)) :], logprob)
        for (token, logprob), end in zip(reply.tokens, ends, strict=True)
        if start < end <= stop + len(token)
    )
    return Reply(text[start:stop], reply.cut_off and cut is None, tokens)


def _completion(reply: Reply) -> Completion:
    """With no log-probabilities, words stand for tokens, and their figures are not numbers."""
    text, lead = reply.text.strip(), len(reply.text) - len(reply.text.lstrip())
    if reply.tokens:
        ends = [end - lead for end in accumulate(len(token) for token, _ in reply.tokens)]
        length = sum(start < len(text) for start in [0, *ends[:-1]])
        logprobs = [logprob for _, logprob in reply.tokens]
    else:
        ends = [word.end for word in find_words(text)]
        length, logprobs = len(ends), [np.nan] * max(len(ends), 1)
    ids = tuple(crc32(token.encode(errors="replace")) >> 1 for token, _ in reply.tokens)
    unknown, inside = np.full(len(logprobs), np.nan, np.float32), tuple(min(max(end, 0), len(text)) for end in ends)
    known = np.array(logprobs, np.float32)
    return Completion(text, ids, length, known, unknown, unknown, ends=inside, cut_off=reply.cut_off)
