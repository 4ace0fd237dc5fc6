"""Chat requests to an OpenAI-compatible endpoint. It learns from their refusals how this one wants to be asked."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Any, get_args

from inside_ray.backends.access import REFUSED_LOCATION, Access
from inside_ray.backends.base import Conversation, Reply
from inside_ray.backends.replies import read_choice
from inside_ray.config.schema import Api, Omitted
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.progress import report
from inside_ray.records import REQUEST_FAILED, Unscored

MESSAGE_CHARACTERS = 300
_UNREACHABLE = Unscored(f"{REQUEST_FAILED}: no connection")
_BAD_REQUEST = (400, 422)
_UNSUPPORTED = re.compile(r"unsupported|not supported|does not support|not allowed|not enabled|deprecated", re.I)


@dataclass(frozen=True)
class _Dialect:
    """Where servers differ, in ways that change no result."""

    # Ollama and llama-cpp-python ignore max_completion_tokens, reasoning models refuse this, and OpenAI refuses both.
    limit: str = "max_tokens"
    most_choices: int = 128  # `n`. Some refuse it, some ignore it, and llama.cpp takes as many as it has slots


class ChatClient:
    def __init__(self, settings: Api, model: str) -> None:
        self._openai = import_extra("openai", "api")
        self._settings = settings
        self._model = model
        self._access = Access(settings)
        self._where = self._access.uri.public
        hooks = {"request": [self._access.sign], "response": [self._access.stay]}
        self._client = self._openai.OpenAI(
            base_url=self._where,
            api_key=self._access.key,
            http_client=self._openai.DefaultHttpxClient(event_hooks=hooks),
            timeout=settings.timeout,
            max_retries=settings.retries,
        )
        self._dialect = _Dialect(most_choices=1) if "n" in settings.omit else _Dialect()

    def chat(self, asked: Sequence[Conversation]) -> list[Reply | Unscored]:
        """The reply to each conversation, within its number of tokens."""
        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            pending = [pool.submit(self._ask_all, draws) for draws in _runs_of_draws(asked, self._dialect.most_choices)]
            for done, future in enumerate(as_completed(pending), 1):
                future.result()  # an error that stops the run does so at once
                report(done / len(pending))
            replies = [reply for future in pending for reply in future.result()]
        finally:
            pool.shutdown(cancel_futures=True)
        if replies and all(reply is _UNREACHABLE for reply in replies):
            raise InsideRayError(f"nothing answers at api.base_url={self._where}")
        return replies

    def _ask_all(self, draws: Sequence[Conversation]) -> list[Reply | Unscored]:
        replies: list[Reply | Unscored] = []
        while left := len(draws) - len(replies):
            found = self._ask(draws[len(replies)], left)
            replies += [found] * left if isinstance(found, Unscored) else found
        return replies

    def _ask(self, conversation: Conversation, wanted: int) -> list[Reply | Unscored] | Unscored:
        """At least one of the wanted replies, or why the request failed. A dialect is kept once it has worked."""
        dialect = self._dialect
        while True:
            count = min(wanted, dialect.most_choices)
            try:
                replies = self._complete(conversation, dialect.limit, count)
            except self._openai.APITimeoutError:
                return Unscored(f"{REQUEST_FAILED}: it timed out")
            except self._openai.APIConnectionError:
                return _UNREACHABLE
            except (AttributeError, IndexError, TypeError, ValueError):
                return Unscored(f"{REQUEST_FAILED}: the response is no chat completion")
            except self._openai.APIStatusError as error:
                status = error.status_code
                message = self._message(error.response.headers.get(REFUSED_LOCATION, error.body))
            else:
                self._dialect = dialect if len(replies) == count else replace(dialect, most_choices=len(replies))
                return replies
            self._stop_if_hopeless(status, message)
            if status in _BAD_REQUEST and dialect.limit == "max_tokens" and "max_completion_tokens" in message:
                dialect = replace(dialect, limit="max_completion_tokens")
            elif status in _BAD_REQUEST and count > 1:
                dialect = replace(dialect, most_choices=(count + 1) // 2)
            else:
                return Unscored(f"{REQUEST_FAILED}: HTTP {status}" + (f": {message}" if message else ""))

    def _complete(self, conversation: Conversation, limit: str, count: int) -> list[Reply | Unscored]:
        """Some models refuse even `n=1`."""
        options = {"temperature": 0, **conversation.options, limit: conversation.most_tokens}
        options |= {"n": count} if count > 1 else {}
        sent = {name: value for name, value in options.items() if value is not None and name not in self._settings.omit}
        choices = self._client.chat.completions.create(
            model=self._model, messages=conversation.messages, **sent
        ).choices
        if not choices:
            raise ValueError("it has no choices")
        return list(map(read_choice, choices[:count]))

    def _message(self, body: Any) -> str:
        """The server's own words, without the keys and passwords that it may quote."""
        if isinstance(body, dict):
            body = body.get("message") or body.get("detail") or body
        return " ".join(self._access.hide(str(body or "")).split())[:MESSAGE_CHARACTERS]

    def _stop_if_hopeless(self, status: int, message: str) -> None:
        """Raises where every other row would fail alike."""
        said = f"{self._where} says (HTTP {status}): {message.rstrip('.')}"
        if status in (*_BAD_REQUEST, 403) and _UNSUPPORTED.search(message):
            if re.search(r"\blogprobs\b", message, re.I):
                raise InsideRayError(f"{said}. Set api.logprobs=false, or read its answers with model.reader")
            if refused := [name for name in get_args(Omitted) if name != "n" and re.search(rf"\b{name}\b", message)]:
                names = ",".join(dict.fromkeys([*self._settings.omit, *refused]))
                raise InsideRayError(f"{said}. Leave it out with api.omit=[{names}]")
        if 300 <= status < 400:
            raise InsideRayError(
                f"{self._where} sends requests on to another server (HTTP {status}): {message}. "
                "If that one may have your texts, name it in api.base_url"
            )
        if status == 401:  # its message may quote a part of the key
            raise InsideRayError(f"{self._where} denies access (HTTP 401). {self._access.refusal}")
        if status == 403:
            raise InsideRayError(f"{said}. {self._access.refusal}")
        if status == 404:
            raise InsideRayError(f"{self._where} has no model {self._model} (HTTP 404). Name it with --model")


def _runs_of_draws(asked: Sequence[Conversation], most: int) -> list[list[Conversation]]:
    """Neighbours that differ in their seed alone can be one request, with the first one's seed."""
    runs: list[list[Conversation]] = []
    for conversation in asked:
        run = runs[-1] if runs else []
        if 0 < len(run) < most and _unseeded(conversation) == _unseeded(run[0]) and conversation not in run:
            run.append(conversation)
        else:
            runs.append([conversation])
    return runs


def _unseeded(conversation: Conversation) -> Conversation:
    return conversation._replace(options={**conversation.options, "seed": None})
