"""`doctor`'s checks, on this machine."""

import json
import threading

import pytest
import torch

from inside_ray.config.presets import PRESETS
from inside_ray.config.schema import Model
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.doctor import cluster, node
from inside_ray.pipeline.doctor.diagnosis import checked
from inside_ray.pipeline.doctor.node import Expected, check_node, versions
from inside_ray.pipeline.doctor.sample import check_sampling
from inside_ray.sampling import attention
from inside_ray.sampling.settings import SamplerSettings
from tests.nodes import free_port


@pytest.fixture
def said(home, capsys):
    def doctor(*arguments):
        return home.run("doctor", *arguments), " ".join(capsys.readouterr().out.split())

    return doctor


def failures(diagnoses):
    return {diagnosis.check: diagnosis.text for diagnosis in diagnoses if diagnosis.state == "failed"}


def test_a_sound_machine_passes_and_nothing_is_left_behind(home, said, llama_folder):
    status, text = said("--model", llama_folder, "sampling.cache_gb=0.01")
    assert status == 0
    assert "sampling on cpu ok" in text
    assert "0 warning, 0 failed" in text
    assert not list(home.path.iterdir())


def test_each_fault_is_named_with_what_to_change_and_no_key(home, said, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    (tmp_path / "config.json").write_text(json.dumps(PRESETS["llama-70b"].shape | {"num_hidden_layers": 2}))
    server = f"tracking.uri=http://me:secret@127.0.0.1:{free_port()}"
    status, text = said("--model", tmp_path, "sampling.cache_gb=1e5", "--out", tmp_path / "config.json" / "run", server)
    assert status == 1
    assert "3 failed" in text
    assert "secret" not in text
    for advice in ("sampling.cache_gb", "Choose another --out", "set tracking.uri"):
        assert advice in text


def test_a_service_that_never_answers_fails_and_holds_nothing_up(said, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS", 0.5)
    monkeypatch.setattr(cluster, "check_tracking", lambda *_: threading.Event().wait())
    status, text = said("--model", "./nowhere")
    assert status == 1
    assert "MLflow failed no answer" in text
    assert "there is no such folder" in text


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_gpus_that_pytorch_does_not_find_and_another_version_fail(said, llama_folder):
    found = failures(check_node(Expected(versions() | {"transformers": "4.0"}, None, None, gpus=4)))
    assert "Ray counts 4 GPUs, but PyTorch finds 0" in found["devices"]
    assert "not 4.0" in found["versions"]
    status, text = said("--model", llama_folder, "model.device=cuda")
    assert status == 1
    assert "model.device=cuda, but PyTorch finds no GPU" in text


def test_a_hub_cache_that_cannot_be_written_fails(llama_folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "file" / "hub"))
    monkeypatch.setattr(node, "_on_devices", lambda _: [])
    expected = Expected(versions(), SamplerSettings(Model(name="llama-7b")), describe_model(Model(name=llama_folder)))
    assert "set HF_HOME" in failures(check_node(expected))["model"]


def test_a_device_that_computes_wrongly_fails(monkeypatch):
    right = attention.scaled_dot_product_attention
    monkeypatch.setattr(attention, "scaled_dot_product_attention", lambda *a, **k: right(*a, **k) * 1.05)
    assert checked("sampling", lambda: check_sampling("cpu")).state == "failed"
