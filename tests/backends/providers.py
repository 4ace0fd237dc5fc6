"""A mock endpoint that answers each request by a function of its body, as one provider or another would."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from inside_ray import Detector

KEY = "sk-very-secret"


def choice(content, logprobs=None, ending="stop", **message):
    """`logprobs` is a list of tokens, each with its own, and perhaps a mapping of more fields."""
    steps = [{"token": token, "logprob": value, **dict(*more)} for token, value, *more in logprobs or ()]
    tokens = logprobs and {"content": steps}
    return {"message": {"content": content, **message}, "finish_reason": ending, "logprobs": tokens}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.asked.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append((self.path, self.headers))
        found = self.server.answer(body)
        if isinstance(found, list):
            status, reply = 200, {"choices": found}
        elif isinstance(found[1], dict):
            status, reply = found
        else:
            status, reply = found[0], {"error": {"message": found[1]}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if 300 <= status < 400:
            self.send_header("Location", found[1])
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def each(content, **options):
    """An `answer` that is the same for every choice."""
    return lambda body: [choice(content, **options)] * body.get("n", 1)


def detector(server, k=2, **values):
    own = {"sampling.k": k, "api.concurrency": 1}
    own |= {key.replace("__", "."): value for key, value in values.items()}
    return Detector("m", settings=server.settings | own)


def checked(answer, **values):
    with provider(answer) as server:
        return detector(server, **values).check("Who?")[0]


@contextmanager
def provider(answer):
    """`answer` gives a list of choices, or a status with a whole body, an error's message or a redirect's place.

    The server keeps the bodies in `asked`, and each one's path and headers in `requests`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer = answer
        server.asked = []
        server.requests = []
        server.settings = {"api.base_url": f"http://127.0.0.1:{server.server_port}/v1", "api.retries": 0}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
