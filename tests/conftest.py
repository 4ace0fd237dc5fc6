import os
from pathlib import Path

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_DISABLE_TELEMETRY": "1", "RAY_ADDRESS": "local"}
os.environ.pop("MLFLOW_TRACKING_URI", None)

import hypothesis
import pytest
import torch

from tests import tiny

torch.set_num_threads(1)  # the models are tiny, and threads only wait on each other
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest files first, so that two processes end together."""
    items.sort(key=lambda item: (item.path.name != "test_tagging.py", item.path.parent.name != "pipeline"))


@pytest.fixture(scope="session")
def llama_folder(tmp_path_factory):
    return tiny.saved(tiny.causal_model("llama"), tmp_path_factory.mktemp("tiny-llama"))


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    return tiny.saved(tiny.encoder_model(), tmp_path_factory.mktemp("tiny-encoder"))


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
