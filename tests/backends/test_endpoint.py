"""The prompted tagger on an endpoint: its faults against a mock, and the real thing where llama.cpp is at hand."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.records import INVALID_REPLY, TextRow
from inside_ray.taggers.judgement import Cutoffs, Judgement, decide
from inside_ray.taggers.replying import WINDOW_CHARACTERS
from tests.tiny import settings, summariser_of, tagger_of

ROW = TextRow(source="Ann: I'm off", text="Bob doesn't stay.")
GOOD = "Words: Bob/W doesn't/O stay/O.\nMissing information: [EOS]/M\nExplanation: Ann/O, not Bob."
KEY = "sk-very-secret"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        with server.lock:
            server.asked.append(
                (self.headers["Authorization"], json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        server.before_reply()
        with server.lock:
            server.open -= 1
        tokens = {"content": [{"token": letter, "logprob": -0.5} for letter in str(reply)]} if server.logprobs else None
        choice = {"message": {"content": reply}, "logprobs": tokens}
        body = {"choices": [choice]} if isinstance(reply, str) else {"error": f"bad {KEY}"}
        self.send_response(200 if isinstance(reply, str) else reply)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        with contextlib.suppress(BrokenPipeError):  # the client has timed out
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("MOCK_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(
            lock=threading.Lock(), asked=[], open=0, most_open=0, logprobs=False, before_reply=lambda: None
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def tagger(port, **values):
    values["api__key_variable"] = "MOCK_KEY"
    return tagger_of("prompted", api__base_url=f"http://127.0.0.1:{port}/v1", model__name="m", **values)


def judged(mock, replies, rows=(ROW,), **values):
    mock.replies = list(replies)
    return tagger(mock.server_port, **values).judge(rows)


def tags(result):
    return decide(ROW.text, result, Cutoffs())[0]


def test_a_reply_is_read_after_a_rate_limit_and_a_server_error(mock):
    (result,) = judged(mock, [429, 500, GOOD])
    assert tags(result) == ["W", "O", "O", "O", "M"]
    assert [(key, body["model"]) for key, body in mock.asked] == [(f"Bearer {KEY}", "m")] * 3


def test_separate_tags_must_match_the_words(mock):
    assert tags(judged(mock, ["Tags: W O O O M"], tagger__prompt="1")[0]) == ["W", "O", "O", "O", "M"]
    assert "3 tags for 4 words" in judged(mock, ["W O M"], tagger__prompt="1")[0].reason


@pytest.mark.parametrize(
    "reply", ["", "Looks fine!", "Bob/O stay/O [EOS]/O", "Bob/Other doesn't/O stay/O [EOS]/O", "Bob/O doesn't/O stay/O"]
)
def test_an_invalid_reply_is_unscored(mock, reply):
    assert judged(mock, [reply])[0].reason.startswith(INVALID_REPLY)


@pytest.mark.parametrize(("status", "reason"), [(500, "HTTP 500"), (400, "HTTP 400"), (200, "no chat completion")])
def test_a_failed_request_costs_one_row_and_repeats_no_key(mock, status, reason):
    failed, fine = judged(mock, [GOOD, status, GOOD], [ROW] * 3, api__retries=0, api__concurrency=1)[1:]
    assert reason in failed.reason
    assert KEY not in failed.reason
    assert isinstance(fine, Judgement)


def test_a_slow_server_times_out(mock):
    released = threading.Event()
    mock.before_reply = lambda: released.wait(30)
    (result,) = judged(mock, [GOOD], api__timeout=0.2, api__retries=0)
    released.set()
    assert "timed out" in result.reason


def test_just_as_many_requests_as_allowed_are_in_flight(mock):
    together = threading.Barrier(3, timeout=30)
    mock.before_reply = together.wait
    assert len(judged(mock, [GOOD], [ROW] * 9, api__concurrency=3)) == 9
    assert mock.most_open == 3


def test_a_long_source_goes_in_windows_and_any_of_them_can_support_a_word(mock):
    row = TextRow(source="x" * (WINDOW_CHARACTERS + 50) + "END", text=ROW.text)
    replies = [GOOD, "Bob/O doesn't/O stay/N [EOS]/O"]
    (result,) = judged(mock, replies, [row], api__concurrency=1)
    assert tags(result) == ["O", "O", "O", "O", "M"]
    assert "END" in mock.asked[1][1]["messages"][-1]["content"]


@pytest.mark.parametrize(("status", "message"), [(401, "refuses the key in MOCK_KEY"), (404, "no model m")])
def test_a_wrong_key_or_model_stops_the_run(mock, status, message):
    with pytest.raises(InsideRayError, match=message) as caught:
        judged(mock, [status])
    assert KEY not in str(caught.value)


def test_an_endpoint_that_is_not_there_stops_the_run():
    with socket.socket() as closed, pytest.raises(InsideRayError, match="nothing answers"):
        closed.bind(("127.0.0.1", 0))
        tagger(closed.getsockname()[1], api__retries=0).judge([ROW])


def test_an_endpoint_summarises_with_tags_and_a_failure_costs_one_row(mock):
    mock.replies = [500, "Ann/O is/O off/N. [EOS]/O"]
    values = {"api__retries": 0, "api__concurrency": 1, "summarize__mode": "tags"}
    config = settings(api__base_url=f"http://127.0.0.1:{mock.server_port}/v1", model__name="m", **values)
    failed, (written,) = summariser_of(config).write(["Bob: hi", "Ann: {I'm} off"])
    assert "HTTP 500" in failed.reason
    assert (written.summary, written.own_tags) == ("Ann is off.", tuple("OONO"))
    assert mock.asked[1][1]["messages"][0]["content"].endswith("[EOS]/O\n\nAnn: {I'm} off")


@pytest.mark.parametrize("logprobs", [True, False])
def test_an_endpoints_answers_are_scored_with_log_probabilities_where_it_gives_them(mock, logprobs):
    mock.replies, mock.logprobs = [" Ann B", "Eve", "Ann B"], logprobs
    values = {"api.base_url": f"http://127.0.0.1:{mock.server_port}/v1", "api.concurrency": 1, "sampling.k": 2}
    (found,) = Detector("m", settings=values).check("Who?")
    assert (found.answer, found.samples, found.scores["distinct_answers"]) == ("Ann B", ("Eve", "Ann B"), 2)
    assert found.scores["sequence_nll"] == (3 if logprobs else None)
    assert ("sequence_nll" in found.reasons) != logprobs
    assert [body["temperature"] for _, body in mock.asked] == [0, 0.5, 0.5]


@contextlib.contextmanager
def llama_cpp(*options):
    """The port of a real server."""
    if not (shutil.which("llama-server") and os.environ.get("INSIDE_RAY_GGUF")):
        pytest.skip("needs llama-server on PATH, and a chat model's GGUF file in INSIDE_RAY_GGUF")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--offline", *options]
    server = subprocess.Popen(["llama-server", "--model", os.environ["INSIDE_RAY_GGUF"], *options])
    try:
        for _ in range(120):
            with contextlib.suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                break
            time.sleep(0.5)
        yield port
    finally:
        server.terminate()
        server.wait()


def test_a_real_llama_cpp_server_is_understood():
    """A grammar holds the server to one reply, so the result is known whatever the model."""
    with llama_cpp("--grammar", f"root ::= {json.dumps(GOOD)}") as port:
        assert [tags(result) for result in tagger(port).judge([ROW, ROW])] == [["W", "O", "O", "O", "M"]] * 2


def test_a_real_llama_cpp_server_with_fewer_slots_than_samples_writes_for_a_reader(llama_folder):
    with llama_cpp("--parallel", "4", "--grammar", "root ::= [a-z]{4}") as port:
        values = {"api.base_url": f"http://127.0.0.1:{port}/v1", "model.reader": llama_folder}
        (found,) = Detector("m", settings=values | {"sampling.temperature": 5}).check("Who?")
    (read,) = Detector(llama_folder).check("Who?", found.answer, samples=found.samples)
    assert len(found.samples) == 10
    assert len(set(found.samples)) > 4  # more than one for each request
    assert found.scores["eigenscore"] == pytest.approx(read.scores["eigenscore"])
