"""Private Ray clusters on this machine, and the ports and processes of what tests start."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import ray
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)
from ray.cluster_utils import Cluster

from inside_ray.actors.ray_internals import forget_token, on_loopback
from inside_ray.pipeline.privacy import REAL_HOME, environment, private_environment

slow = pytest.mark.skipif(not os.environ.get("INSIDE_RAY_SLOW_TESTS"), reason="set INSIDE_RAY_SLOW_TESTS=1")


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


@contextmanager
def autoscaling_head(kinds):
    """A head alone, whose real autoscaler starts nodes of these kinds as processes. Their GPUs are only counted.

    Not Ray's AutoscalingCluster, which runs `ray stop`, and so ends every Ray on the machine.
    """
    with tempfile.TemporaryDirectory(prefix="ray") as scratch, private_environment() as private:
        address, real = f"127.0.0.1:{free_port()}", {"HOME": private[REAL_HOME]}
        # By its class: the type `fake_multinode` reads a file of defaults that Ray's wheel lacks.
        provider = {"type": "external", "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider"}
        provider |= {"gcs_address": address, "head_node_id": FAKE_HEAD_NODE_ID}
        provider |= {"launch_multiple": True, "use_node_id_as_ip": True}
        provider |= {"disable_node_updaters": True, "disable_launch_config_check": True}
        kinds = {FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 2}, "max_workers": 0}, **kinds}
        config = {"cluster_name": "test", "provider": provider, "head_node_type": FAKE_HEAD_NODE_TYPE, "auth": {}}
        config |= {"available_node_types": {name: {"node_config": {}, **kind} for name, kind in kinds.items()}}
        config |= {"max_workers": 8, "idle_timeout_minutes": 30, "file_mounts": {}, "cluster_synced_files": []}
        steps = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
        config |= {f"{step}_commands": [] for step in steps}
        (path := Path(scratch, "cluster.yaml")).write_text(json.dumps(config))
        own = {"RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_TMPDIR": scratch}
        # As `ray up` starts a head.
        head = {"RAY_enable_autoscaler_v2": "1", "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID}
        head |= {"RAY_NODE_TYPE_NAME": FAKE_HEAD_NODE_TYPE, "RAY_FAKE_CLUSTER": "1"}
        head |= {"AUTOSCALER_UPDATE_INTERVAL_S": "1", "AUTOSCALER_METRIC_PORT": str(free_port())}
        head |= {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
        command = [Path(sys.executable).parent / "ray", "start", "--head", "--block", "--num-cpus=2"]
        command += [f"--port={address.split(':')[1]}", f"--autoscaling-config={path}", "--include-dashboard=false"]
        command += [f"--dashboard-agent-listen-port={free_port()}", f"--ray-client-server-port={free_port()}"]
        with environment(private | own), on_loopback(), subprocess.Popen(command, env=os.environ | head) as process:
            try:
                while not Path(scratch, "ray", "ray_current_cluster").exists():
                    assert process.poll() is None
                    time.sleep(0.2)
                forget_token()
                with environment(real | {"RAY_ADDRESS": address}):
                    ray.init(address, runtime_env={"env_vars": real})
                    yield
            finally:
                ray.shutdown()
                kill_with_children(process)
