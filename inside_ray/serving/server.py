"""Starts the front and then the replicas, watches them, and ends them in the other order."""

import gc
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import uvicorn

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, first_line
from inside_ray.planning.make import plan_server
from inside_ray.planning.placement import place
from inside_ray.serving.app import build_app
from inside_ray.serving.entrance import read_token
from inside_ray.serving.gate import Gate

BATCH_ROWS = 32
USUAL_GC_THRESHOLD = 700
WATCH_SECONDS = 1
DRAIN_SECONDS = 30


def serve(config: Config, say: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM, after which the requests under way are finished."""
    with running(config, say):
        gc.freeze()
        gc.set_threshold(USUAL_GC_THRESHOLD)  # a command starts with a far higher one, under which garbage piles up
        stopped = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopped.set())
        stopped.wait()


@contextmanager
def running(config: Config, say: Callable[[str], None]) -> Iterator[str]:
    """Gives the server's address once the models are loaded. It answers 503 until then."""
    settings = config.serve
    token = read_token(settings)
    if config.executor == "local":
        raise InsideRayError("serve runs on Ray. In your own process, use Detector and Tagger")
    plan = plan_server(config)
    gate = Gate(settings.max_rows, settings.timeout)
    with ExitStack() as stack:
        front = Front(build_app(plan, gate, token), settings.host, settings.port)
        stack.callback(front.stop)
        say(f"Listening at {front.url}. The models are loading")
        from inside_ray.pipeline.resources import Cluster, Scale
        from inside_ray.pipeline.session import ray_session, send_by_value
        from inside_ray.serving.replicas import deployed

        stack.enter_context(ray_session())
        send_by_value(plan.plugins)
        plan = place(plan, Cluster(Scale(config.workers, config.max_workers), has_shards=False))
        for note in plan.notes:
            say(f"Warning: {note}")
        name = f"inside-ray-{socket.gethostname()}-{front.port}"  # it replaces what a killed server left on a cluster
        replicas = stack.enter_context(deployed(name, plan, config.batch_size or BATCH_ROWS))
        gate.replicas = replicas.running()
        gate.ask = replicas.ask
        stack.enter_context(_watching(gate, replicas.running, say))
        stack.callback(front.stop)
        say(f"Ready at {front.url}")
        yield front.url


class Front:
    """uvicorn, on a thread. It keeps no access log, since a URL may hold a user's text."""

    def __init__(self, app: Any, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            problem = f"cannot listen on {host}:{port}: {first_line(error)}"
            raise InsideRayError(f"{problem}. Choose another --host or --port") from error
        self.port = listener.getsockname()[1]
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        options = uvicorn.Config(
            app, log_config=None, access_log=False, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS
        )
        self._server = uvicorn.Server(options)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()


@contextmanager
def _watching(gate: Gate, count: Callable[[], int], say: Callable[[str], None]) -> Iterator[None]:
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(WATCH_SECONDS):
            try:
                replicas = count()
            except Exception:  # Serve restarts its controller, and the replicas work on meanwhile
                continue
            if replicas != gate.replicas:
                say(f"Replicas running: {replicas}")
            gate.replicas = replicas

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
