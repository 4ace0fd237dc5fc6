"""Who may ask: anyone on this machine, or else whoever has the token."""

import ipaddress
import os
import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

from inside_ray.config.schema import Serve
from inside_ray.errors import InsideRayError
from inside_ray.serving.messages import Failure

_PUBLIC = ("/", "/health", "/openapi.json")  # they hold nothing of the user's


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_token(settings: Serve) -> str | None:
    token = os.environ.get(settings.token_variable, "").strip()
    if not token and not is_loopback(settings.host):
        raise InsideRayError(
            f"--host {settings.host} is open to other machines, so it needs a bearer token. "
            f"Put a long random one in the environment variable {settings.token_variable}"
        )
    return token or None


def refusal(token: str | None, path: str, headers: Mapping[str, str]) -> Failure | None:
    """With no token, a web page elsewhere could reach us by pointing its own name at loopback. `Host` shows that."""
    if path in _PUBLIC:
        return None
    if token is None:
        if is_loopback(_host_name(headers.get("host", "localhost"))):
            return None
        return Failure(403, "with no token set, the server answers only to localhost or a loopback address")
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode("latin-1"), token.encode()):
        return None
    return Failure(401, "this needs the header Authorization: Bearer TOKEN")


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
