import json
import shutil
from pathlib import Path

import pytest

from inside_ray.cli.main import main
from inside_ray.config.load import build_config, public_settings
from inside_ray.config.text import redact
from inside_ray.runs.stored import StoredRun


@pytest.mark.parametrize(
    ("uri", "public"),
    [
        ("http://me:left right@host:80/v1", "http://host:80/v1"),
        ("https://me:left%2Fright@[::1]/v1?key=left right#x", "https://[::1]/v1"),
        ("postgresql://me:left@right@/db?password=left", "postgresql:///db"),
        ("sqlite:////home/me@work/my runs.db", "sqlite:////home/me@work/my runs.db"),
        ("databricks://scope:prefix", "databricks://scope:prefix"),
    ],
)
def test_a_uri_is_stored_without_its_secrets(uri, public):
    assert public_settings(build_config({"tracking.uri": uri}))["tracking.uri"] == public


@pytest.mark.parametrize(
    "words",
    [
        *([f"api.base_url=http://me:left{sign}right@host/v1"] for sign in "/?#[\n"),
        ["tracking.uri=http://me:123/right@host"],
        ["tracking.uri=me:left@host:5000"],
        ["tracking.uri=http:/me:left@host"],
        ["tracking.uri=http://me:left", "right@host"],
        ["sweep.api.base_url=[http://me:left/right@host/v1]"],
        ["sweep.api.base_url=[http://me:left@host/v1,http://me:right@host/v1]"],
        ["--api.base_url=http://me:123/right@host"],
        ["api.key_variable=sk-left"],
        ["broken.yaml"],
    ],
)
def test_what_cannot_be_read_is_refused_and_not_shown(words, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("broken.yaml").write_text("api:\n  base_url: [http://me:left}right@host\n")
    assert main(["eval", *words]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "left" not in line
    assert "right" not in line
    assert not Path("runs").exists()


@pytest.mark.parametrize("password", ["left/right", "left right", "le@ft"])
def test_a_message_loses_the_password_of_any_other_uri(password):
    assert redact(f"no file at https://me:{password}@host/a.csv?k=1 now") == "no file at https://host/a.csv now"


@pytest.mark.parametrize("text", ["hf://datasets/me/set@main/a.csv", "http://host:80/a@b", "s3://bucket: ask me@work"])
def test_an_at_sign_after_the_host_is_no_password(text):
    assert redact(text) == text


def test_a_run_that_a_release_stored_with_a_password_opens_without_it(tmp_path):
    path = shutil.copytree(Path(__file__).parents[1] / "formats" / "1" / "tagged", tmp_path / "run") / "run.json"
    stored = json.loads(path.read_text())
    stored["settings"]["api.base_url"] = "http://me:left/right@host/v1"
    path.write_text(json.dumps(stored))
    api = StoredRun.open(path.parent).config.api
    assert api.base_url == "http://host/v1"
    assert api.key_variable is None
