"""The proxy's reply to its client: one JSON object, or server-sent events with a clear end."""

import asyncio
import json
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inside_ray.serving.messages import ChatError
from inside_ray.serving.upstream import Event, UpstreamReply

KEEP_ALIVE_SECONDS = 15  # proxies close a silent connection, nginx after 60
# Without these, proxies gather a stream in their buffers, or to compress it.
_UNBUFFERED = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


class Outlet:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._headers: dict[str, str] = {}
        self._is_stream = False
        self._whole = ""

    async def start(self, reply: UpstreamReply) -> None:
        self._headers = reply.headers
        if reply.is_stream:
            headers = [(name.encode(), value.encode()) for name, value in (reply.headers | _UNBUFFERED).items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            self._is_stream = True

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if self._is_stream:
                await self._line(": keep-alive")

    async def write(self, event: Event) -> None:
        if self._is_stream:
            await self._line(f"data: {json.dumps(event)}")
        else:
            self._whole = json.dumps(event)

    async def end(self) -> None:
        if self._is_stream:
            await self._line("data: [DONE]", is_last=True)
        else:
            await Response(self._whole, 200, self._headers)(self._scope, self._receive, self._send)

    async def fail(self, error: ChatError) -> None:
        """A stream has its status already. It ends in an event with the error, on which clients raise."""
        if not self._is_stream:
            await error.response()(self._scope, self._receive, self._send)
            return
        said = {"message": error.body}
        with suppress(ValueError, LookupError, TypeError):
            said = json.loads(error.body)["error"]
        await self._line(f"data: {json.dumps({'error': said})}", is_last=True)

    async def _line(self, text: str, *, is_last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": f"{text}\n\n".encode(), "more_body": not is_last})
