import json
import os
from pathlib import Path

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_DISABLE_TELEMETRY": "1", "RAY_ADDRESS": "local"}
os.environ.pop("MLFLOW_TRACKING_URI", None)

import hypothesis
import mlflow  # noqa: F401 - commands then log their runs in this process, and start no second one
import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.cli.main import main
from tests import tiny

torch.set_num_threads(1)  # the models are tiny, and threads only wait on each other
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process, as do all the tests on the shared cluster. Those that start Ray go first."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("on_ray" if item.path.parent.name == "on_ray" else item.path.stem))
    items.sort(
        key=lambda item: (item.path.parent.name != "on_ray", item.path.stem not in ("test_install", "test_jobs"))
    )


class Home:
    """Runs commands in this process, from a folder of its own."""

    def __init__(self, path, *settings):
        self.path, self._settings = path, settings

    def run(self, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.path)
            return main(list(map(str, (*arguments, *self._settings))))

    def table(self, run, name="answers"):
        return pd.read_parquet(self.path / run / name).sort_values(["dataset", "position"], ignore_index=True)

    def summary(self, run):
        return json.loads((self.path / run / "summary.json").read_text())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its commands need no Ray. Those of tests/pipeline/on_ray run on a cluster."""
    return Home(tmp_path_factory.mktemp("home"), "executor=local")


@pytest.fixture(scope="session")
def llama_folder(tmp_path_factory):
    return tiny.saved(tiny.causal_model("llama"), tmp_path_factory.mktemp("tiny-llama"))


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    return tiny.saved(tiny.encoder_model(), tmp_path_factory.mktemp("tiny-encoder"))


@pytest.fixture(scope="session")
def nli_folder(tmp_path_factory):
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    model = tiny.encoder_model(auto_class=AutoModelForSequenceClassification, id2label=labels, initializer_range=0.3)
    return tiny.saved(model, tmp_path_factory.mktemp("tiny-nli"))


@pytest.fixture(scope="session")
def bart_folder(tmp_path_factory):
    return tiny.saved(tiny.bart_model(), tmp_path_factory.mktemp("tiny-bart"))


@pytest.fixture(scope="session")
def public_data():
    """The public data sets, which are not part of this project: see docs/results.md."""
    folder = Path(os.environ.get("INSIDE_RAY_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set INSIDE_RAY_DATA to a folder with the public data sets")
    return folder
