"""A run's log, which takes all that Ray and the libraries print, and the errors that come out of Ray."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError, first_line
from inside_ray.runs.folder import LOG, RunFolder

_NO_DASHBOARD = "Failed to query Ray Train Controller actor state"  # said each second by a Ray that has none


@contextmanager
def logged(folder: RunFolder) -> Iterator[None]:
    """All output goes to the run's log. A store cannot append, so it gets the log at the end."""
    with ExitStack() as stack:
        log = folder.path / LOG
        if not isinstance(log, Path):
            earlier = log.read_bytes() if log.exists() else b""
            log = Path(stack.enter_context(tempfile.TemporaryDirectory()), LOG)
            log.write_bytes(earlier)
            stack.callback(folder.write, LOG, partial(shutil.copyfile, log))
        stack.enter_context(output_to(log))
        try:
            with users_errors():
                yield
        except Exception as error:
            logging.getLogger(__name__).error("The run stopped: %s", redact(first_line(error)))
            raise


@contextmanager
def output_to(log: Path) -> Iterator[None]:
    """Sends all that this process and its children print to a file: Ray writes from C++ too."""
    streams = (1, 2)
    _flush()
    saved = [os.dup(stream) for stream in streams]
    with log.open("ab") as file:
        for stream in streams:
            os.dup2(file.fileno(), stream)
        try:
            yield
        finally:
            _end_output(streams, saved)
            _clean(log)


def _end_output(streams: tuple[int, ...], saved: list[int]) -> None:
    """The terminal comes back even if the log's disk is full."""
    with suppress(OSError):
        _flush()
    with open(os.devnull, "wb") as nowhere:  # for what the log could not take
        for stream in streams:
            os.dup2(nowhere.fileno(), stream)
    _flush()
    for stream, original in zip(streams, saved, strict=True):
        os.dup2(original, stream)
        os.close(original)


def _clean(log: Path) -> None:
    """Other libraries quote a URI whole in their warnings. The log only shrinks, so this needs no room."""
    with log.open("r+", encoding="utf-8", errors="surrogateescape", newline="") as file:
        kept = redact("".join(line for line in file if _NO_DASHBOARD not in line))
        file.seek(0)
        file.write(kept)
        file.truncate()


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


@contextmanager
def users_errors() -> Iterator[None]:
    """Brings a user's mistake that a worker found out of Ray's wrappers."""
    try:
        yield
    except Exception as error:
        chain: list[BaseException | None] = [error]
        for link in chain:
            if type(link) is InsideRayError:
                raise link from None
            failures = getattr(link, "worker_failures", {}).values()
            inner = [getattr(link, name, None) for name in ("cause", "__cause__", "_base_exc")]
            chain += [cause for cause in (*inner, *failures) if cause is not None and cause not in chain]
        raise
