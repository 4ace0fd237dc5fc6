import subprocess
import sys
from pathlib import Path

import pytest

from inside_ray.config.grid import build_sweep
from inside_ray.config.load import build_config, parse_overrides, public_settings, read_settings
from inside_ray.errors import InsideRayError

ROOT = Path(__file__).parents[2]


def typed(*overrides):
    return build_config(parse_overrides(overrides))


def test_values_keep_the_meaning_that_was_typed():
    config = typed(
        "clipping.source=OFF", "detectors=[a, B, a]", "rules=exact,exact", "model.revision=007", "limit=null"
    )
    assert (config.clipping.source, config.detectors, config.rules) == ("off", ("a", "b"), ("exact",))
    assert (config.model.revision, config.limit) == ("007", None)
    assert typed("prompt.template=Q: {question} # A=").prompt.template == "Q: {question} # A="
    assert typed(r'prompt.stop=["\n", Q]', r'prompt.system="a\nb"').prompt.model_dump(include={"stop", "system"}) == {
        "stop": ("\n", "Q"),
        "system": "a\nb",
    }


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sampling.temprature=1", "Did you mean sampling.temperature"),
        ("temperature=1", "Did you mean sampling.temperature"),
        ("model=gpt2", "Did you mean model.name"),
        ("sampling.k=1000000", "sampling.k='1000000'.*1000"),
        ("sampling.temperature=nan", "sampling.temperature"),
        ("clipping.source=on", "clipping.source='on'"),
        ("detectors=[a", "detectors"),
        ("format_version=2", "format version 2"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(InsideRayError, match=message):
        typed(override)


def test_a_file_from_windows_reads_as_a_clean_one(tmp_path):
    (tmp_path / "c.yaml").write_bytes(b"\xef\xbb\xbfClipping:\r\n  source: off\r\n\r\nsampling.k: 3\r\n")
    config = build_config(read_settings(tmp_path / "c.yaml"))
    assert (config.clipping.source, config.sampling.k) == ("off", 3)


@pytest.mark.parametrize(
    "text", ["seed: !!python/object/apply:os.getpid []", "a: &a [1]\nb: *a", "seed: 1\nseed: 2", "[" * 5000, "- a"]
)
def test_unsafe_or_ambiguous_yaml_is_refused(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InsideRayError, match="c.yaml"):
        read_settings(tmp_path / "c.yaml")


def test_stored_settings_hold_no_key():
    config = typed("tracking.uri=https://me:s3@cret@host/x", "api.base_url=http://host/v1?key=s3cret")
    stored = public_settings(config)
    assert (stored["tracking.uri"], stored["api.base_url"]) == ("https://host/x", "http://host/v1")


@pytest.mark.parametrize("path", sorted((ROOT / "jobs" / "configs").glob("*.yaml")))
def test_the_shipped_configs_load(path):
    written = read_settings(path)
    config = build_sweep(written).points[0].config if path.stem == "paper" else build_config(written)
    assert config != build_config({})


def test_the_reference_of_settings_is_up_to_date():
    made = subprocess.check_output([sys.executable, ROOT / "docs" / "make_settings.py"], text=True)
    assert made == (ROOT / "docs" / "settings.md").read_text()
