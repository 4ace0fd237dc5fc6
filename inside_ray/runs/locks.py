"""One writer for a run folder: a lock on a disk, and a lease on a store that has no locks."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from upath import UPath

from inside_ray.errors import InsideRayError, first_line
from inside_ray.stores import Location, make_folder

RENEW_SECONDS = 2.0
EXPIRY_SECONDS = 15.0
LOCK = ".lock"
_RELEASED = b"released"


@contextmanager
def holding(folder: Location) -> Iterator[Callable[[], None] | None]:
    """A killed holder blocks nobody. A lease gives a check, for each write, that it still holds."""
    try:
        make_folder(folder)
        lease = _Lease(folder) if isinstance(folder, UPath) else None
        held = lease.renewed() if lease else FileLock(str(folder / LOCK)).acquire(blocking=False)
    except Timeout as error:
        raise InsideRayError(f"another run is writing to {folder} now") from error
    except OSError as error:
        raise InsideRayError(f"cannot write to {folder}: {error.strerror or first_line(error)}") from error
    with held:
        yield lease.check if lease else None


class _Lease:
    """Each holder creates the next numbered file, and keeps rewriting it. No clocks are compared."""

    def __init__(self, folder: UPath) -> None:
        self._folder = folder
        numbers = [int(path.name.removeprefix(".lease-")) for path in folder.glob(".lease-*")]
        self._number = max(numbers, default=0) + 1
        if numbers and not self._has_lapsed(self._number - 1):
            raise Timeout(str(folder))
        try:
            with self._file(self._number).open("xb") as file:
                file.write(secrets.token_bytes(16))
        except FileExistsError as error:  # of two that try at once, one fails here
            raise Timeout(str(folder)) from error

    def _file(self, number: int) -> UPath:
        return self._folder / f".lease-{number}"

    def _has_lapsed(self, number: int) -> bool:
        """Whether its holder has released it, or does not rewrite it in time."""
        first = latest = self._file(number).read_bytes()
        deadline = time.monotonic() + EXPIRY_SECONDS
        while latest != _RELEASED and time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 2)
            latest = self._file(number).read_bytes()
            if latest not in (first, _RELEASED):
                return False
        return True

    def check(self) -> None:
        if self._file(self._number + 1).exists():
            raise InsideRayError(f"another run has taken {self._folder} over, since this one was silent for too long")

    @contextmanager
    def renewed(self) -> Iterator[None]:
        over = threading.Event()

        def renew() -> None:
            while not over.wait(RENEW_SECONDS):
                self._write(secrets.token_bytes(16))

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            self._write(_RELEASED)

    def _write(self, content: bytes) -> None:
        with suppress(Exception):  # the lease only lapses, and `check` finds that out
            self._file(self._number).write_bytes(content)
