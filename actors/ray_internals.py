"""Every private name of Ray that inside-ray uses. pyproject.toml caps Ray at the release that they are tested with.

Each is imported where it is used. Those that only save time or work turn themselves off if they are gone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

_SPACE = b"inside-ray"
_LOOPBACK, _MAPPED_LOOPBACK = "127.0.0.1:", "[::ffff:127.0.0.1]:"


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


def autoscales() -> bool:
    """Whether the nodes are an autoscaler's, as under the launcher and KubeRay. Its version 1 reports too little."""
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    nodes = _cluster_status().cluster_resource_state.node_states
    return is_autoscaler_v2(fetch_from_server=True) and any(node.instance_id for node in nodes)


class AutoscalerReport(NamedTuple):
    infeasible: list[str]  # each names a placement group that no node which it may start would hold
    failures: list[str]  # why nodes did not start


def autoscaler_report() -> AutoscalerReport:
    state = _cluster_status().autoscaling_state
    return AutoscalerReport(
        [request.details for request in state.infeasible_gang_resource_requests],
        [request.reason for request in state.failed_instance_requests],
    )


def _cluster_status() -> Any:
    from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    return GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())


def last_started_address() -> str | None:
    """Of the last `ray start` on this machine. `ray.init("auto")` would try a dead one for many minutes."""
    from ray._private.utils import read_ray_address

    address = read_ray_address()
    return address and address.replace(_MAPPED_LOOPBACK, _LOOPBACK)


def advertise_loopback(since: float) -> bool:
    """Respells the address of a loopback head. False until a head has recorded one after that time.

    For 127.0.0.1, `ray job submit` would put the machine's outward address, where it does not listen.
    """
    from ray._common.utils import get_ray_address_file

    record = Path(get_ray_address_file(None))
    if not (record.exists() and record.stat().st_mtime >= since and (address := record.read_text())):
        return False
    if address.startswith(_LOOPBACK):
        record.write_text(address.replace(_LOOPBACK, _MAPPED_LOOPBACK))
    return True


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
