"""The prompted tagger on a back end that only chats, such as an endpoint: the model writes the whole reply."""

from collections.abc import Sequence
from itertools import chain

from inside_ray.backends import Backend, Conversation, Reply
from inside_ray.records import INVALID_REPLY, TextRow, Unscored
from inside_ray.taggers.judgement import Judgement, WordJudge, across_windows
from inside_ray.taggers.templates import Template
from inside_ray.text.windows import windows

SPARE_TOKENS = 128  # beyond the tagged text, for an explanation
WINDOW_CHARACTERS = 12_000  # a longer source is sent in overlapping windows


class ReplyingTagger(WordJudge):
    def __init__(self, template: Template, backend: Backend) -> None:
        self._template = template
        self._backend = backend

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        asked = [self._conversations(row) for row in rows]
        replies = iter(self._backend.chat(list(chain.from_iterable(asked))))
        return [
            across_windows([self._read(next(replies), row) for _ in conversations])
            for row, conversations in zip(rows, asked, strict=True)
        ]

    def _conversations(self, row: TextRow) -> list[Conversation]:
        """One for each window of the source."""
        most_tokens = len(row.text.encode()) + SPARE_TOKENS
        sources = [row.source[run[0] : run[-1] + 1] for run in windows(range(len(row.source)), WINDOW_CHARACTERS)]
        return [Conversation(self._template.messages(source, row.text), most_tokens) for source in sources]

    def _read(self, reply: Reply | Unscored, row: TextRow) -> Judgement | Unscored:
        if isinstance(reply, Unscored):
            return reply
        try:
            return Judgement.certain(self._template.read_reply(reply.text, row.text))
        except ValueError as error:
            return Unscored(f"{INVALID_REPLY}: {error}")
