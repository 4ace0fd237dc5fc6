"""The prompted tagger on a back end that only chats, such as an endpoint: the model writes the whole reply."""

from collections.abc import Sequence

from inside_ray.backends import Backend, Conversation, Reply
from inside_ray.records import INVALID_REPLY, TextRow, Unscored
from inside_ray.taggers.judgement import Cutoffs, Judgement, across_windows
from inside_ray.taggers.templates import Template
from inside_ray.text.windows import windows

SPARE_TOKENS = 128  # beyond the tagged summary, for an explanation


class ReplyingTagger:
    cutoffs = Cutoffs()

    def __init__(self, template: Template, backend: Backend, window_characters: int) -> None:
        self._template, self._backend, self._window = template, backend, window_characters

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        sources = [
            [row.source[part[0] : part[-1] + 1] for part in windows(range(len(row.source)), self._window)]
            for row in rows
        ]
        asked = [
            Conversation(self._template.messages(source, row.text), len(row.text.encode()) + SPARE_TOKENS)
            for row, own in zip(rows, sources, strict=True)
            for source in own
        ]
        replies = iter(self._backend.chat(asked))
        return [
            across_windows([self._read(next(replies), row) for _ in own])
            for row, own in zip(rows, sources, strict=True)
        ]

    def _read(self, reply: Reply | Unscored, row: TextRow) -> Judgement | Unscored:
        if isinstance(reply, Unscored):
            return reply
        try:
            return Judgement.certain(self._template.read_reply(reply.text, row.text))
        except ValueError as error:
            return Unscored(f"{INVALID_REPLY}: {error}")
