import json

import pandas as pd
import pytest

from inside_ray.cli.main import main
from inside_ray.pipeline.session import ray_session


@pytest.fixture(scope="module")
def cluster():
    """One private Ray for a module's runs, which find it up and use it."""
    with ray_session():
        yield


class Home:
    """Runs commands in this process, from a folder of its own."""

    def __init__(self, path):
        self.path = path

    def run(self, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.path)
            return main(list(map(str, arguments)))

    def table(self, run, name="answers"):
        return pd.read_parquet(self.path / run / name).sort_values(["dataset", "position"], ignore_index=True)

    def summary(self, run):
        return json.loads((self.path / run / "summary.json").read_text())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("home"))
