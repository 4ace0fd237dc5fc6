"""What a request to an endpoint carries beside its body. Each key goes to its own server alone."""

import os
from typing import Any

from inside_ray.config.schema import Api
from inside_ray.config.uris import Uri, without_secrets
from inside_ray.errors import InsideRayError

OPENAI_HOST = "api.openai.com"
OPENAI_KEY = "OPENAI_API_KEY"
REFUSED_LOCATION = "x-inside-ray-refused-location"
# The openai client fills others from the environment: the organisation, the project, and any that
# OPENAI_CUSTOM_HEADERS lists. Naming those that may go also holds for any that it adds later.
_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "cookie", "user-agent")


def endpoint_uri(settings: Api) -> Uri:
    uri = Uri.parse(settings.base_url, "api.base_url")
    if uri.scheme not in ("http", "https"):
        raise InsideRayError("api.base_url must start with http:// or https://")
    return uri


class Access:
    """Its `sign` and `stay` are hooks for the HTTP client, which calls them for redirects too."""

    def __init__(self, settings: Api) -> None:
        self.uri = endpoint_uri(settings)
        scheme, host, port = self.uri.origin
        # Its regional servers are subdomains, such as eu.api.openai.com.
        self._is_openai = (scheme, port) == ("https", 443) and f".{host}".endswith(f".{OPENAI_HOST}")
        self._variable = settings.key_variable or (OPENAI_KEY if self._is_openai else None)
        self._key = os.environ.get(self._variable, "").strip() if self._variable else ""

    @property
    def key(self) -> str:
        return self._key or "none"  # local servers want none, but the client does

    def sign(self, request: Any) -> None:
        if not self._is_openai:
            for name in set(request.headers) - set(_HEADERS):
                del request.headers[name]
            request.headers["authorization"] = f"Bearer {self.key}"
        if self.uri.login:
            request.headers["authorization"] = f"Basic {self.uri.basic_token}"
        if self.uri.query and not request.url.query:  # in the base URL, it would swallow the path
            request.url = request.url.copy_with(query=self.uri.query.encode())

    def stay(self, response: Any) -> None:
        """A redirect to another server is not followed: the texts and keys would go along."""
        if response.has_redirect_location:
            here = response.request.url
            there = here.join(response.headers["location"])
            if (there.scheme, there.host, there.port) != (here.scheme, here.host, here.port):
                response.headers[REFUSED_LOCATION] = response.headers.pop("location")

    def hide(self, text: str) -> str:
        """A proxy may quote OpenAI's key though it was not sent one: it has its own copy."""
        return without_secrets(text, [self._key, os.environ.get(OPENAI_KEY, ""), *self.uri.secrets])

    @property
    def refusal(self) -> str:
        """What a 401 or 403 means, and what to change."""
        if self.uri.login:
            return "It refuses the user and password in api.base_url"
        if self._key:
            return f"It refuses the key in {self._variable}. Mend it, or name another with api.key_variable"
        if self._variable:
            return f"It got no key, since {self._variable} is not set where the model is asked"
        return (
            f"{OPENAI_KEY} goes to OpenAI alone. Put this server's key in an "
            "environment variable, and name that with api.key_variable=NAME"
        )
