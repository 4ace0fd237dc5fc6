"""`/v1/chat/completions`, with the real `openai` client before it and a mock upstream behind it."""

import asyncio
import json
import socket
import threading
from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace

import httpx2
import openai
import pytest

from inside_ray.cli.main import main
from inside_ray.data.sources import Reading, read_rows
from inside_ray.planning.make import plan_server
from inside_ray.serving import outlet
from inside_ray.serving import upstream as real_upstream
from inside_ray.serving.messages import Failure
from tests.served import call, served
from tests.serving.chat_mock import (
    DONE,
    USAGE,
    break_off,
    chunk,
    chunks,
    completion,
    saying,
    upstream,
    wait_for_hang_up,
)
from tests.tiny import settings

SOURCE = "Ann is in Rome. Bob lands on Friday. Eve is in Oslo."
MESSAGES = [{"role": "system", "content": SOURCE}, {"role": "user", "content": "Where is everyone?"}]
ANSWER = "Ann is in Rome. Bob lands on Monday. Eve is in Oslo."
REPAIRED = "Ann is in Rome. Eve is in Oslo."
CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": '{"for": "Zed"}'}}
KEY = "sk-the-upstreams-key"
both_ways = pytest.mark.parametrize("stream", [False, True])


@contextmanager
def proxy(**values):
    chosen = {"tagger__name": "not_in_source", "serve__routes": "chat", "serve__on_flag": "drop"} | values
    with upstream() as mock, served(settings(api__base_url=mock.url, **chosen)) as (url, gate):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="our-token", max_retries=0, timeout=30)
        with client:
            yield SimpleNamespace(mock=mock, url=f"{url}/v1/chat/completions", gate=gate, client=client)


@pytest.fixture(scope="module")
def proxies():
    """One for each `serve.on_flag`, started on first use."""
    with ExitStack() as stack:
        started = cache(lambda on_flag: stack.enter_context(proxy(serve__on_flag=on_flag)))

        def before(answer, on_flag="drop"):
            front = started(on_flag)
            front.mock.answer = answer if callable(answer) else lambda _: answer
            front.mock.asked.clear()
            front.mock.waiting.clear()
            front.mock.hung_up.clear()
            return front

        yield before


def create(front, messages=MESSAGES, **options):
    return front.client.chat.completions.create(model="m", messages=messages, **options)


def ask(front, stream, index=0, **options):
    """What a client has of one choice in the end."""
    reply = create(front, stream=stream, **options)
    events = [event.to_dict() for event in (reply if stream else [reply])]
    parts = [part for event in events for part in event["choices"] if part["index"] == index]
    messages = [part["delta" if stream else "message"] for part in parts]
    return SimpleNamespace(
        text="".join(message.get("content") or "" for message in messages),
        calls=[made for message in messages for made in message.get("tool_calls") or ()],
        ending=parts[-1]["finish_reason"],
        verdicts=parts[-1]["inside_ray"],
        events=events,
    )


def until_it_fails(front):
    texts = []
    with pytest.raises(openai.APIError) as raised:
        for event in create(front, stream=True):
            texts += [part.delta.content or "" for part in event.choices]
    return "".join(texts), raised.value.message


@both_ways
@pytest.mark.parametrize(
    ("on_flag", "text", "ending"),
    [
        ("report", ANSWER, "stop"),
        ("drop", REPAIRED, "stop"),
        ("mark", ANSWER.replace("Monday.", "Monday. [unsupported]"), "stop"),
        ("stop", "Ann is in Rome.", "content_filter"),
        ("retry", REPAIRED, "stop"),
    ],
)
def test_the_openai_client_gets_a_guarded_answer_with_its_verdicts(proxies, stream, on_flag, text, ending):
    got = ask(proxies(saying(ANSWER), on_flag), stream)
    assert (got.text.strip(), got.ending) == (text, ending)
    assert got.verdicts["flagged"] is True
    assert [sentence["verdict"] for sentence in got.verdicts["sentences"][:2]] == ["supported", "unsupported"]
    assert got.verdicts["sentences"][1]["evidence"] == "Bob lands on Friday."
    assert ("Monday" in json.dumps(got.events)) == ("Monday" in text)


@both_ways
def test_unknown_fields_and_usage_pass_through_both_ways(proxies, stream):
    front = proxies(saying(ANSWER))
    got = ask(front, stream, extra_body={"min_p": 0.1})
    assert front.mock.asked == [{"model": "m", "messages": MESSAGES, "stream": stream, "min_p": 0.1}]
    assert all(event["own_field"] == {"kept": True} for event in got.events)
    assert got.events[-1]["usage"] == USAGE


def test_a_sentence_goes_out_before_the_answer_is_whole_and_a_silent_stream_is_kept_alive(proxies, monkeypatch):
    monkeypatch.setattr(outlet, "KEEP_ALIVE_SECONDS", 0.02)
    go_on = threading.Event()
    front = proxies([*chunks("Ann is in Rome. Eve is in Oslo. Bob"), lambda _: go_on.wait(60), DONE])
    streaming = front.client.chat.completions.with_streaming_response
    with streaming.create(model="m", messages=MESSAGES, stream=True) as reply:
        lines = reply.iter_lines()
        assert any("Rome" in line for line in lines)
        assert ": keep-alive" in lines
        go_on.set()
        *_, last, done = filter(lambda line: line.startswith("data"), lines)
    assert "inside_ray" in last
    assert done == DONE


@both_ways
@pytest.mark.parametrize(("on_flag", "first"), [("drop", REPAIRED), ("stop", "Ann is in Rome.")])
def test_each_of_several_choices_is_guarded_by_itself(proxies, stream, on_flag, first):
    other = "Eve is in Oslo. Bob lands on Friday. Ann is in Rome."
    mixed = [event for pair in zip(chunks(ANSWER), chunks(other, 1), strict=True) for event in pair]
    steps = [*mixed, chunk(ending="stop"), chunk(index=1, ending="stop"), DONE]
    front = proxies(steps if stream else completion(ANSWER, other), on_flag)
    assert ask(front, stream, n=2).text.strip() == first
    assert ask(front, stream, n=2, index=1).text == other


@both_ways
@pytest.mark.parametrize(("text", "left", "flagged"), [(ANSWER, REPAIRED, True), ("", "", None)])
def test_tool_calls_pass_unchanged_and_the_text_beside_them_is_guarded(proxies, stream, text, left, flagged):
    steps = [*chunks(text), chunk(tool_calls=[CALL]), chunk(ending="tool_calls"), DONE]
    got = ask(proxies(steps if stream else completion(text or None, ending="tool_calls", tool_calls=[CALL])), stream)
    assert (got.text, got.calls, got.ending) == (left, [CALL], "tool_calls")
    assert got.verdicts["flagged"] is flagged


@both_ways
@pytest.mark.parametrize("on_flag", ["drop", "report"])
def test_only_a_guard_withholds_the_fields_that_repeat_or_draft_the_text(proxies, stream, on_flag):
    leaks = {"logprobs": {"content": [{"token": "Monday", "logprob": -1}]}, "reasoning_content": "Say Monday"}
    steps = [chunk(ANSWER, **leaks), chunk(ending="stop"), DONE]
    if on_flag == "drop":
        steps.insert(-1, chunk() | {"choices": [], "__verbose": {"content": ANSWER}})
    got = ask(proxies(steps if stream else completion(ANSWER, **leaks), on_flag), stream)
    assert json.dumps(got.events).count("Monday") == (0 if on_flag == "drop" else 4)
    assert got.verdicts["withheld_fields"] == (list(leaks) if on_flag == "drop" else [])


@both_ways
def test_a_thought_before_the_answer_is_neither_judged_nor_let_through_a_guard(proxies, stream):
    text = "<think> Perhaps Zed is on Mars. </think> Ann is in Rome."
    reported = ask(proxies(saying(text), "report"), stream)
    assert (reported.text, reported.verdicts["flagged"]) == (text, False)
    assert ask(proxies(saying(text)), stream).text == "Ann is in Rome."


@both_ways
def test_json_goes_out_whole_or_not_at_all(proxies, stream):
    as_json = {"response_format": {"type": "json_object"}}
    right = json.dumps({"Ann": REPAIRED})
    assert ask(proxies(saying(right)), stream, **as_json).text == right
    wrong = ask(proxies(saying(json.dumps({"Ann": ANSWER}))), stream, **as_json)
    assert (wrong.text, wrong.ending) == ("", "content_filter")


@both_ways
def test_retry_names_the_flagged_sentences_once_and_a_faithful_answer_is_not_asked_again(proxies, stream):
    front = proxies(saying(ANSWER, SOURCE), "retry")
    got = ask(front, stream)
    assert (got.text, got.verdicts["asked_again"], got.verdicts["first_usage"]) == (SOURCE, True, USAGE)
    *earlier, correction = front.mock.asked[1]["messages"]
    assert earlier == [*MESSAGES, {"role": "assistant", "content": ANSWER}]
    assert "- Bob lands on Monday.\n" in correction["content"]
    assert "Rome" not in correction["content"]
    assert ask(front, stream).text == SOURCE
    assert len(front.mock.asked) == 3


@both_ways
def test_with_no_source_the_answer_passes_as_unscored(proxies, stream):
    got = ask(proxies(saying(ANSWER)), stream, messages=MESSAGES[1:])
    assert (got.text, got.verdicts["flagged"]) == (ANSWER, None)
    assert "no source" in got.verdicts["unscored"]


def test_a_conversation_that_cannot_be_read_is_unscored_and_a_guard_refuses_it(proxies):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [MESSAGES[0], {"role": "user", "content": [picture]}]
    assert ask(proxies(saying(ANSWER), "report"), False, messages=messages).verdicts["unscored"]
    front = proxies(saying(ANSWER))
    with pytest.raises(openai.UnprocessableEntityError):
        create(front, messages)
    assert not front.mock.asked


def test_a_report_passes_content_in_parts_on_as_unscored(proxies):
    parts = [{"type": "text", "text": ANSWER}]
    (choice,) = call(proxies(completion(parts), "report").url, {"messages": MESSAGES})[1]["choices"]
    assert choice["message"]["content"] == parts
    assert choice["inside_ray"]["flagged"] is None


@both_ways
def test_the_upstreams_error_keeps_its_status_body_and_retry_after(proxies, stream):
    error = {"message": 'Slow down: "https://example.org/limits"', "type": "rate_limit", "code": 429}
    with pytest.raises(openai.RateLimitError) as raised:
        create(proxies((429, {"error": error}, {"Retry-After": "7", "Set-Cookie": "a=b"})), stream=stream)
    assert raised.value.body == error
    assert raised.value.response.headers["Retry-After"] == "7"
    assert "Set-Cookie" not in raised.value.response.headers


@pytest.mark.parametrize(
    ("end", "said"),
    [
        ([break_off], "broke off"),
        ([], "broke off"),
        (["data: {"], "no chat completion"),
        ([{"choices": [7]}], "no chat completion"),
        ([chunk([{"type": "text", "text": "Monday."}])], "not a text"),
        ([{"error": {"message": "Out of memory"}}, DONE], "Out of memory"),
    ],
)
def test_a_stream_that_fails_ends_in_an_error_and_what_was_held_stays_so(proxies, end, said):
    text, message = until_it_fails(proxies([*chunks("Ann is in Rome. Bob lands on Monday"), *end]))
    assert text.strip() == "Ann is in Rome."
    assert said in message


def test_when_the_check_fails_a_guard_lets_nothing_out_and_a_report_says_unscored(proxies, monkeypatch):
    async def lost(rows):
        return Failure(503, "the replica was lost")

    guarding = proxies(saying(ANSWER))
    reporting = proxies(saying(ANSWER), "report")
    for front in (guarding, reporting):
        monkeypatch.setattr(front.gate, "ask", lost)
    assert until_it_fails(guarding) == ("", "the answer could not be checked: the replica was lost")
    assert call(guarding.url, {"messages": MESSAGES})[0] == 503
    got = ask(reporting, True)
    assert (got.text, got.verdicts["flagged"]) == (ANSWER, None)
    assert "the replica was lost" in got.verdicts["unscored"]


@pytest.mark.parametrize("answer", [wait_for_hang_up, [chunk("Ann"), wait_for_hang_up]])
def test_a_client_that_hangs_up_ends_the_upstream_request(proxies, answer):
    front = proxies(lambda _: answer)
    body = json.dumps({"messages": MESSAGES})
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", front.client.base_url.port)) as client:
        client.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        assert front.mock.waiting.wait(30)
        assert not front.mock.hung_up.is_set()
    assert front.mock.hung_up.wait(30)


def test_stop_ends_the_upstream_request(proxies):
    front = proxies([*chunks(ANSWER), wait_for_hang_up], "stop")
    assert ask(front, True).ending == "content_filter"
    assert front.mock.hung_up.wait(30)


def test_only_the_body_goes_upstream_and_the_upstreams_key_never_comes_back(monkeypatch, caplog, capfd):
    monkeypatch.setenv("INSIDE_RAY_TOKEN", "our-token")
    monkeypatch.setenv("THEIR_KEY", KEY)
    with proxy(api__key_variable="THEIR_KEY") as front, upstream(saying("")) as other:
        quoting = {"error": {"message": f"No {KEY}. See https://example.org/?key={KEY}"}}
        answers = [
            completion(REPAIRED) | {"echo": KEY},
            (400, quoting, {"X-Request-Id": KEY}),
            (401, {"error": {"message": f"No {KEY[:9]}***"}}, {}),
            [quoting],
            (307, {}, {"Location": f"{other.url}/chat/completions"}),
        ]
        front.mock.answer = lambda _: answers.pop(0)
        headers = {"Authorization": "Bearer our-token", "Cookie": "our-token", "Api_Key": "our-token"}
        headers |= {"Host": other.url.split("/")[2], "X_Forwarded_Host": "our-token"}
        replies = [call(f"{front.url}?key=our-token", {"messages": MESSAGES}, **headers) for _ in range(5)]
        assert call(front.url, {"messages": MESSAGES})[0] == 401
    assert [status for status, _ in replies] == [200, 400, 401, 200, 502]
    assert not other.asked
    assert [path for path, _ in front.mock.requests] == ["/v1/chat/completions"] * 5
    assert {sent["Authorization"] for _, sent in front.mock.requests} == {f"Bearer {KEY}"}
    assert not any("our-token" in str(sent) for _, sent in front.mock.requests)
    assert KEY[:9] not in f"{replies} {caplog.text} {capfd.readouterr()}"


def test_openai_gets_its_own_key_with_no_setting(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    sent = []
    hosted = real_upstream.Upstream(settings(api__base_url="https://api.openai.com/v1").api, 1)
    in_memory = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(200))
    monkeypatch.setattr(hosted, "_client", httpx2.AsyncClient(transport=in_memory, trust_env=False))

    async def send():
        async with hosted.ask(b"{}"):
            pass

    asyncio.run(send())
    assert [request.headers["authorization"] for request in sent] == [f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        (b"{", "application/json", 400),
        (b"[" * 10_000, "application/json", 400),
        ({"messages": "Hi"}, "application/json", 400),
        ({"messages": [{"role": "system", "content": "Half a pair: \ud83d."}]}, "application/json", 422),
        ({"messages": MESSAGES}, "text/plain", 415),
        ({"messages": MESSAGES, "user": "x" * 270_000}, "application/json", 413),
    ],
    ids=range(6),
)
def test_a_bad_request_is_refused_in_openais_form_and_is_not_passed_on(proxies, body, kind, status):
    front = proxies(saying(ANSWER))
    found = call(front.url, body, Content_Type=kind)
    assert (found[0], found[1]["error"]["type"]) == (status, "inside_ray_error")
    assert not front.mock.asked


def test_a_reply_past_the_limit_is_an_error(proxies, monkeypatch):
    monkeypatch.setattr(real_upstream, "MOST_REPLY_BYTES", 100)
    front = proxies(saying(ANSWER))
    assert call(front.url, {"messages": MESSAGES})[0] == 502
    assert "past the limit" in until_it_fails(front)[1]


def test_kept_exchanges_are_private_and_read_as_the_rows_that_were_checked(tmp_path):
    path = tmp_path / "kept" / "chats.jsonl"
    with proxy(serve__exchanges=str(path), serve__on_flag="retry") as front:
        front.mock.answer = saying(ANSWER)
        ask(front, True)
    rows = list(read_rows(settings(data__sources=[str(path)]).data, Reading.SUMMARIES))
    assert [(row.source, row.question, row.text) for row in rows] == [(SOURCE, "Where is everyone?", ANSWER)] * 2
    assert [dict(row.extra).get("sent", "") for row in rows] == ["", REPAIRED]
    assert path.stat().st_mode & 0o077 == 0


def test_an_endpoint_adds_the_route_and_alone_it_plans_no_detector():
    endpoint = {"api__base_url": "http://127.0.0.1:9/v1", "tagger__name": "all_o"}
    assert "chat" not in settings().served_routes
    assert "chat" in settings(**endpoint).served_routes
    assert plan_server(settings(**endpoint, serve__routes="chat")).checking is None


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["serve.routes=chat"], "api.base_url"),
        (["serve.on_flag=drop"], "api.base_url"),
        (["api.base_url=http://127.0.0.1:9/v1", "serve.routes=tag", "serve.on_flag=drop"], "serve.routes"),
        (["api.base_url=http://127.0.0.1:9/v1", "serve.routes=chat", "serve.exchanges=a.csv"], ".jsonl"),
    ],
)
def test_a_setting_that_would_guard_nothing_is_refused(words, named, capfd):
    assert main(["serve", "--tagger", "all_o", *words]) == 2
    assert named in capfd.readouterr().err
