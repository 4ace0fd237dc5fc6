"""The prompted tagger on an OpenAI-compatible endpoint."""

from collections.abc import Sequence

from inside_ray.config.schema import Config
from inside_ray.faithfulness.tagger import INVALID_REPLY, Judgement, Thresholds, across_windows, windows
from inside_ray.faithfulness.templates import read_template
from inside_ray.models.endpoint import Endpoint, Question, Reply
from inside_ray.records import SummaryRow, Unscored

SPARE_TOKENS = 128  # beyond the tagged summary, for an explanation


class HostedTagger:
    thresholds = Thresholds()

    def __init__(self, config: Config) -> None:
        self._template = read_template(config.tagger.prompt)
        self._endpoint = Endpoint(config.api, config.model.name)
        self._window = config.api.window_characters

    def judge(self, rows: Sequence[SummaryRow]) -> list[Judgement | Unscored]:
        sources = [
            [row.dialogue[part[0] : part[-1] + 1] for part in windows(range(len(row.dialogue)), self._window)]
            for row in rows
        ]
        asked = [
            Question(self._template.messages(source, row.summary), len(row.summary.encode()) + SPARE_TOKENS)
            for row, own in zip(rows, sources, strict=True)
            for source in own
        ]
        replies = iter(self._endpoint.chat(asked))
        return [
            across_windows([self._read(next(replies), row) for _ in own])
            for row, own in zip(rows, sources, strict=True)
        ]

    def _read(self, reply: Reply | Unscored, row: SummaryRow) -> Judgement | Unscored:
        if isinstance(reply, Unscored):
            return reply
        try:
            return Judgement.certain(self._template.read_reply(reply.text, row.summary))
        except ValueError as error:
            return Unscored(f"{INVALID_REPLY}: {error}")
