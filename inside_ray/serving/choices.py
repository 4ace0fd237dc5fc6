"""Checks a chat completion while it arrives: one `Choice` for each of its `n` answers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from inside_ray.data.conversations import without_thought
from inside_ray.data.reasoning import opened_by_reply
from inside_ray.errors import InsideRayError
from inside_ray.guard import Guard
from inside_ray.records import Sentence
from inside_ray.results import Tagged
from inside_ray.serving.messages import ChatError

# The fields in which servers repeat the text, or draft it. They stand in an event, a choice or a message.
UNCHECKED_FIELDS = (
    *("logprobs", "token_ids", "token_id", "text", "audio", "completion_probabilities", "__verbose"),
    *("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"),
)
NO_TEXT = "the upstream's content is not a text"
THOUGHT_MARK_LENGTH = 11  # so many characters show whether a reply opens with a thought


def withhold(fields: dict[str, Any]) -> set[str]:
    """Empties the unchecked ones, and gives their names."""
    names = {name for name in UNCHECKED_FIELDS if fields.get(name) is not None}
    fields |= dict.fromkeys(names)
    return names


@dataclass
class Choice:
    judge: Callable[[str], Awaitable[Tagged]]
    guard: Guard | None  # with none, the text goes out as it comes
    is_json: bool  # which goes out whole or not at all

    def __post_init__(self) -> None:
        self.tagged: Tagged | None = None  # once it has ended
        self.sent = ""
        self.stopped = False
        self._is_text = True
        self._written = ""
        self._answer = ""
        self._withheld: set[str] = set()

    async def rewrite(self, event: dict[str, Any], choice: dict[str, Any], key: str) -> None:
        """Leaves in the choice's `delta` or `message` what may go out, and adds the verdicts at its end."""
        message = choice[key] = choice.get(key) or {}
        content = message.get("content") or ""
        if not isinstance(content, str):
            if self.guard:
                raise ChatError.saying(502, NO_TEXT)
            self._is_text = False
            content = ""
        if self.guard and (content or key == "delta"):
            self._withheld |= withhold(event) | withhold(choice) | withhold(message)
            choice.pop("message" if key == "delta" else "delta", None)  # some servers send both
        if self.tagged:
            if content:
                raise ChatError.saying(502, "the upstream went on after its answer had ended")
            return
        is_last = key == "message" or bool(choice.get("finish_reason"))
        released = await self._release(content, is_last)
        self.sent += released
        if content or released:
            message["content"] = released
        if self.stopped:
            choice["finish_reason"] = "content_filter"
        if self.tagged:
            choice["inside_ray"] = self._verdicts(self.tagged)

    async def _release(self, content: str, is_last: bool) -> str:
        new = self._more_answer(content, is_last)
        if self.guard:
            try:
                return await self._guarded(self.guard, new, is_last)
            except InsideRayError as error:
                raise ChatError.saying(422, str(error)) from None
        if is_last and not self._is_text:
            self.tagged = Tagged(self._answer, (), unscored=NO_TEXT)
        elif is_last:
            try:
                self.tagged = await self.judge(self._answer)
            except ChatError as error:
                self.tagged = Tagged(self._answer, (), unscored=str(error))
        return content

    async def _guarded(self, guard: Guard, new: str, is_last: bool) -> str:
        settled = guard.feed(new)
        if is_last:
            settled = guard.end()
        elif settled is None or self.is_json:
            return ""
        tagged = await self.judge(settled)
        released = guard.release(tagged)
        self.stopped = guard.stopped or (self.is_json and bool(tagged.flagged_sentences))
        if is_last or self.stopped:
            self.tagged = tagged
        return "" if self.is_json and self.stopped else released

    def _more_answer(self, content: str, is_last: bool) -> str:
        """What the content adds to the answer. Some servers leave a model's thought before that."""
        self._written += content
        known = len(self._answer)
        if is_last or len(self._written.lstrip()) >= THOUGHT_MARK_LENGTH:
            self._answer = without_thought(self._written)
        if self.guard and opened_by_reply(self._written):
            self._withheld.add("reasoning")
        return self._answer[known:]

    def _verdicts(self, tagged: Tagged) -> dict[str, Any]:
        return {
            "flagged": tagged.flagged,
            "risk": tagged.risk,
            "unscored": tagged.unscored,
            "sentences": [self._verdict(tagged, sentence) for sentence in tagged.sentences],
            "withheld_fields": sorted(self._withheld),
        }

    def _verdict(self, tagged: Tagged, sentence: Sentence) -> dict[str, Any]:
        """An application may hand the whole reply on, so a withheld sentence is not quoted."""
        at_risk = self.stopped or sentence in tagged.flagged_sentences
        return {
            "text": None if at_risk and sentence.text not in self.sent else sentence.text,
            "verdict": sentence.verdict,
            "probability": sentence.probability,
            "evidence": tagged.evidence(sentence),
        }
