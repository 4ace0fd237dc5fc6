"""These tests share one cluster of three nodes. What does not depend on Ray is tested without it, elsewhere."""

import pytest

from tests.conftest import Home
from tests.nodes import three_nodes


@pytest.fixture(scope="package", autouse=True)
def cluster():
    with three_nodes(include_dashboard=False) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("home"))
