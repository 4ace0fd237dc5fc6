"""`/v1/chat/completions`: passes a request on, and checks the reply against its conversation."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inside_ray.data.conversations import given_for_reply
from inside_ray.guard import Guard
from inside_ray.planning.plan import Plan
from inside_ray.results import Tagged
from inside_ray.serving.choices import Choice, withhold
from inside_ray.serving.exchanges import ExchangeFile
from inside_ray.serving.gate import Gate
from inside_ray.serving.messages import ChatError, Failure, ReadAhead, TagRequest
from inside_ray.serving.outlet import Outlet
from inside_ray.serving.upstream import Event, Upstream, UpstreamReply

NO_SOURCE = "the conversation has no source to check against"
CORRECTION = (
    "The sources do not support these sentences of your answer:\n{sentences}\n"
    "Answer again, and say only what the sources support. Do not mention this correction."
)
_TAGGED = TypeAdapter(Tagged)


class Proxy:
    """What all chats share."""

    def __init__(self, plan: Plan, gate: Gate) -> None:
        assert plan.tagging
        self.tagger = plan.tagging.tagger
        self.settings = plan.config.serve
        self.gate = gate
        self.upstream = Upstream(plan.config.api, self.settings.max_rows)
        self.exchanges = ExchangeFile(self.settings.exchanges) if self.settings.exchanges else None


class Chat(Response):
    """One exchange. It does its work while it is sent, so that a hang-up cancels all of it."""

    def __init__(self, proxy: Proxy, body: bytes) -> None:
        super().__init__()
        self._proxy = proxy
        self._body = body
        self._request = _read_request(body)
        self._given = given_for_reply(self._request["messages"])
        self._source: ReadAhead | None = None
        self._unscored = self._given.unreadable
        if self._given.passages and not self._unscored:
            try:
                self._source = ReadAhead.model_validate({"source": list(self._given.passages)})
            except ValidationError:
                self._unscored = "the conversation is not valid Unicode"
        guards = proxy.settings.on_flag != "report"
        if guards and self._unscored:
            raise ChatError.saying(422, f"the answer could not be checked: {self._unscored}")
        self._guards = guards and bool(self._source)
        if self._guards and not proxy.gate.is_open:
            raise ChatError.saying(503, "the models are loading")
        self._usage: Any = None
        self._unkept: list[tuple[Event, Choice]] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        outlet = Outlet(scope, receive, send)
        helpers = [asyncio.create_task(outlet.keep_alive())]
        if self._source:
            helpers.append(asyncio.create_task(self._read_ahead(self._source)))
        try:
            await self._answer(outlet)
        except ChatError as error:
            await outlet.fail(error)
        else:
            await outlet.end()
        finally:
            for helper in helpers:
                helper.cancel()

    async def _read_ahead(self, source: ReadAhead) -> None:
        await self._proxy.gate.reply([source])

    async def _answer(self, outlet: Outlet) -> None:
        """With `retry`, the first answer is held until it is known to stand."""
        held: list[Event] = []

        async def hold(event: Event) -> None:
            held.append(event)

        async def write(event: Event) -> None:
            self._keep(were_sent=True)
            await outlet.write(event)

        may_retry = self._guards and self._proxy.settings.on_flag == "retry"
        async with self._proxy.upstream.ask(self._body) as reply:
            await outlet.start(reply)
            answers = await self._relay(reply, hold if may_retry else write, {})
        flagged = [tagged for tagged in answers if may_retry and tagged.flagged_sentences]
        if not flagged:
            for event in held:
                await write(event)
            return
        self._keep(were_sent=False)
        async with self._proxy.upstream.ask(self._corrected(flagged[0])) as reply:
            await self._relay(reply, write, {"asked_again": True, "first_usage": self._usage})

    def _corrected(self, first: Tagged) -> bytes:
        """The second answer is checked against the first one's sources: the correction is none."""
        named = "\n".join(f"- {sentence.text}" for sentence in first.flagged_sentences)
        messages = [
            *self._request["messages"],
            {"role": "assistant", "content": first.text},
            {"role": "user", "content": CORRECTION.format(sentences=named)},
        ]
        return json.dumps(self._request | {"messages": messages}).encode()

    async def _relay(
        self, reply: UpstreamReply, write: Callable[[Event], Awaitable[None]], notes: dict[str, Any]
    ) -> list[Tagged]:
        """Writes each event as far as it may go out. Gives the verdicts of each choice."""
        choices: dict[int, Choice] = {}
        wanted = self._request.get("n") or 1

        async def pass_on(event: Event) -> None:
            self._usage = event.get("usage") or self._usage
            for at, part in enumerate(list(event.get("choices") or ())):
                index = part.get("index", at) if reply.is_stream else at
                choice = choices[index] = choices.get(index) or self._new_choice()
                if choice.stopped:
                    event["choices"].remove(part)
                    continue
                await choice.rewrite(event, part, "delta" if reply.is_stream else "message")
                if "inside_ray" in part:
                    part["inside_ray"] |= notes
                    self._unkept.append((event, choice))
            if self._guards and reply.is_stream:  # an event may have no choice
                withhold(event)
            await write(event)

        last: Event = {}
        async for last in reply.events():
            goes_on = not all(part.get("finish_reason") for part in last.get("choices") or ())
            await pass_on(last)
            stopped = sum(choice.stopped for choice in choices.values())
            if goes_on and stopped == wanted:
                break
        unfinished = [index for index, choice in choices.items() if not choice.tagged]
        if not choices or (not reply.is_complete and (unfinished or len(choices) != wanted)):
            raise ChatError.saying(502, "the upstream's reply broke off")
        if unfinished:  # some servers give no finish_reason
            ends = [{"index": index, "delta": {}, "finish_reason": "stop"} for index in unfinished]
            await pass_on({name: last.get(name) for name in ("id", "object", "created", "model")} | {"choices": ends})
        return [choice.tagged for choice in choices.values() if choice.tagged]

    def _new_choice(self) -> Choice:
        on_flag = self._proxy.settings.on_flag
        guard = Guard(self._proxy.tagger, on_flag if on_flag in ("mark", "stop") else "drop")
        form = self._request.get("response_format")
        is_json = isinstance(form, dict) and form.get("type") != "text"
        return Choice(self._judge, guard if self._guards else None, is_json)

    async def _judge(self, text: str) -> Tagged:
        if not self._source:
            return Tagged(text, (), unscored=self._unscored or NO_SOURCE)
        if not text.strip():
            return Tagged(text, (), unscored="the text is empty")
        if len(text) > self._proxy.settings.max_bytes:
            raise ChatError.saying(422, "the answer is too long to check (serve.max_bytes)")
        try:
            row = TagRequest(source=self._source.source, text=text, question=self._given.question)
        except ValidationError:
            raise ChatError.saying(422, "the question or the answer is not valid Unicode") from None
        reply = await self._proxy.gate.reply([row])
        if isinstance(reply, Failure):
            raise ChatError.saying(reply.status, f"the answer could not be checked: {reply.message}")
        return _TAGGED.validate_json(reply[0])

    def _keep(self, *, were_sent: bool) -> None:
        for event, choice in self._unkept:
            if self._proxy.exchanges and choice.tagged and not choice.tagged.unscored:
                self._proxy.exchanges.append(event, self._given, choice.tagged.text, choice.sent if were_sent else "")
        self._unkept.clear()


def _read_request(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"messages": list()} as request:
                return request
    raise ChatError.saying(400, "the body should be a JSON object with a list of messages")
