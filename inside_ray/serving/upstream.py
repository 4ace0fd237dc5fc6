"""The endpoint behind the proxy. Nothing of a client's request but its body goes there."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2

from inside_ray.backends.access import Access
from inside_ray.config.schema import Api
from inside_ray.config.uris import HIDDEN, LONG_SECRET
from inside_ray.serving.messages import ChatError

MOST_REPLY_BYTES = 2**26
IDLE_SECONDS = 2  # servers close an idle connection after 5, and a request that crosses that is lost
POOL_SECONDS = 1
DRAIN_SECONDS = 0.01
_PASSED_ON = re.compile(r"content-type|retry-after(-ms)?|x-should-retry|x-request-id|x-ratelimit-.+")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')

Event = dict[str, Any]  # a whole completion, or a chunk of a stream


class Upstream:
    def __init__(self, settings: Api, most_requests: int) -> None:
        self._access = Access(settings)
        self._url = f"{self._access.uri.public.rstrip('/')}/chat/completions"
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(settings.timeout, pool=POOL_SECONDS),
            limits=httpx2.Limits(max_connections=most_requests, keepalive_expiry=IDLE_SECONDS),
            follow_redirects=False,
        )

    @asynccontextmanager
    async def ask(self, body: bytes) -> AsyncIterator["UpstreamReply"]:
        """The request ends with the block. It is sent once: clients try again by themselves."""
        headers = {"content-type": "application/json", "authorization": f"Bearer {self._access.key}"}
        request = self._client.build_request("POST", self._url, content=body, headers=headers)
        self._access.sign(request)
        try:
            response = await self._client.send(request, stream=True)
            try:
                reply = UpstreamReply(response, self._access)
                await reply.raise_for_status()
                yield reply
            finally:
                await response.aclose()
        except httpx2.PoolTimeout:
            raise ChatError.saying(503, "too many chats are under way (serve.max_rows)") from None
        except httpx2.ConnectError:
            raise ChatError.saying(502, "nothing answers at api.base_url") from None
        except httpx2.TimeoutException:
            raise ChatError.saying(504, "the upstream was silent for too long (api.timeout)") from None
        except httpx2.HTTPError:
            raise ChatError.saying(502, "the upstream's reply broke off") from None


class UpstreamReply:
    def __init__(self, response: httpx2.Response, access: Access) -> None:
        self._response = response
        self._access = access
        self.headers = {
            name: access.hide(value) for name, value in response.headers.items() if _PASSED_ON.fullmatch(name)
        }
        self.is_stream = self.headers.get("content-type", "").startswith("text/event-stream")
        self.is_complete = False  # it has said that nothing follows

    async def raise_for_status(self) -> None:
        status = self._response.status_code
        if 300 <= status < 400:
            problem = f"the upstream redirects (HTTP {status}). Put its final address in api.base_url"
            raise ChatError.saying(502, problem)
        if status == 401:  # its message may quote a part of the key
            raise ChatError.saying(401, f"the upstream denies this server access. {self._access.refusal}")
        if status >= 400:
            raise ChatError(status, self._without_keys(await self._text()), self.headers)

    async def events(self) -> AsyncIterator[Event]:
        if not self.is_stream:
            self.is_complete = True
            yield self._event(await self._text())
            return
        stream = aiter(httpx2.EventSource(self._response))
        async for sent in stream:
            self._check_size(self._response.num_bytes_downloaded)
            if sent.data.strip() == "[DONE]":
                self.is_complete = True
                break
            if sent.data.strip():
                yield self._event(sent.data)
        with suppress(TimeoutError, httpx2.HTTPError):  # read to its end, the connection can be used again
            async with asyncio.timeout(DRAIN_SECONDS):
                await anext(stream, None)

    async def _text(self) -> str:
        body = bytearray()
        async for part in self._response.aiter_bytes():
            body += part
            self._check_size(len(body))
        return body.decode(errors="replace")

    def _check_size(self, size: int) -> None:
        if size > MOST_REPLY_BYTES:
            raise ChatError.saying(502, f"the upstream's reply is past the limit of {MOST_REPLY_BYTES:,} bytes")

    def _without_keys(self, error: str) -> str:
        """JSON is treated string by string, so that it stays JSON."""
        try:
            json.loads(error)
        except (ValueError, RecursionError):
            return self._access.hide(error)
        return _JSON_STRING.sub(lambda found: json.dumps(self._access.hide(json.loads(found[0]))), error)

    def _event(self, text: str) -> Event:
        """`hide` is for errors alone: in an answer it would take the query off every link."""
        key = self._access.key
        with suppress(ValueError, RecursionError):
            match json.loads(text.replace(key, HIDDEN) if len(key) >= LONG_SECRET else text):
                case {"error": error} if error:
                    raise ChatError(502, self._without_keys(json.dumps({"error": error})))
                case dict(event) if self._has_readable_choices(event):
                    return event
        raise ChatError.saying(502, "the upstream's reply is no chat completion")

    def _has_readable_choices(self, event: Event) -> bool:
        choices = event.get("choices")
        if not choices:
            return self.is_stream  # such as the chunk with the usage
        return isinstance(choices, list) and all(map(self._is_choice, choices))

    def _is_choice(self, choice: Any) -> bool:
        if not isinstance(choice, dict) or not isinstance(choice.get("index", 0), int):
            return False
        return isinstance(choice.get("delta") or {} if self.is_stream else choice.get("message"), dict)
