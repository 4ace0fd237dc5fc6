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

RENEW_SECONDS, EXPIRY_SECONDS = 2.0, 15.0
LOCK = ".lock"
_RELEASED = b"released"


@contextmanager
def holding(folder: Location) -> Iterator[Callable[[], None]]:
    """Gives a check, to call before each write, that the folder is still ours. A killed holder blocks nobody."""
    try:
        make_folder(folder)
    except OSError as error:
        raise InsideRayError(f"cannot write to {folder}: {error.strerror or first_line(error)}") from error
    try:
        lease = _Lease(folder) if isinstance(folder, UPath) else None
        held = lease.renewed() if lease else FileLock(str(folder / LOCK)).acquire(blocking=False)
    except (Timeout, FileExistsError) as error:
        raise InsideRayError(f"another run is writing to {folder} now") from error
    except OSError as error:
        raise InsideRayError(f"cannot write to {folder}: {error.strerror or first_line(error)}") from error
    with held:
        yield lease.check if lease else lambda: None


class _Lease:
    """Each holder creates the next numbered file, and keeps rewriting it. No two machines' clocks are compared."""

    def __init__(self, folder: UPath) -> None:
        self._folder = folder
        number = self._latest()
        if number and not self._has_lapsed(number):
            raise FileExistsError
        self._number = number + 1
        with self._file(self._number).open("xb") as file:  # of two that try at once, one fails here
            file.write(secrets.token_bytes(16))

    def _file(self, number: int) -> UPath:
        return self._folder / f".lease-{number}"

    def _latest(self) -> int:
        return max((int(path.name.removeprefix(".lease-")) for path in self._folder.glob(".lease-*")), default=0)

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
        with suppress(Exception):  # whatever ails the store, the lease only lapses, and `check` finds that out
            self._file(self._number).write_bytes(content)
