"""Holds a streamed answer back until its sentences are judged. `Guard` has no model and waits for nothing."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from inspect import isawaitable
from os.path import commonprefix
from typing import Any, Literal, Self, get_args

from inside_ray.errors import InsideRayError, unknown
from inside_ray.results import Tagged
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.registry import GroundedPart, TrivialPart
from inside_ray.text.editing import edited, note_after, without
from inside_ray.text.settled import settled_end

OnFlag = Literal["drop", "mark", "stop"]
Chunks = Iterable[str | None] | AsyncIterable[str | None]


class Guard:
    """Chunks go in, and the text so far comes out to be tagged. Its result goes in, and what may be sent comes out."""

    def __init__(self, tagger: TaggerPart, on_flag: OnFlag = "drop") -> None:
        if on_flag not in get_args(OnFlag):
            raise unknown("on_flag", str(on_flag), get_args(OnFlag))
        self.tagged: Tagged | None = None  # of as much as has been judged
        self.stopped = False
        self._on_flag = on_flag
        # Any other tagger may change a verdict for what comes later, so it gets only the whole text.
        self._by_sentence = isinstance(tagger, GroundedPart | TrivialPart)
        self._text = ""
        self._settled = 0
        self._has_ended = False
        self._sent = ""

    def feed(self, chunk: str | None) -> str | None:
        """The text up to its last finished sentence, if that is a new one."""
        if not isinstance(chunk, str | None):
            raise InsideRayError(f"a chunk should be text, not {type(chunk).__name__}. Give the text of each")
        self._text += chunk or ""
        if not chunk or not self._by_sentence or (end := settled_end(self._text, self._settled)) == self._settled:
            return None
        self._settled = end
        return self._text[:end]

    def end(self) -> str:
        """The whole text, once no chunk is to come."""
        self._has_ended = True
        return self._text

    def release(self, tagged: Tagged) -> str:
        """What may be sent now, given the result for a text from `feed` or `end`."""
        if self.stopped:
            return ""
        self.tagged = tagged
        text = tagged.text
        more = not self._has_ended or text != self._text
        flagged = tagged.flagged_sentences
        if self._on_flag == "mark":
            ready = edited(text, (note_after(text, sentence, f"[{sentence.verdict}]") for sentence in flagged))
        elif self._on_flag == "stop" and flagged:
            self.stopped = True
            ready = without(text[: flagged[0].end], tagged.sentences, flagged[:1], more=True)
        else:
            ready = without(text, tagged.sentences, flagged, more=more)
        new = ready[len(commonprefix([ready, self._sent])) :]
        self._sent = ready
        return new


class Guarded:
    """The text that passes, for `for` or `async for`. However it ends, the chunks' iterator is closed."""

    def __init__(self, guard: Guard, chunks: Chunks, tag: Callable[[str], Tagged]) -> None:
        if not isinstance(chunks, Iterable | AsyncIterable):
            raise InsideRayError(f"chunks should be an iterable of texts, not {type(chunks).__name__}")
        self._guard = guard
        self._chunks = chunks
        self._texts = _passing(guard, chunks, tag)
        self._async_texts = _passing_async(guard, chunks, tag)

    @property
    def tagged(self) -> Tagged | None:
        """The verdicts so far, on the text as the model wrote it."""
        return self._guard.tagged

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        return next(self._texts)

    def close(self) -> None:
        self._texts.close()
        _close(self._chunks)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        return await anext(self._async_texts)

    async def aclose(self) -> None:
        await self._async_texts.aclose()
        await _close_async(self._chunks)


def _passing(guard: Guard, chunks: Chunks, tag: Callable[[str], Tagged]) -> Generator[str, None, None]:
    if not isinstance(chunks, Iterable):
        raise InsideRayError("these chunks are asynchronous. Read the guard with `async for`")
    try:
        for chunk in chunks:
            if (settled := guard.feed(chunk)) and (text := guard.release(tag(settled))):
                yield text
            if guard.stopped:
                return
        if text := guard.release(tag(guard.end())):
            yield text
    finally:
        _close(chunks)


async def _passing_async(guard: Guard, chunks: Chunks, tag: Callable[[str], Tagged]) -> AsyncGenerator[str, None]:
    if not isinstance(chunks, AsyncIterable):
        raise InsideRayError("these chunks are not asynchronous. Read the guard with a plain `for`")
    try:
        async for chunk in chunks:
            if (settled := guard.feed(chunk)) and (text := guard.release(await asyncio.to_thread(tag, settled))):
                yield text
            if guard.stopped:
                return
        if text := guard.release(await asyncio.to_thread(tag, guard.end())):
            yield text
    finally:
        await _close_async(chunks)


def _close(chunks: Any) -> Any:
    return chunks.close() if hasattr(chunks, "close") else None


async def _close_async(chunks: Any) -> None:
    closing = chunks.aclose() if hasattr(chunks, "aclose") else _close(chunks)
    if isawaitable(closing):
        await closing
