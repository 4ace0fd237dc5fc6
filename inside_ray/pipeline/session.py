"""Joins the user's Ray cluster, or starts a private one for the length of a run."""

import os
import secrets
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray

from inside_ray.actors.ray_internals import forget_token, last_started_address, on_loopback
from inside_ray.errors import InsideRayError, first_line
from inside_ray.pipeline.privacy import REAL_HOME, environment, private_environment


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
    started = last_started_address()
    return started if started and _answers(started) else None


def _start(address: str, **options: Any) -> None:
    try:
        ray.init(address, **options)
    except Exception as error:  # a time-out is a bare `Exception`
        ray.shutdown()
        failed = "Ray did not start" if address == "local" else f"cannot join the Ray cluster at {address}"
        raise InsideRayError(
            f"{failed} ({first_line(error)[:200].rstrip('.')}). A busy machine does this: run the same command "
            "again. All but `train` and `serve` also work without Ray, with executor=local"
        ) from error


def send_by_value(plugins: Iterable[str]) -> None:
    """A worker may not have the user's modules, so their code goes with whatever refers to it."""
    for name in plugins:
        ray.cloudpickle.register_pickle_by_value(sys.modules[name])


@contextmanager
def ray_session() -> Iterator[None]:
    with ExitStack() as stack:
        # Ray Data gathers usage in the driver, with an actor of its own and queries to a Prometheus on this machine.
        stack.enter_context(environment({"RAY_DATA_USAGE_DISABLED": "1"}))
        if ray.is_initialized():
            yield
            return
        address = find_cluster()
        if not address or (last_started_address() or "").startswith("127."):
            stack.enter_context(on_loopback())
        if address:
            home = os.environ.get(REAL_HOME)
            _start(address, runtime_env={"env_vars": {"HOME": home}} if home else None)
        else:
            private = stack.enter_context(private_environment())
            # Ray would keep its token in the head's home, where the workers do not look.
            stack.callback(forget_token)
            stack.enter_context(environment({"RAY_AUTH_TOKEN": secrets.token_hex(32)}))
            forget_token()
            with environment(private):
                _start("local", include_dashboard=False, runtime_env={"env_vars": {"HOME": private[REAL_HOME]}})
        stack.callback(ray.shutdown)
        yield
