"""Every private name of Ray that inside-ray uses. pyproject.toml caps Ray at the release that they are tested with.

Each is imported where it is used. Those that only save time or work turn themselves off if they are gone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SPACE = b"inside-ray"


def stored_count(key: str) -> int:
    """From Ray's own store, which outlives the workers. It has no public interface."""
    from ray.experimental import internal_kv

    return int(internal_kv._internal_kv_get(key, namespace=_SPACE) or 0)


def store_count(key: str, count: int) -> None:
    from ray.experimental import internal_kv

    internal_kv._internal_kv_put(key, str(count), namespace=_SPACE)


def total_count(prefix: str) -> int:
    from ray.experimental import internal_kv

    return sum(stored_count(key.decode()) for key in internal_kv._internal_kv_list(prefix, namespace=_SPACE))


def forget_counts(key: str, *, by_prefix: bool = False) -> None:
    from ray.experimental import internal_kv

    internal_kv._internal_kv_del(key, del_by_prefix=by_prefix, namespace=_SPACE)


def limit_unsaved_batches(context: Any) -> None:
    """Keeps a pool from running far ahead of the next: a batch that waits between them is lost if the driver dies."""
    try:
        from ray.data._internal.execution.backpressure_policy import (
            ENABLED_BACKPRESSURE_POLICIES,
            ENABLED_BACKPRESSURE_POLICIES_CONFIG_KEY,
            BackpressurePolicy,
        )
    except ImportError:
        return

    class FewUnsaved(BackpressurePolicy):
        def can_add_input(self, op: Any) -> bool:
            return self._topology[op].output_queue.num_blocks <= op.num_active_tasks() + 1

    context.set_config(ENABLED_BACKPRESSURE_POLICIES_CONFIG_KEY, [*ENABLED_BACKPRESSURE_POLICIES, FewUnsaved])


def autoscaler_node_kinds() -> list[Any]:
    """With no autoscaler, Ray lists each node as a fixed kind of its own."""
    from ray._private.state import state

    cluster = state.get_cluster_config()
    return [kind for kind in (cluster.node_group_configs if cluster else ()) if not kind.name.startswith("node_")]


def last_started_address() -> str | None:
    """Of the last `ray start` on this machine. `ray.init("auto")` would try a dead one for many minutes."""
    from ray._private.utils import read_ray_address

    return read_ray_address()


@contextmanager
def on_loopback() -> Iterator[None]:
    """What RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 does, which Ray read when it was imported."""
    from ray._private import ray_constants

    before = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def forget_token() -> None:
    """Ray keeps the first token that it reads, for the life of the process."""
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()
