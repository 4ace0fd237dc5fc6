"""Gathers concurrent requests into batches, and runs one batch at a time on a thread beside the event loop.

Not Serve's own `batch`, whose wait is fixed: a lone request would pay for it, and clients that each send their next
request on getting a reply would settle into two groups that take turns, in batches of half the size.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from typing import NamedTuple

from inside_ray.serving.messages import Reply, Row

# After a batch, how long the next may wait for that one's clients to come back: a share of its time, up to a limit.
LINGER_SHARE = 0.1
MOST_LINGER_SECONDS = 0.25


class _Waiting(NamedTuple):
    rows: Sequence[Row]
    reply: asyncio.Future[Reply]


class Batcher:
    def __init__(self, work: Callable[[list[Sequence[Row]]], list[Reply]], most_rows: int, thread: Executor) -> None:
        self._work = work
        self._most_rows = most_rows
        self._thread = thread
        self._waiting: deque[_Waiting] = deque()
        self._arrived = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def submit(self, rows: Sequence[Row]) -> Reply:
        self._task = self._task or asyncio.create_task(self._serve())
        self._waiting.append(waiting := _Waiting(rows, asyncio.get_running_loop().create_future()))
        self._arrived.set()
        return await waiting.reply

    async def _serve(self) -> None:
        while True:
            await self._until(1)
            batch = self._take()
            started = time.monotonic()
            if not batch:
                continue
            replies = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._work, [request.rows for request in batch]
            )
            for request, reply in zip(batch, replies, strict=True):
                if not request.reply.done():
                    request.reply.set_result(reply)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(LINGER_SHARE * (time.monotonic() - started), MOST_LINGER_SECONDS)):
                    await self._until(len(self._waiting) + len(batch))

    async def _until(self, requests: int) -> None:
        """Until so many are waiting, or a whole batch is."""
        while len(self._waiting) < requests and sum(len(request.rows) for request in self._waiting) < self._most_rows:
            self._arrived.clear()
            await self._arrived.wait()

    def _take(self) -> list[_Waiting]:
        """Whole requests, in order, but for those that were given up."""
        batch: list[_Waiting] = []
        rows = 0
        while self._waiting and (not batch or rows + len(self._waiting[0].rows) <= self._most_rows):
            if not (request := self._waiting.popleft()).reply.done():
                batch.append(request)
                rows += len(request.rows)
        return batch
