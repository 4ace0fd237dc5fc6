"""`/v1/chat/completions` on a mock upstream, which runs in a process of its own.

python benchmarks/proxy.py delay      what the proxy adds where there is nothing to check
python benchmarks/proxy.py endurance  under 16 clients: memory, then the upstream killed, then the replica
"""

import argparse
import http.client
import json
import multiprocessing
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from urllib.parse import urlsplit

sys.path.append(str(Path(__file__).parents[1]))
from serving import CLIENTS, replicas_of, server

from tests.serving.chat_mock import DONE, chunk, chunks, completion, upstream

TOKENS_A_SECOND = 30
MADE_UP = "Zebedee"
GUARDING = ("--tagger", "not_in_source", "serve.routes=chat", "serve.on_flag=drop")


def answer(body: dict[str, Any]) -> Any:
    """It repeats the first message, and makes up every other sentence."""
    text = " ".join([f"{body['messages'][0]['content']} Ann met {MADE_UP}."] * body["times"])
    if not body["stream"]:
        return completion(text)
    pause = [lambda _: time.sleep(1 / TOKENS_A_SECOND)] if body["times"] > 1 else []
    return [*(step for word in chunks(text) for step in (word, *pause)), chunk(ending="stop"), DONE]


def run_upstream(port: int, ready: Any) -> None:
    with upstream(answer, port):
        ready.set()
        threading.Event().wait()


@contextmanager
def upstream_process(port: int) -> Iterator[multiprocessing.Process]:
    ready = multiprocessing.Event()
    process = multiprocessing.Process(target=run_upstream, args=(port, ready))
    process.start()
    try:
        ready.wait()
        yield process
    finally:
        process.kill()
        process.join()


def chat(
    connection: http.client.HTTPConnection, message: dict[str, str], *, stream: bool, times: int = 1
) -> tuple[int, str]:
    body = json.dumps({"messages": [message], "stream": stream, "times": times}).encode()
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def delay(url: str, port: int, count: int) -> None:
    """To the reply's last byte. The two ways take turns, each on a connection that stays open."""
    ways = [http.client.HTTPConnection("127.0.0.1", own) for own in (port, urlsplit(url).port)]

    def milliseconds(connection: http.client.HTTPConnection, stream: bool) -> float:
        started = time.perf_counter()
        status, _ = chat(connection, {"role": "user", "content": "Whom did Ann meet?"}, stream=stream)
        assert status == 200
        return 1000 * (time.perf_counter() - started)

    for stream in (False, True):
        added = [milliseconds(ways[1], stream) - milliseconds(ways[0], stream) for _ in range(count)]
        print(f"stream={stream}: {median(added):+.1f} ms in the median, {quantiles(added, n=20)[-1]:+.1f} at 95%")


def outcome(url: str, number: int, times: int) -> str:
    """How one guarded chat ended. Every source is new, so that caches fill."""
    source = {"role": "system", "content": f"Ann has {number} cats."}
    stream = times > 1 or number % 2 == 1
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    status, text = chat(connection, source, stream=stream, times=times)
    connection.close()
    assert MADE_UP not in text
    last = text.strip().splitlines()[-1].removeprefix("data: ")
    if last == "[DONE]" or (status == 200 and not stream):
        assert source["content"] in text
        return "whole"
    began = "in mid-stream" if source["content"] in text else f"HTTP {status}"
    return f"{began}: {json.loads(last)['error']['message']}"


def kill_in_mid_stream(name: str, victim: Any, url: str) -> None:
    with ThreadPoolExecutor(CLIENTS) as clients:
        pending = [clients.submit(outcome, url, number, 40) for number in range(CLIENTS)]
        time.sleep(3)
        victim.kill()
        killed = time.monotonic()
        ends = Counter(client.result() for client in pending)
    print(f"With the {name} killed, all had ended after {time.monotonic() - killed:.1f} s: {dict(ends)}", flush=True)


def memory(url: str, front: Any, count: int) -> None:
    step = count // 5
    print("| requests | not whole | front, MB | its open files | replica, MB |\n|---|---|---|---|---|")
    with ThreadPoolExecutor(CLIENTS) as clients:
        for done in range(step, count + 1, step):
            ends = list(clients.map(lambda number: outcome(url, number, 1), range(done - step, done)))
            own, replica = (process.memory_full_info().uss / 1e6 for process in (front, *replicas_of(front)))
            failed = step - ends.count("whole")
            print(f"| {done:,} | {failed} | {own:.0f} | {front.num_fds()} | {replica:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("delay", "endurance"))
    parser.add_argument("--requests", type=int, help="default: 200, or 5,000")
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with server(f"api.base_url=http://127.0.0.1:{port}/v1", *GUARDING) as (url, front):
        with upstream_process(port) as model:
            if arguments.what == "delay":
                delay(url, port, arguments.requests or 200)
                return
            memory(url, front, arguments.requests or 5000)
            kill_in_mid_stream("upstream", model, url)
        with upstream_process(port):
            kill_in_mid_stream("replica", replicas_of(front)[0], url)
            started = time.monotonic()
            while outcome(url, 0, 1) != "whole":
                time.sleep(1)
            print(f"Answers came again {time.monotonic() - started:.0f} s later")


if __name__ == "__main__":
    main()
