"""What an endpoint's error means: for one row, or for the whole run."""

import re
from typing import Any, get_args

from inside_ray.backends.access import Access
from inside_ray.config.schema import Api, Omitted
from inside_ray.errors import InsideRayError
from inside_ray.records import REQUEST_FAILED, Unscored

MESSAGE_CHARACTERS = 300
_UNSUPPORTED = re.compile(r"unsupported|not supported|does not support|not allowed|not enabled|deprecated", re.I)
# By OpenAI's codes, since a passing rate limit may speak of a quota too. Anthropic's has only words.
_NO_CREDIT = re.compile(r"insufficient_quota|billing_hard_limit|credit balance is too low")
_MODERATED = re.compile(r"moderat|flagged|guardrail|content.(policy|filter)", re.I)
_NO_ROOM = re.compile(r"max_tokens or model output limit was reached")


class Refusal(Exception):
    """Its words are the server's own, without the keys and passwords that it may quote."""

    def __init__(self, status: int, body: Any, access: Access) -> None:
        self.status = status
        self._access = access
        self._body = access.hide(str(body or ""))
        if isinstance(body, dict):
            body = body.get("message") or body.get("detail") or body
        self._message = " ".join(access.hide(str(body or "")).split())[:MESSAGE_CHARACTERS]

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422)

    @property
    def _may_be_about_a_parameter(self) -> bool:
        return self.is_bad_request or self.status == 403

    @property
    def is_moderation(self) -> bool:
        return bool(_MODERATED.search(self._body))

    @property
    def is_for_lack_of_tokens(self) -> bool:
        """OpenAI may answer so where all of them went on reasoning."""
        return self.is_bad_request and bool(_NO_ROOM.search(self._body))

    @property
    def unscored(self) -> Unscored:
        words = f": {self._message}" if self._message else ""
        return Unscored(f"{REQUEST_FAILED}: HTTP {self.status}{words}")

    @property
    def said(self) -> str:
        return f"{self._access.uri.public} says (HTTP {self.status}): {self._message.rstrip('.')}"

    def names(self, parameter: str) -> bool:
        is_named = bool(re.search(rf"\b{parameter}\b", self._body, re.I))
        return self._may_be_about_a_parameter and is_named

    def stop_if_hopeless(self, settings: Api, model: str) -> None:
        """Raises where every other row would fail alike."""
        where = self._access.uri.public
        if self.status == 402 or _NO_CREDIT.search(self._body):
            raise InsideRayError(
                f"{self.said}. The account is out of credit. Add some, and run the same command "
                "with this run's folder as --out: finished rows are kept"
            )
        if self._may_be_about_a_parameter and _UNSUPPORTED.search(self._message):
            words = re.findall(r"\w+", self._message.lower())
            if "logprobs" in words:
                raise InsideRayError(f"{self.said}. Set api.logprobs=false, or read its answers with model.reader")
            if refused := [name for name in get_args(Omitted) if name != "n" and name in words]:
                names = ",".join(dict.fromkeys([*settings.omit, *refused]))
                raise InsideRayError(f"{self.said}. Leave it out with api.omit=[{names}]")
        if 300 <= self.status < 400:
            raise InsideRayError(
                f"{where} sends requests on to another server (HTTP {self.status}): {self._message}. "
                "If that one may have your texts, name it in api.base_url"
            )
        if self.status == 401:  # its message may quote a part of the key
            raise InsideRayError(f"{where} denies access (HTTP 401). {self._access.refusal}")
        if self.status == 404:
            raise InsideRayError(f"{where} has no model {model} (HTTP 404). Name it with --model")
