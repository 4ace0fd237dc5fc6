"""Where a stop string ends an answer's text. No PyTorch here: endpoints follow the same rule."""

import re
from collections.abc import Sequence

_SPACE = re.compile(r"\s*")
# Lines such as "Here is a summary:" or "**Answer:**", which only announce what follows.
_LEAD_IN = re.compile(r"\s*(?:[^\n]*[:：][*_ \t\r]*\n\s*)*")


def answer_start(text: str, *, chat: bool) -> int:
    """Past any empty lines and, in a chat, any lead-in."""
    opening = (_LEAD_IN if chat else _SPACE).match(text)
    assert opening is not None
    return opening.end()


def find_stop(text: str, stops: Sequence[str], *, chat: bool) -> int | None:
    """Where the first stop string begins. One of white space alone counts only once the answer has begun."""
    start = answer_start(text, chat=chat)
    places = (text.find(stop, start if stop.isspace() else 0) for stop in stops)
    return min((at for at in places if at >= 0), default=None)
