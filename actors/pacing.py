"""Keeps a pool from running far ahead of the next: a batch that waits between them is lost if the driver dies."""

from typing import Any

from ray.data._internal.execution.backpressure_policy import BackpressurePolicy


class FewUnsaved(BackpressurePolicy):
    def can_add_input(self, op: Any) -> bool:
        return self._topology[op].output_queue.num_blocks <= op.num_active_tasks() + 1
