"""Lines for the user, on standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable

from inside_ray.config.text import redact

_BIDIRECTIONAL = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_CONTROLS = re.compile(rf"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff{_BIDIRECTIONAL}]")


def plain(text: str) -> str:
    """Users' text must not steer the terminal, reorder a line or break it."""
    return _CONTROLS.sub(" ", text)


def json_line(value: object) -> str:
    """As safe for a terminal, and with nothing lost: those characters are escaped."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False)) + "\n"


class Messages:
    """Says each line once: every point of a sweep reads the same data."""

    def __init__(self, write: Callable[[str], None] = lambda line: print(line, file=sys.stderr)) -> None:
        self._write = write
        self._said: set[str] = set()

    def say(self, lines: Iterable[str]) -> None:
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                self._write(plain(redact(line)))
