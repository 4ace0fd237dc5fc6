"""Lets requests through to the replicas while there is room, and counts them for Prometheus."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from inside_ray.serving.messages import Failure, Reply, Row

Ask = Callable[[Sequence[Row]], Awaitable[Reply]]
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Gate:
    def __init__(self, most_rows: int, timeout: float) -> None:
        self._most_rows = most_rows
        self._timeout = timeout
        self.ask: Ask | None = None  # set once the models are loaded
        self.replicas = 0  # that are running
        self.rows = 0  # waiting or under way

    @property
    def is_open(self) -> bool:
        return bool(self.ask and self.replicas)

    async def reply(self, rows: Sequence[Row]) -> Reply:
        if len(rows) > self._most_rows:
            return Failure(413, f"a list may have {self._most_rows:,} rows (serve.max_rows)")
        if not (self.ask and self.replicas):
            return Failure(503, "the models are loading")
        if self.rows + len(rows) > self._most_rows:
            return Failure(503, f"the queue is full: it takes {self._most_rows} rows (serve.max_rows)")
        self.rows += len(rows)
        try:
            async with asyncio.timeout(self._timeout):
                return await self.ask(rows) if rows else []
        except TimeoutError:
            return Failure(503, f"there was no reply in {self._timeout:g} seconds (serve.timeout)")
        finally:
            self.rows -= len(rows)


class Metrics:
    def __init__(self, gate: Gate) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("inside_ray_requests", "Requests answered", ("route", "status"), registry=registry)
        self.rows = Counter("inside_ray_rows", "Rows answered with a result", ("route",), registry=registry)
        self.seconds = Histogram(
            "inside_ray_request_seconds", "Time to a reply of 200", ("route",), buckets=_SECONDS, registry=registry
        )
        Gauge("inside_ray_queued_rows", "Rows waiting or under way", registry=registry).set_function(lambda: gate.rows)
        Gauge("inside_ray_replicas", "Replicas that are running", registry=registry).set_function(lambda: gate.replicas)
