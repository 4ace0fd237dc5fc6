"""The one exception that users see."""

import difflib
import errno
import importlib
import os
from collections.abc import Iterable
from types import ModuleType


class InsideRayError(Exception):
    """A mistake that the user can mend. The message says what to change."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InsideRayError:
    """An error for a misspelt name, with the nearest right one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}"
    return InsideRayError(f"unknown {kind} {name!r}. {hint}")


def first_line(error: BaseException) -> str:
    """Another library's message, short enough to stand in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def is_out_of_memory(error: BaseException) -> bool:
    """On a CPU, PyTorch has no class of its own for it."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "alloc_failed")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def lack_of_room(error: BaseException) -> str | None:
    """The system's words for a full disk or quota, if that caused the error.

    Only the words are left of it by Ray, safetensors and the like.
    """
    signs = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
    chain = [error]
    for link in chain:
        if sign := next((sign for sign in signs if sign in str(link)), None):
            return sign
        chain += [cause for cause in (link.__cause__, link.__context__) if cause and cause not in chain]
    return None


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InsideRayError(f"this needs the {extra} extra. Install it with: pip install {module}") from error


def check_version(what: str, found: object, supported: object) -> None:
    if found != supported:
        raise InsideRayError(f"{what} has format version {found}, but this release reads version {supported}")
