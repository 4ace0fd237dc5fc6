"""A server's front on loopback, with its models in this process, and a client for any server."""

import json
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from inside_ray.planning.hardware import ThisMachine
from inside_ray.planning.make import plan_server
from inside_ray.planning.placement import place
from inside_ray.serving.app import build_app
from inside_ray.serving.batcher import Batcher
from inside_ray.serving.entrance import read_token
from inside_ray.serving.gate import Gate
from inside_ray.serving.models import Models
from inside_ray.serving.server import Front

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url, body=None, **headers):
    """The status, and the reply's JSON or text. Bytes, and iterators of them, are sent as they are."""
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): one for name, one in headers.items()}
    try:
        reply = _DIRECT.open(urllib.request.Request(url, data, headers), timeout=120)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        text = reply.read().decode()
        return reply.status, json.loads(text) if "json" in reply.headers["Content-Type"] else text


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def served(config, around=lambda replies: replies):
    """Its address and its gate. `around` wraps the work on a batch."""
    plan = place(plan_server(config), ThisMachine())
    gate = Gate(config.serve.max_rows, config.serve.timeout)
    with ThreadPoolExecutor(1) as thread:
        gate.ask, gate.replicas = Batcher(around(Models(plan).replies), 32, thread).submit, 1
        front = Front(build_app(plan, gate, read_token(config.serve)), "127.0.0.1", 0)
        try:
            yield front.url, gate
        finally:
            front.stop()
