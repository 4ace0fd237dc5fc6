"""Chat requests to an OpenAI-compatible endpoint. The server's own messages are never kept: they may quote the key."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from inside_ray.backends.base import Conversation, Reply
from inside_ray.config.schema import Api
from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError, import_extra
from inside_ray.records import Unscored

_UNREACHABLE = Unscored("the request failed: no connection")


class ChatClient:
    def __init__(self, settings: Api, model: str) -> None:
        self._openai = import_extra("openai", "api")
        self._settings, self._model = settings, model
        self._where = redact(str(settings.base_url))
        self._client = self._openai.OpenAI(
            base_url=settings.base_url,
            api_key=os.environ.get(settings.key_variable, "").strip() or "none",  # local servers want none
            timeout=settings.timeout,
            max_retries=settings.retries,
        )

    def chat(self, asked: Sequence[Conversation]) -> list[Reply | Unscored]:
        """The reply to each conversation, within its number of tokens."""
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            replies = list(pool.map(self._ask, asked))
        if replies and all(reply is _UNREACHABLE for reply in replies):
            raise InsideRayError(f"nothing answers at api.base_url={self._where}")
        return replies

    def _ask(self, conversation: Conversation) -> Reply | Unscored:
        options = {"temperature": 0} | {
            name: value for name, value in conversation.options.items() if value is not None
        }
        try:
            choice = self._client.chat.completions.create(
                model=self._model,
                messages=conversation.messages,
                max_completion_tokens=conversation.most_tokens,
                **options,
            ).choices[0]
            tokens = tuple(
                (str(one.token), float(one.logprob)) for one in getattr(choice.logprobs, "content", None) or ()
            )
            return Reply(str(choice.message.content or ""), choice.finish_reason == "length", tokens)
        except self._openai.APITimeoutError:
            return Unscored("the request failed: it timed out")
        except self._openai.APIConnectionError:
            return _UNREACHABLE
        except self._openai.APIStatusError as error:
            status = error.status_code
        except (AttributeError, IndexError, TypeError, ValueError):
            return Unscored("the request failed: the response is no chat completion")
        if status in (401, 403):
            raise InsideRayError(f"{self._where} refuses the key in {self._settings.key_variable} (HTTP {status})")
        if status == 404:
            raise InsideRayError(f"{self._where} has no model {self._model} (HTTP 404). Name it with --model")
        return Unscored(f"the request failed: HTTP {status}")
