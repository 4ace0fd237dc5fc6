"""A mock upstream for the proxy, which streams too."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ABOUT = {"id": "chatcmpl-1", "created": 1, "model": "m", "own_field": {"kept": True}}
USAGE = {"prompt_tokens": 9, "completion_tokens": 7, "total_tokens": 16}
DONE = "data: [DONE]"


def chunk(content=None, *, index=0, ending=None, logprobs=None, **delta):
    choice = {"index": index, "delta": {"content": content, **delta}, "finish_reason": ending, "logprobs": logprobs}
    return ABOUT | {"object": "chat.completion.chunk", "choices": [choice]}


def chunks(text, index=0):
    return [chunk(word, index=index) for word in re.findall(r"\s*\S+", text)]


def completion(*texts, ending="stop", logprobs=None, **message):
    choices = [
        {"index": at, "message": {"role": "assistant", "content": text, **message}}
        | {"finish_reason": ending, "logprobs": logprobs}
        for at, text in enumerate(texts)
    ]
    return ABOUT | {"object": "chat.completion", "choices": choices, "usage": USAGE}


def saying(*texts):
    """The first text to the first request, and so on. The last is repeated."""
    left = list(texts)

    def answer(body):
        text = left.pop(0) if len(left) > 1 else left[0]
        if not body.get("stream"):
            return completion(text)
        usage = chunk() | {"choices": [], "usage": USAGE}
        return [chunk(role="assistant"), ": ping", *chunks(text), chunk(ending="stop"), usage, DONE]

    return answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the proxy hung up
            super().handle()

    def do_POST(self):
        self.server.asked.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append((self.path, self.headers))
        found = self.server.answer(body)
        try:
            if isinstance(found, list):
                self._stream(found)
            elif callable(found):
                found(self)
            else:
                self._whole(*((200, found, {}) if isinstance(found, dict) else found))
        except OSError:
            self.close_connection = True

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _whole(self, status, reply, headers):
        body = json.dumps(reply).encode()
        self._start(status, {"Content-Type": "application/json", "Content-Length": len(body)} | headers)
        self.wfile.write(body)

    def _stream(self, steps):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for step in steps:
            if callable(step):
                step(self)
                continue
            line = f"{step if isinstance(step, str) else 'data: ' + json.dumps(step)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


def break_off(handler):
    raise OSError


def wait_for_hang_up(handler):
    handler.server.waiting.set()
    handler.rfile.read(1)
    handler.server.hung_up.set()
    raise OSError


@contextmanager
def upstream(answer=None, port=0):
    """`answer` gives a completion; or a status, a body and headers; or the steps of a stream.

    A step is an event, a line, or a function of the handler.
    """
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.answer = answer
        server.asked = []
        server.requests = []
        server.waiting = threading.Event()
        server.hung_up = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
