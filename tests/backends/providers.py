"""A mock endpoint that answers each request by a function of its body, as one provider or another would."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-very-secret"


def choice(content, logprobs=None, ending="stop", **message):
    """`logprobs` is a list of tokens, each with its own."""
    tokens = logprobs and {"content": [{"token": token, "logprob": value} for token, value in logprobs]}
    return {"message": {"content": content, **message}, "finish_reason": ending, "logprobs": tokens}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.asked.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append((self.path, self.headers))
        found = self.server.answer(body)
        status, reply = (
            (200, {"choices": found}) if isinstance(found, list) else (found[0], {"error": {"message": found[1]}})
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if 300 <= status < 400:
            self.send_header("Location", found[1])
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def provider(answer):
    """`answer` gives a list of choices, or a status and a message, which for a redirect is its place.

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
