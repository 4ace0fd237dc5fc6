"""The Ray that a command starts for itself."""

import os
from pathlib import Path

import psutil
import ray
from ray._private import ray_constants

from inside_ray.pipeline.session import ray_session


def test_our_own_ray_is_private_its_workers_have_the_users_home_and_nothing_stays_changed():
    before = dict(os.environ), ray_constants.ENABLE_RAY_CLUSTER
    with ray_session():
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert ray.get(ray.remote(lambda: Path.home()).remote()) == Path.home()
        children = psutil.Process().children(recursive=True)
        (dashboard,) = [
            child for child in children if any(part.endswith("dashboard/dashboard.py") for part in child.cmdline())
        ]
        variables = dashboard.environ()
        assert variables["HOME"] != str(Path.home())
        assert Path(variables["HOME"], "ray_bootstrap_config.yaml").is_file()
        assert variables["RAY_USAGE_STATS_ENABLED"] == "0"
        assert "127.0.0.1" in variables["RAY_USAGE_STATS_REPORT_URL"]
        peers = {c.raddr.ip for child in children if child.is_running() for c in child.net_connections() if c.raddr}
        assert peers
        assert all(peer.endswith(("127.0.0.1", "::1")) for peer in peers)
    assert not ray.is_initialized()
    assert before[1] == ray_constants.ENABLE_RAY_CLUSTER
    assert {name: os.environ.get(name) for name in before[0]} == before[0]
    assert "RAY_AUTH_TOKEN" not in os.environ
