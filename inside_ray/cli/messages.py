"""Lines for the user, on standard error."""

import re
import sys
from collections.abc import Callable, Iterable

from inside_ray.config.text import redact


def plain(text: str) -> str:
    """Users' text must not steer the terminal, or break a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", text)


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
