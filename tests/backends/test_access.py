"""Which server gets which key."""

import base64
from pathlib import Path

import httpx2
import pytest

from inside_ray.backends.base import Conversation
from inside_ray.backends.client import ChatClient
from inside_ray.config.load import build_config, read_settings
from inside_ray.config.schema import Api
from inside_ray.errors import InsideRayError
from tests.backends.providers import choice, provider

OPENAI = {
    "OPENAI_API_KEY": "sk-openai-own",
    "OPENAI_ADMIN_KEY": "admin-openai-own",
    "OPENAI_ORG_ID": "org-openai-own",
    "OPENAI_PROJECT_ID": "project-openai-own",
    "OPENAI_CUSTOM_HEADERS": "X-Team: team-openai-own",
}
RELEASED_CONFIG = Path(__file__).parents[1] / "formats" / "1" / "scored" / "config.yaml"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name, value in (OPENAI | {"MY_KEY": "sk-for-my-server"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def sent(monkeypatch):
    """The headers of a request that never leaves the process."""
    requests = []

    def answer(transport, request):
        requests.append(request)
        return httpx2.Response(200, json={"choices": [choice("Ann")]})

    def headers(api):
        ask(api)
        return requests[-1].headers

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", answer)
    return headers


def ask(api):
    (reply,) = ChatClient(api, "m").chat([Conversation([{"role": "user", "content": "Who?"}], 5, {})])
    return reply


def api_of(server, **values):
    return Api(base_url=server.settings["api.base_url"], retries=0, **values)


@pytest.mark.parametrize("url", ["https://api.openai.com/v1", "https://eu.api.openai.com:443/v1"])
def test_openai_gets_its_key_and_ids(sent, url):
    headers = sent(Api(base_url=url))
    assert headers["authorization"] == "Bearer sk-openai-own"
    assert headers["openai-organization"] == "org-openai-own"
    assert headers["openai-project"] == "project-openai-own"


@pytest.mark.parametrize(
    "url",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.example.invalid/v1",
        "https://api.openai.com@example.invalid/v1",
        "https://example.invalid/api.openai.com",
    ],
)
def test_nothing_of_openais_goes_over_plain_http_or_to_a_host_that_looks_like_it(sent, url):
    assert "openai-own" not in str(dict(sent(Api(base_url=url))))


@pytest.mark.parametrize(("variable", "key"), [("MY_KEY", "sk-for-my-server"), ("OPENAI_API_KEY", "sk-openai-own")])
def test_another_server_gets_the_named_key_and_nothing_else(sent, variable, key):
    headers = dict(sent(Api(base_url="http://127.0.0.1/v1", key_variable=variable)))
    assert headers.pop("authorization") == f"Bearer {key}"
    assert "openai-own" not in str(headers)


def test_the_default_that_a_release_wrote_down_names_no_key(sent):
    assert "key_variable: OPENAI_API_KEY" in RELEASED_CONFIG.read_text()
    config = build_config(read_settings(RELEASED_CONFIG) | {"api.base_url": "http://127.0.0.1/v1"})
    assert "openai-own" not in str(dict(sent(config.api)))


def test_a_users_own_config_may_name_openais_key(tmp_path):
    (tmp_path / "mine.yaml").write_text("api.key_variable: OPENAI_API_KEY")
    assert build_config(read_settings(tmp_path / "mine.yaml")).api.key_variable == "OPENAI_API_KEY"


@pytest.mark.parametrize(("variable", "advice"), [(None, "api.key_variable=NAME"), ("NO_KEY", "NO_KEY is not set")])
def test_a_401_says_how_to_give_a_key(variable, advice):
    with provider(lambda body: (401, "no")) as server, pytest.raises(InsideRayError, match=advice):
        ask(api_of(server, key_variable=variable))


def test_a_password_and_a_query_reach_the_server_and_are_taken_out_of_its_echo():
    token = base64.b64encode(b"me:pa/ss word").decode()
    echo = f"bad Basic {token} for pa/ss word at /v1?key=a%2Bb+query-key, which is a+b query-key; try 11 times"
    with provider(lambda body: (400, echo)) as server:
        url = f"http://me:pa%2Fss word@127.0.0.1:{server.server_port}/v1?key=a%2Bb+query-key&v=1"
        reason = ask(Api(base_url=url, retries=0)).reason
    path, headers = server.requests[0]
    assert path == "/v1/chat/completions?key=a%2Bb+query-key&v=1"
    assert headers["Authorization"] == f"Basic {token}"
    assert reason.endswith("bad Basic [the key] for [the key] at /v1?key=[the key], which is [the key]; try 11 times")


def test_a_redirect_to_another_server_takes_nothing_there():
    with provider(lambda body: [choice("Ann")]) as other:
        place = other.settings["api.base_url"]
        with provider(lambda body: (307, place)) as server, pytest.raises(InsideRayError, match=place):
            ask(api_of(server, key_variable="MY_KEY"))
    assert not other.requests


def test_a_redirect_within_the_server_is_followed():
    with provider(lambda body: [choice("Ann")] if len(server.asked) > 1 else (307, "/v2")) as server:
        assert ask(api_of(server)).text == "Ann"
