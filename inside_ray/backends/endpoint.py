"""Answers and samples from an OpenAI-compatible endpoint: their text, and log-probabilities where it gives them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, islice
from typing import Any, Self
from zlib import crc32

import numpy as np

from inside_ray.backends.access import endpoint_uri
from inside_ray.backends.base import Backend, BackendPart, Conversation, Reply
from inside_ray.backends.client import ChatClient
from inside_ray.backends.registry import backend
from inside_ray.backends.thoughts import ThinkingChat
from inside_ray.components import ASKING, Fingerprint, Locate, Signal
from inside_ray.data.prompts import answer_stops, answer_tokens, question_messages
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.records import Completion, QARow, Unscored, unanswerable
from inside_ray.sampling.endings import find_stop
from inside_ray.sampling.request import Answered, Bounds
from inside_ray.sampling.rounds import Written, as_answered, in_rounds, stops_early
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.text.words import find_words

ASKING_VERSION = "2"  # it changes with what a request holds, or how a reply is read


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
        return replace(self, found=self.found | Fingerprint(digests={ASKING: ASKING_VERSION}))

    def load(self, locate: Locate = str) -> Backend:
        return EndpointBackend(self.settings)


class EndpointBackend(Backend):
    def __init__(self, settings: SamplerSettings) -> None:
        self._settings = settings
        client = ChatClient(settings.api, settings.model.name, needs_logprobs=not settings.model.reader)
        self._chat = ThinkingChat(client, settings.sampling.max_thought_tokens)

    def chat(self, conversations: Sequence[Conversation]) -> list[Reply | Unscored]:
        return self._chat.chat(list(map(self._with_truncation, conversations)))

    def _with_truncation(self, conversation: Conversation) -> Conversation:
        """A sample is drawn as a local model's is. To servers, a top-k of -1 means all tokens."""
        if "temperature" not in conversation.options:
            return conversation
        sampling = self._settings.sampling
        truncation = {"top_p": sampling.top_p, "top_k": sampling.top_k or -1}
        return conversation._replace(options={**conversation.options, **truncation})

    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        if stops_early(rows, self._settings):
            return in_rounds(rows, self._settings, self._write)
        return list(map(as_answered, self._write(rows, slice(None))))

    def _write(self, rows: Sequence[QARow], part: slice) -> list[Written]:
        asked = [[] if unanswerable(row) else self._conversations(row)[part] for row in rows]
        replies = iter(self.chat(list(chain.from_iterable(asked))))
        return [
            unanswerable(row) or self._completions(row, list(islice(replies, len(conversations))))
            for row, conversations in zip(rows, asked, strict=True)
        ]

    def _conversations(self, row: QARow) -> list[Conversation]:
        """One for each answer that the row does not bring."""
        settings = self._settings
        sampling = settings.sampling
        greedy: dict[str, Any] = {"logprobs": settings.api.logprobs or None}
        if stops := answer_stops(settings.prompt, row):
            greedy["stop"] = list(stops)
        if arguments := settings.prompt.template_arguments:
            greedy["chat_template_kwargs"] = arguments  # for vLLM, SGLang and llama.cpp; others refuse
        options = [greedy] if row.answer is None else []
        for sample in range(sampling.k if row.samples is None else 0):
            seed = crc32(repr((settings.seed, sample)).encode()) >> 1
            options.append(greedy | {"temperature": sampling.temperature, "seed": seed})
        messages = question_messages(settings.prompt, row)
        return [Conversation(messages, answer_tokens(sampling, row), own) for own in options]

    def _completions(self, row: QARow, written: list[Reply | Unscored]) -> Written:
        limit = answer_tokens(self._settings.sampling, row)
        replies = [] if row.answer is None else [Reply(row.answer, False)]
        for reply in written:
            if isinstance(reply, Unscored):
                return reply
            replies.append(_answer_in(reply, limit, answer_stops(self._settings.prompt, row)))
        replies += [Reply(text, False) for text in row.samples or ()]
        return list(map(_completion, replies))


def _answer_in(reply: Reply, limit: int, stops: Sequence[str]) -> Reply:
    """Up to the first stop string. It gets none of the tokens that a thought left unused."""
    end = sum(len(token) for token, _ in reply.tokens[:limit])
    if reply.tokens[limit:] and reply.text[end:].strip():
        reply = reply.between(0, end)._replace(cut_off=True)
    stop = find_stop(reply.text, stops, chat=True)
    return reply if stop is None else reply.between(0, stop)._replace(cut_off=False)


def _completion(reply: Reply) -> Completion:
    """With no log-probabilities, words stand for tokens, and their figures are not numbers."""
    text = reply.text.strip()
    if reply.tokens:
        lead = len(reply.text) - len(reply.text.lstrip())
        ends = [end - lead for end in accumulate(len(token) for token, _ in reply.tokens)]
        length = sum(start < len(text) for start in [0, *ends[:-1]])
        # A token with no text holds the start of the next character.
        pairs = zip(reply.tokens, ends, strict=True)
        ends = [end if token else end + 1 for (token, _), end in pairs]
        logprobs = [logprob for _, logprob in reply.tokens]
    else:
        ends = [word.end for word in find_words(text)]
        length = len(ends)
        logprobs = [np.nan] * max(length, 1)
    unknown = np.full(len(logprobs), np.nan, np.float32)
    return Completion(
        text,
        token_ids=tuple(crc32(token.encode(errors="replace")) >> 1 for token, _ in reply.tokens),
        length=length,
        logprobs=np.array(logprobs, np.float32),
        entropy=unknown,
        energy=unknown,
        ends=tuple(min(max(end, 0), len(text)) for end in ends),
        cut_off=reply.cut_off,
    )
