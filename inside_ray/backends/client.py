"""Chat requests to an OpenAI-compatible endpoint. Its refusals teach how it wants to be asked."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Any

from inside_ray.backends.access import REFUSED_LOCATION, Access
from inside_ray.backends.base import Conversation, Reply
from inside_ray.backends.refusals import Refusal
from inside_ray.backends.replies import ONLY_THOUGHT, read_choice
from inside_ray.config.schema import Api
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.progress import report
from inside_ray.records import REQUEST_FAILED, Unscored

# vLLM and llama.cpp fill in what a request leaves out, from the model's files or their own flags.
_NEUTRAL = {
    "repetition_penalty": 1.0,
    "repeat_penalty": 1.0,  # llama.cpp's name for it
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "min_p": 0.0,
}
_UNREACHABLE = Unscored(f"{REQUEST_FAILED}: no connection")
Replies = list[Reply | Unscored]


@dataclass(frozen=True)
class _Dialect:
    """Where servers differ, in ways that need no setting."""

    # Ollama and llama-cpp-python ignore max_completion_tokens, reasoning models refuse this,
    # and OpenAI refuses both at once.
    limit: str = "max_tokens"
    most_choices: int = 128  # `n`. Some refuse it, some ignore it, and llama.cpp has only its slots
    left_out: frozenset[str] = frozenset()


class ChatClient:
    def __init__(self, settings: Api, model: str, *, needs_logprobs: bool = True) -> None:
        self._openai = import_extra("openai", "api")
        self._settings = settings
        self._model = model
        self._access = Access(settings)
        hooks = {"request": [self._access.sign], "response": [self._access.stay]}
        self._client = self._openai.OpenAI(
            base_url=self._access.uri.public,
            api_key=self._access.key,
            http_client=self._openai.DefaultHttpxClient(event_hooks=hooks),
            timeout=settings.timeout,
            max_retries=settings.retries,
        )
        self._dialect = _Dialect(left_out=frozenset(settings.omit))
        if "n" in settings.omit:
            self._dialect = replace(self._dialect, most_choices=1)
        # A server that refuses one of these is asked without it.
        self._optional = {*_NEUTRAL, "top_k"} | (set() if needs_logprobs else {"logprobs"})
        self._accepted: set[str] = set()  # the parameters of requests that have worked

    def chat(self, asked: Sequence[Conversation]) -> Replies:
        """The reply to each conversation, within its number of tokens."""
        runs = _runs_of_draws(asked, self._dialect.most_choices)
        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            pending = [pool.submit(self._ask_all, draws) for draws in runs]
            for done, future in enumerate(as_completed(pending), 1):
                future.result()  # an error that stops the run does so at once
                report(done / len(pending))
            replies = [reply for future in pending for reply in future.result()]
        finally:
            pool.shutdown(cancel_futures=True)
        if replies and all(reply is _UNREACHABLE for reply in replies):
            raise InsideRayError(f"nothing answers at api.base_url={self._access.uri.public}")
        return replies

    def _ask_all(self, draws: Sequence[Conversation]) -> Replies:
        replies: Replies = []
        while left := len(draws) - len(replies):
            found = self._ask(draws[len(replies)], left)
            replies += [found] * left if isinstance(found, Unscored) else found
        return replies

    def _ask(self, conversation: Conversation, wanted: int) -> Replies | Unscored:
        """At least one of the wanted replies, or why not. A dialect is kept once it works."""
        dialect = self._dialect
        while True:
            count = min(wanted, dialect.most_choices)
            options = _options(conversation, dialect, count)
            try:
                replies = self._complete(conversation, options)
            except Refusal as refusal:
                if refusal.is_for_lack_of_tokens:
                    self._keep(dialect, options)
                    return ONLY_THOUGHT
                if other := self._other_dialect(dialect, options, refusal):
                    dialect = other
                    continue
                if refusal.status == 403 and not refusal.is_moderation and self._is_locked_out():
                    raise InsideRayError(f"{refusal.said}. {self._access.refusal}") from None
                return refusal.unscored
            if isinstance(replies, list):
                if len(replies) < count:  # the server ignores `n`
                    dialect = replace(dialect, most_choices=len(replies))
                self._keep(dialect, options)
            return replies

    def _keep(self, dialect: _Dialect, options: dict[str, Any]) -> None:
        self._dialect = replace(dialect, left_out=dialect.left_out | self._dialect.left_out)
        self._accepted = self._accepted | options.keys()

    def _other_dialect(self, dialect: _Dialect, options: dict[str, Any], refusal: Refusal) -> _Dialect | None:
        """The next to try, if the way of asking may be at fault. Raises if no request can work."""
        suspects = (options.keys() & self._optional) - self._accepted
        if named := set(filter(refusal.names, suspects)):
            return replace(dialect, left_out=dialect.left_out | named)
        refusal.stop_if_hopeless(self._settings, self._model)
        if not refusal.is_bad_request:
            return None
        if dialect.limit == "max_tokens" and refusal.names("max_completion_tokens"):
            return replace(dialect, limit="max_completion_tokens")
        if "n" in options:
            return replace(dialect, most_choices=(options["n"] + 1) // 2)
        if suspects:  # the server does not say what it refuses, and it was not `n` alone
            left_out = dialect.left_out | suspects
            return replace(dialect, left_out=left_out, most_choices=self._dialect.most_choices)
        return None

    def _is_locked_out(self) -> bool:
        """A 403 is for the key, or for one prompt. A harmless prompt tells which."""
        greeting = Conversation([{"role": "user", "content": "Hello"}], 16)
        options = _options(greeting, self._dialect, 1)
        try:
            return isinstance(self._complete(greeting, options), Unscored)
        except Refusal as refusal:
            return not refusal.is_bad_request

    def _complete(self, conversation: Conversation, options: dict[str, Any]) -> Replies | Unscored:
        """Raises a `Refusal` where the server answers with an error."""
        try:
            response = self._client.chat.completions.create(
                model=self._model, messages=conversation.messages, extra_body=options
            )
            choices = (response.choices or [])[: options.get("n", 1)]
            # Once a model has begun, OpenRouter's status is 200, and any error is in the body.
            for error in (getattr(part, "error", None) for part in (response, *choices)):
                if error and isinstance(error["code"], int):
                    raise Refusal(error["code"], error, self._access)
            if not choices:
                raise ValueError("it has no choices")
            details = getattr(response.usage, "completion_tokens_details", None)
            has_thought = bool(getattr(details, "reasoning_tokens", 0))  # OpenAI only counts it
            return [read_choice(choice, has_thought) for choice in choices]
        except self._openai.APITimeoutError:
            return Unscored(f"{REQUEST_FAILED}: it timed out")
        except self._openai.APIConnectionError:
            return _UNREACHABLE
        except self._openai.APIStatusError as error:
            body = error.response.headers.get(REFUSED_LOCATION, error.body)
            raise Refusal(error.status_code, body, self._access) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            return Unscored(f"{REQUEST_FAILED}: the response is no chat completion")


def _options(conversation: Conversation, dialect: _Dialect, count: int) -> dict[str, Any]:
    options = {"temperature": 0, **_NEUTRAL, **conversation.options}
    options[dialect.limit] = conversation.most_tokens
    if count > 1:  # some models refuse even `n=1`
        options["n"] = count
    given = {name: value for name, value in options.items() if value is not None}
    return {name: value for name, value in given.items() if name not in dialect.left_out}


def _runs_of_draws(asked: Sequence[Conversation], most: int) -> list[list[Conversation]]:
    """Neighbours that differ in their seed alone can be one request, with the first one's seed."""
    runs: list[list[Conversation]] = []
    for conversation in asked:
        run = runs[-1] if runs else []
        is_alike = bool(run) and conversation.without("seed") == run[0].without("seed")
        if is_alike and len(run) < most and conversation not in run:
            run.append(conversation)
        else:
            runs.append([conversation])
    return runs
