"""Joins the user's Ray cluster, or starts a private one for the length of a run."""

import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from ray._private import ray_constants
from ray._private.utils import read_ray_address
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.privacy import REAL_HOME, environment, private_environment

_NO_DASHBOARD = "Failed to query Ray Train Controller actor state"  # said each second by a Ray that has none


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError):
        return False
    return True


def find_cluster() -> str | None:
    """`RAY_ADDRESS`, else the last `ray start` on this machine, if it is still up."""
    named = os.environ.get("RAY_ADDRESS", "")
    if named == "local":
        return None
    if named and named != "auto" and not named.startswith("http"):  # http is the job server's address
        if not _answers(named.removeprefix("ray://")):  # Ray itself would try for many minutes
            raise InsideRayError(f"no Ray cluster answers at RAY_ADDRESS={named}")
        return named
    started = read_ray_address()
    return started if started and _answers(started) else None


@contextmanager
def ray_session() -> Iterator[None]:
    with ExitStack() as stack:
        # Ray Data gathers usage in the driver, with an actor of its own and queries to a Prometheus on this machine.
        stack.enter_context(environment({"RAY_DATA_USAGE_DISABLED": "1"}))
        if ray.is_initialized():
            yield
            return
        address = find_cluster()
        if not address or (read_ray_address() or "").startswith("127."):
            ray_constants.ENABLE_RAY_CLUSTER = False  # Ray read its variable when it was imported
        if address:
            home = os.environ.get(REAL_HOME)
            ray.init(address, runtime_env={"env_vars": {"HOME": home}} if home else None)
        else:
            private = stack.enter_context(private_environment())
            # Ray would keep its token in the head's home, where the workers do not look.
            stack.enter_context(environment({"RAY_AUTH_TOKEN": secrets.token_hex(32)}))
            AuthenticationTokenLoader.instance().reset_cache()
            with environment(private):
                ray.init("local", include_dashboard=False, runtime_env={"env_vars": {"HOME": private[REAL_HOME]}})
        stack.callback(ray.shutdown)
        yield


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
            _flush()
            for stream, original in zip(streams, saved, strict=True):
                os.dup2(original, stream)
                os.close(original)
            lines = log.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
            # Other libraries quote a URI whole in their warnings.
            log.write_text(redact("".join(line for line in lines if _NO_DASHBOARD not in line)), encoding="utf-8")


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
