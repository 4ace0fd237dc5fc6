"""A private Ray cluster of three nodes on this machine, and the ports and processes of what tests start."""

import secrets
import socket
import tempfile
from contextlib import contextmanager, suppress

import psutil
import ray
from ray.cluster_utils import Cluster

from inside_ray.actors.ray_internals import forget_token, on_loopback
from inside_ray.pipeline.privacy import REAL_HOME, environment, private_environment


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def kill_with_children(process):
    for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()


@contextmanager
def three_nodes(**head):
    """A head that runs no model, and two nodes that do."""
    with tempfile.TemporaryDirectory(prefix="ray") as scratch, private_environment() as private:
        real = {"HOME": private[REAL_HOME]}
        own = {"RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_TMPDIR": scratch}
        own |= {
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_initial_delay_ms": "0",
        }  # a lost node is seen sooner
        with environment(private | own), on_loopback():
            forget_token()
            nodes = Cluster()
            try:
                nodes.add_node(num_cpus=0, dashboard_agent_listen_port=free_port(), **head)
                nodes.add_node(num_cpus=1), nodes.add_node(num_cpus=1)
                with environment(real | {"RAY_ADDRESS": nodes.address}):
                    ray.init(nodes.address, runtime_env={"env_vars": real})
                    yield nodes
            finally:
                ray.shutdown()
                nodes.shutdown()
