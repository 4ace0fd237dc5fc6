"""Gives an endpoint's model room to think, and returns only what follows a thought."""

from collections.abc import Sequence

from inside_ray.backends.base import Conversation, Reply
from inside_ray.backends.client import ChatClient
from inside_ray.backends.replies import NULL, ONLY_THOUGHT
from inside_ray.data.reasoning import ThoughtMarks, closed_by_reply, endless_thought, opened_by_reply
from inside_ray.records import Unscored
from inside_ray.sampling.endings import answer_start


class ThinkingChat:
    """Some chat templates open a thought in the prompt, which the server does not show.

    A thought then looks like an answer up to its closing mark. So stop strings are sent, and a reply
    that was cut off is trusted, only once most whole replies have come without such a mark.
    """

    def __init__(self, client: ChatClient, most_tokens: int) -> None:
        self._client = client
        self._most_tokens = most_tokens  # of a thought
        self._thinks = False  # whether any reply has shown a thought
        self._only_closed = 0  # replies that closed a thought which they had not opened
        self._others = 0  # those that show that the prompt opened none

    @property
    def _prompt_may_open(self) -> bool:
        return self._only_closed >= self._others

    def chat(self, asked: Sequence[Conversation]) -> list[Reply | Unscored]:
        """All are asked again, not only the long ones, or samples with short thoughts would be favoured."""
        replies = [] if self._thinks else self._with_no_room(asked)
        if not replies or any(map(self._may_need_room, replies)):
            longer = self._ask([self._with_room(conversation) for conversation in asked])
            if self._thinks or self._prompt_may_open:
                replies = longer
        return list(map(self._after_thought, replies))

    def _with_no_room(self, asked: Sequence[Conversation]) -> list[Reply | Unscored]:
        """A server stops at any line break. Where that came before the answer, it is asked again."""
        if self._prompt_may_open:
            return self._ask([conversation.without("stop") for conversation in asked])
        replies = self._ask(asked)
        stopped = [at for at, conversation in enumerate(asked) if "stop" in conversation.options]
        again = {at: asked[at].without("stop") for at in stopped if _is_too_soon(replies[at])}
        for at, reply in zip(again, self._ask(list(again.values())), strict=True):
            replies[at] = reply
        return replies

    def _with_room(self, conversation: Conversation) -> Conversation:
        most_tokens = conversation.most_tokens + self._most_tokens
        return conversation.without("stop")._replace(most_tokens=most_tokens)

    def _ask(self, asked: Sequence[Conversation]) -> list[Reply | Unscored]:
        """It learns from the replies how the model thinks."""
        replies = self._client.chat(asked)
        texts = [reply for reply in replies if isinstance(reply, Reply)]
        for conversation, reply in zip(asked, replies, strict=True):
            if isinstance(reply, Unscored) or "stop" in conversation.options:
                continue
            if reply.after_thought or opened_by_reply(reply.text):
                self._others += 1
            elif closed_by_reply(reply.text):
                self._only_closed += 1
            elif not reply.cut_off:
                self._others += 1
        if ONLY_THOUGHT in replies or any(reply.after_thought or self._marks(reply) for reply in texts):
            self._thinks = True
        return replies

    def _marks(self, reply: Reply) -> ThoughtMarks | None:
        """Of a thought in its text."""
        if reply.after_thought or not self._prompt_may_open:
            return opened_by_reply(reply.text)
        return opened_by_reply(reply.text) or closed_by_reply(reply.text)

    def _may_need_room(self, reply: Reply | Unscored) -> bool:
        if isinstance(reply, Unscored):
            return reply is ONLY_THOUGHT
        if (marks := self._marks(reply)) and marks.closing not in reply.text:
            return True
        return reply.cut_off and (self._thinks or self._prompt_may_open)

    def _after_thought(self, reply: Reply | Unscored) -> Reply | Unscored:
        if isinstance(reply, Unscored):
            return reply
        marks = self._marks(reply)
        if not marks and (reply.after_thought or not self._prompt_may_open):
            return reply
        if not marks or marks.closing not in reply.text:
            return endless_thought(self._most_tokens)
        answer = reply.text.partition(marks.closing)[2].lstrip()
        if not answer:
            return ONLY_THOUGHT
        return reply.between(len(reply.text) - len(answer), len(reply.text))


def _is_too_soon(reply: Reply | Unscored) -> bool:
    """Before the answer, or inside its last token, whose log-probability llama.cpp then leaves out."""
    if isinstance(reply, Unscored):
        return reply is NULL  # as from vLLM's parsers, where a thought had only just opened
    has_begun = answer_start(reply.text + "\n", chat=True) <= len(reply.text)
    return not reply.cut_off and (not has_begun or reply.is_misspelt)
