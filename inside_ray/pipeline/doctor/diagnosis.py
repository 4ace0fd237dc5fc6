"""What a check found."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError, first_line


class Diagnosis(NamedTuple):
    check: str
    state: Literal["ok", "warning", "failed"]
    text: str  # what was found and, unless it is ok, what to change


class Doubt(Exception):
    """Something that a run lives through, but that the user should know."""


def checked(name: str, check: Callable[[], str], advice: str = "") -> Diagnosis:
    """`check` says what it found, or raises. `advice` goes with another library's error."""
    try:
        return Diagnosis(name, "ok", redact(check()))
    except Doubt as doubt:
        return Diagnosis(name, "warning", redact(str(doubt)))
    except InsideRayError as error:
        return Diagnosis(name, "failed", redact(str(error)))
    except Exception as error:  # whatever ails one check, the others are still wanted
        cause = redact(first_line(error))[:200].rstrip(".")
        return Diagnosis(name, "failed", f"{cause}. {advice}".strip())
