"""`benchmarks/gpu.py` runs these without the other tests' conftest.py: they need no network, Ray or MLflow."""

import os

import pytest
import torch


@pytest.fixture
def device():
    """INSIDE_RAY_TEST_DEVICE=cpu tries the tests themselves out, where there is no GPU."""
    wanted = os.environ.get("INSIDE_RAY_TEST_DEVICE", "cuda")
    if wanted == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return wanted
