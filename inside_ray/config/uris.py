"""The address of a server that we talk to, parsed so that its secrets are known."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError

HIDDEN = "[the key]"
LONG_SECRET = 8  # characters. A shorter one, such as the 1 of `?v=1`, is hidden only as a word
_PUNCTUATION = "%!$&()*+,;=:"  # that a password may hold as it is


@dataclass(frozen=True)
class Uri:
    public: str  # with no user, password or query
    scheme: str
    host: str | None
    port: int | None
    login: str = field(repr=False)  # `user:password`. This and the query are percent-encoded
    query: str = field(repr=False)

    @classmethod
    def parse(cls, text: object, setting: str) -> "Uri":
        """One with two readings is refused, and not shown: any of it may be a password."""
        refusal = InsideRayError(
            f"{setting} cannot be read as a URI. It is not shown, as it may hold a password. Write "
            "scheme://user:password@host:port/path, with any other / ? # @ [ ] or space as "
            "%2F %3F %23 %40 %5B %5D or %20"
        )
        if not isinstance(text, str) or not (text := text.strip()).isprintable():
            raise refusal
        try:
            parts = urlsplit(text)
            port = None if parts.scheme == "databricks" else parts.port  # its colon is a profile's
        except ValueError:
            raise refusal from None  # its message quotes a part
        login, _, server = parts.netloc.rpartition("@")
        is_file = text.startswith(("/", ".", "sqlite:///", "file:/"))
        if " " in server or (not is_file and "@" in parts.path + parts.query + parts.fragment):
            raise refusal
        if parts.scheme in ("http", "https") and not parts.hostname:
            raise refusal
        address, _, query = text.partition("?")
        return cls(
            public=address.replace(f"//{login}@", "//", 1),
            scheme=parts.scheme,
            host=parts.hostname,
            port=port,
            login=quote(login, _PUNCTUATION),
            query=quote(query, f"{_PUNCTUATION}/?"),
        )

    @property
    def origin(self) -> tuple[str, str | None, int | None]:
        return self.scheme, self.host, self.port or {"http": 80, "https": 443}.get(self.scheme)

    @property
    def whole(self) -> str:
        """With its secrets encoded, so `redact` finds their ends wherever a library quotes it."""
        address = self.public.replace("//", f"//{self.login}@", 1) if self.login else self.public
        return f"{address}?{self.query}" if self.query else address

    @property
    def basic_token(self) -> str:
        """What the user and password become in a request."""
        user, _, password = self.login.partition(":")
        return basic_token(unquote(user), unquote(password)) if self.login else ""

    @property
    def secrets(self) -> list[str]:
        values = [pair.partition("=")[2] or pair for pair in self.query.split("&")]
        return [*self.login.split(":", 1), self.basic_token, self.basic_token.rstrip("="), *values]


def basic_token(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def public_uri(text: str) -> str:
    """Of any text, for an earlier release stored some that cannot be parsed."""
    try:
        return Uri.parse(text, "").public
    except InsideRayError:
        return re.sub(r"(?s)^(\w[\w+.-]*://)?.*@", r"\1", text).partition("?")[0]


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """A server or a library may quote a secret as it was sent, decoded, or encoded anew."""
    decoded = {form(secret) for secret in secrets for form in (str, unquote, unquote_plus)}
    spellings = {
        spelling
        for secret in decoded
        if secret.strip()
        for spelling in (
            *(secret, quote(secret), quote(secret, ""), quote_plus(secret)),
            *(json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace("/", r"\/")),
        )
    }
    patterns = [
        re.escape(spelling) if len(spelling) >= LONG_SECRET else rf"(?<!\w){re.escape(spelling)}(?!\w)"
        for spelling in sorted(spellings, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), HIDDEN, redact(text)) if patterns else redact(text)
