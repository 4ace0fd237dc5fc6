"""Answers and samples from an OpenAI-compatible endpoint: their text, and log-probabilities where it gives them."""

from collections.abc import Sequence
from itertools import accumulate
from zlib import crc32

import numpy as np

from inside_ray.config.schema import Config
from inside_ray.data.prompts import answer_tokens, question_messages
from inside_ray.faithfulness.words import find_words
from inside_ray.models.endpoint import Endpoint, Question, Reply
from inside_ray.records import Completion, Generation, QARow, Unscored, unanswerable
from inside_ray.sampling.request import Answered


class HostedSampler:
    note = None
    tokens = {"tokens_forwarded": 0}

    def __init__(self, config: Config) -> None:
        self._config, self._endpoint = config, Endpoint(config.api, config.model.name)

    def answer(
        self, rows: Sequence[QARow], bounds: object = None, *, activations: bool = False
    ) -> list[Answered | Unscored]:
        """There is nothing to clip."""
        asked = [[] if unanswerable(row) else self._questions(row) for row in rows]
        replies = iter(self._endpoint.chat([question for own in asked for question in own]))
        results: list[Answered | Unscored] = []
        for row, own in zip(rows, asked, strict=True):
            given = [] if row.answer is None else [Reply(row.answer, False)]
            found = [*given, *(next(replies) for _ in own)]
            if failure := unanswerable(row) or next((one for one in found if isinstance(one, Unscored)), None):
                results.append(failure)
            else:
                answer, *samples = (_completion(reply) for reply in found if isinstance(reply, Reply))
                results.append(Answered(Generation(answer, tuple(samples))))
        return results

    def _questions(self, row: QARow) -> list[Question]:
        """One request for each answer: not every server takes `n`. The API has no top-k."""
        config, sampling = self._config, self._config.sampling
        messages, limit = question_messages(config.prompt, row), answer_tokens(sampling, row)
        common = {"logprobs": config.api.logprobs or None, "stop": list(config.prompt.stop) or None}
        drawn = {"temperature": sampling.temperature, "top_p": sampling.top_p}
        options = [common | drawn | {"seed": crc32(repr((config.seed, at)).encode()) >> 1} for at in range(sampling.k)]
        return [Question(messages, limit, own) for own in ([common] if row.answer is None else []) + options]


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
    return Completion(text, ids, length, np.array(logprobs, np.float32), unknown, unknown, ends=inside)
