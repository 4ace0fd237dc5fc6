"""`inside-ray serve` under 16 clients that send single requests.

python benchmarks/serving.py speed      beside the library: throughput, a lone request's time, and equal replies
python benchmarks/serving.py endurance  on tiny models: memory over 10,000 requests, and a replica killed among them
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from inside_ray import Detector, Tagger

sys.path.append(str(Path(__file__).parents[1]))
from tests import tiny
from tests.served import call

CLIENTS = 16
Rows = list[dict[str, str]]


@contextmanager
def server(*arguments: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "inside_ray", "serve", "--port", "0", *arguments]
    with tempfile.NamedTemporaryFile("r+") as log:
        process = psutil.Popen(command, env=os.environ | {"RAY_ADDRESS": "local"}, stdout=log, stderr=subprocess.STDOUT)
        try:
            while not (ready := re.search(r"Ready at (\S+)", said := Path(log.name).read_text())):
                assert process.poll() is None, said
                time.sleep(0.2)
            yield ready[1], process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait()


def library(route: str, model: str, tagger: str) -> Callable[[Rows], list[Any]]:
    """Newly loaded, so that it has seen no row."""
    if route == "tag":
        tag = Tagger(tagger).tag
        return lambda rows: tag([row["source"] for row in rows], [row["text"] for row in rows])
    check = Detector(model).check
    return lambda rows: check([row["question"] for row in rows])


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def under_load(url: str, rows: Rows) -> list[tuple[int, Any]]:
    with ThreadPoolExecutor(CLIENTS) as clients:
        return list(clients.map(lambda row: call(url, row), rows))


def distance(one: Any, other: Any) -> float:
    """The largest difference between their numbers; infinite if anything else differs."""
    if isinstance(one, dict) and isinstance(other, dict):
        one, other = (sorted(map(list, own.items())) for own in (one, other))
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return max(map(distance, one, other), default=0)
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other)
    return 0 if one == other else float("inf")


def as_json(results: list[Any]) -> list[Any]:
    return json.loads(json.dumps(list(map(asdict, results))))


def speed(route: str, model: str, tagger: str, count: int, lone: int) -> None:
    rows = [{"source": row.source, "text": row.text} for row in tiny.DIALOGUES]
    if route == "check":
        rows = [{"question": row.question} for row in tiny.read(data__sources=["demo-questions"])]
    first, singles, rows = rows[-1], rows[-1 - lone : -1], rows[:count]
    figures, expected = {}, []
    for name, size in {"in one call": len(rows), f"{CLIENTS} rows a call": CLIENTS}.items():
        if route == "check" or size == len(rows):  # the taggers read one source at a time in any case
            run = library(route, model, tagger)
            run([first])
            calls = [timed(run, rows[at : at + size]) for at in range(0, len(rows), size)]
            figures[name], expected = sum(one[0] for one in calls), [found for one in calls for found in one[1]]
    with server("--model", model, "--tagger", tagger, f"serve.routes={route}") as (url, _):
        call(url := f"{url}/v1/{route}", first)
        seconds, replies = timed(under_load, url, rows)
        print(f"{route}: the server, with {CLIENTS} clients: {len(rows) / seconds:.2f} rows a second")
        for name, own in figures.items():
            print(f"  the library, {name}: {len(rows) / own:.2f}, of which the server has {own / seconds:.0%}")
        print(f"  the largest difference in a reply: {distance([one for _, one in replies], as_json(expected)):.1g}")
        pairs = [(timed(run, [row])[0], timed(call, url, row)[0]) for row in singles]
        more = sorted(1000 * (theirs - ours) for ours, theirs in pairs)
        print(f"  a lone request: {1000 * median(ours for ours, _ in pairs):.0f} ms in the library", end="")
        print(f", and {median(more):+.0f} ms on the server (from {more[0]:+.0f} to {more[-1]:+.0f})")


def replicas_of(front: psutil.Process) -> list[psutil.Process]:
    found = []
    for process in front.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] if "ServeReplica" in " ".join(process.cmdline()[:1]) else []
    return found


def endurance(count: int) -> None:
    """Every request is new, so that caches fill. Half are for each route."""
    with tempfile.TemporaryDirectory() as scratch:
        model, short = tiny.saved(tiny.causal_model(), scratch), {"sampling.k": 3, "sampling.max_new_tokens": 4}
        short |= {"sampling.cache_gb": 0.005}  # the cache of prefixes grows until it is full
        words = ["--model", model, "--tagger", "not_in_source", *(f"{key}={one}" for key, one in short.items())]
        with server(*words) as (url, front), ThreadPoolExecutor(CLIENTS) as clients:

            def ask(number: int) -> tuple[int, Any]:
                if number % 2:
                    return call(f"{url}/v1/check", {"question": f"What comes after {number}?"})
                return call(f"{url}/v1/tag", {"source": f"Ann has {number} cats.", "text": f"Bob has {number}."})

            print("| requests | not 200 | front, MB | replica, MB | Ray's own, MB |\n|---|---|---|---|---|")
            for done in range(count // 10, count + 1, count // 10):
                failed = sum(status != 200 for status, _ in clients.map(ask, range(done - count // 10, done)))
                (replica,), family = replicas_of(front), front.children(recursive=True)
                groups = [front], [replica], [one for one in family if one != replica]
                sizes = (f"{sum(one.memory_full_info().uss for one in group) / 1e6:.0f}" for group in groups)
                print(f"| {done:,} | {failed} | {' | '.join(sizes)} |", flush=True)
            kill_under_load(ask, replica, Detector(model, settings=short))


def kill_under_load(ask: Callable[[int], tuple[int, Any]], replica: psutil.Process, detector: Detector) -> None:
    def client(number: int) -> list[tuple[float, int, int, Any]]:
        """Until it has had five replies since its first refusal."""
        seen: list[tuple[float, int, int, Any]] = []
        while not re.search(r"-\+{5}$", "".join("+" if one[2] == 200 else "-" for one in seen)):
            number += 2 * CLIENTS
            status, found = ask(number)
            seen.append((time.monotonic(), number, status, found))
            time.sleep(0 if status == 200 else 1)  # as Retry-After says
            if killed and time.monotonic() > killed + 60 and status == 200:
                break
        return seen

    killed = 0.0
    with ThreadPoolExecutor(CLIENTS) as clients:
        pending = clients.map(client, range(1, 2 * CLIENTS, 2))
        time.sleep(3)
        replica.kill()
        killed = time.monotonic()
        seen = [one for own in pending for one in own]
    answered = [(number, found) for _, number, status, found in seen if status == 200]
    expected = as_json(detector.check([f"What comes after {number}?" for number, _ in answered]))
    back = min(at for at, _, status, _ in seen if status == 200 and at > killed + 1) - killed
    print(f"\nWith the replica killed: {dict(Counter(one[2] for one in seen))}; replies again after {back:.0f} s")
    print(f"The largest difference from the library: {distance([found for _, found in answered], expected):.1g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("speed", "endurance"))
    parser.add_argument("--route", choices=("check", "tag"), default="check")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tagger", default="grounded")
    parser.add_argument("--requests", type=int, help="default: 160 to check, 20 to tag, or 10,000")
    parser.add_argument("--lone", type=int, default=9, help="lone requests to time")
    arguments = parser.parse_args()
    if arguments.what == "endurance":
        endurance(arguments.requests or 10_000)
    else:
        count = arguments.requests or (160 if arguments.route == "check" else 20)
        speed(arguments.route, arguments.model, arguments.tagger, count, arguments.lone)


if __name__ == "__main__":
    main()
