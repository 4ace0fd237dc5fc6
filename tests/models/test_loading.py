import json
import shutil

import pytest

from inside_ray import Detector, InsideRayError


def test_a_models_own_code_runs_only_when_asked_for(llama_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, mark = shutil.copytree(llama_folder, tmp_path / "model"), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w').close()\nraise ValueError('it ran')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    for trusted in (False, True):
        with pytest.raises(InsideRayError, match="it ran" if trusted else "custom code"):
            Detector(folder, settings={"model.trust_remote_code": trusted})
        assert mark.exists() == trusted


def test_a_gated_model_says_how_to_get_access(monkeypatch):
    import httpx2
    from huggingface_hub.errors import GatedRepoError

    def refuse(*_, **__):
        raise GatedRepoError("401", response=httpx2.Response(401, request=httpx2.Request("GET", "http://127.0.0.1")))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InsideRayError, match="Ask for access at .*meta-llama/Llama-2-7b-hf, then set HF_TOKEN"):
        Detector("llama-7b")
