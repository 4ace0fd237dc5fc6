"""Has the autoscaler start nodes. It does not say which kinds it has, so it is asked by a demand for them."""

import time
from collections.abc import Sequence

import ray

from inside_ray.actors.ray_internals import autoscaler_report
from inside_ray.errors import InsideRayError

START_MINUTES = 30  # a node pulls an image of many gigabytes, and installs PyTorch
Bundle = dict[str, float]


def bring_up(bundles: Sequence[Bundle]) -> bool:
    """Waits until the cluster has room for these. False where the autoscaler says that it cannot make that room."""
    demand = ray.util.placement_group(list(bundles))
    deadline = time.monotonic() + 60 * START_MINUTES
    failure = ""
    try:
        while not demand.wait(timeout_seconds=1):
            report = autoscaler_report()
            if any(demand.id.hex() in details for details in report.infeasible):
                return False
            failure = next(iter(report.failures), failure)
            if time.monotonic() > deadline:
                raise InsideRayError(
                    f"the autoscaler has started no node with {bundles[0]} in {START_MINUTES} minutes"
                    f"{f' ({failure})' * bool(failure)}. `ray status` says what it is doing"
                )
        return True
    finally:
        ray.util.remove_placement_group(demand)
