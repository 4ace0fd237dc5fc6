"""What writes the summaries: a causal model or its adapter, an encoder-decoder, or an endpoint."""

from collections.abc import Sequence
from typing import Protocol

from inside_ray.config.schema import Config
from inside_ray.faithfulness.modes import MOST_TOKENS, read_output, summary_request
from inside_ray.models.endpoint import Endpoint, Question
from inside_ray.models.hub import describe_model
from inside_ray.records import Unscored, Written
from inside_ray.sampling.request import Request, Walk


class Summariser(Protocol):
    note: str | None  # what the user should be told
    tokens_forwarded: int

    def write(self, dialogues: Sequence[str]) -> list[Written | Unscored]:
        """One result for each dialogue. None of them is empty."""


def build_summariser(config: Config) -> Summariser:
    if config.api.base_url:
        return HostedSummariser(config)
    if describe_model(config.model).kind == "causal":
        return CausalSummariser(config)
    from inside_ray.faithfulness.seq2seq import Seq2SeqSummariser

    return Seq2SeqSummariser(config)


class _Prompted:
    def __init__(self, config: Config) -> None:
        self._mode, self._template = config.summarize.mode, config.prompt.summary_template
        self._limit = config.sampling.max_new_tokens or MOST_TOKENS[self._mode]
        self.note: str | None = None
        self.tokens_forwarded = 0

    def _request(self, dialogue: str) -> str:
        return summary_request(self._mode, dialogue, self._template)


class CausalSummariser(_Prompted):
    def __init__(self, config: Config) -> None:
        from inside_ray.sampling.sampler import Sampler

        super().__init__(config)
        self._sampler, self._stop = Sampler.load(config), config.prompt.stop
        self.note = self._sampler.note

    def write(self, dialogues: Sequence[str]) -> list[Written | Unscored]:
        prompts = (self._sampler.prompter.summary(self._request(dialogue)) for dialogue in dialogues)
        results = self._sampler.run(
            [Request(prompt, (Walk(),), self._limit, self._stop, embed=False) for prompt in prompts]
        )
        self.tokens_forwarded = self._sampler.engine.tokens_forwarded
        greedy = (result if isinstance(result, Unscored) else result.completions[0] for result in results)
        return [
            one if isinstance(one, Unscored) else read_output(self._mode, one.text, one.length == self._limit)
            for one in greedy
        ]


class HostedSummariser(_Prompted):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._endpoint = Endpoint(config.api, config.model.name)

    def write(self, dialogues: Sequence[str]) -> list[Written | Unscored]:
        asked = [
            Question([{"role": "user", "content": self._request(dialogue)}], self._limit) for dialogue in dialogues
        ]
        return [
            reply if isinstance(reply, Unscored) else read_output(self._mode, reply.text, reply.cut_off)
            for reply in self._endpoint.chat(asked)
        ]
