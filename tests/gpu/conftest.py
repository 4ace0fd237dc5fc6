"""`benchmarks/gpu.py` runs these without the other tests' conftest.py: they need no network, and start no Ray."""

import os

import pytest
import torch
import transformers

from benchmarks.random_taggers import random_tagger
from tests import tiny


@pytest.fixture
def device():
    """INSIDE_RAY_TEST_DEVICE=cpu tries the tests themselves out, where there is no GPU."""
    wanted = os.environ.get("INSIDE_RAY_TEST_DEVICE", "cuda")
    if wanted == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return wanted


@pytest.fixture
def llama(tmp_path):
    return tiny.saved(tiny.causal_model(), tmp_path / "llama")


@pytest.fixture
def nli(tmp_path):
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    kind = transformers.AutoModelForSequenceClassification
    return tiny.saved(tiny.encoder_model(auto_class=kind, id2label=labels, initializer_range=0.3), tmp_path / "nli")


@pytest.fixture
def lettuce(tmp_path):
    model = tiny.encoder_model("modernbert", id2label={0: "0", 1: "1"}, cls_token_id=0, sep_token_id=2)
    return tiny.saved(model, tmp_path / "lettuce")


@pytest.fixture
def grounded(tmp_path):
    return random_tagger("tiny", tmp_path)
