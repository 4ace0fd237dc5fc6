import json
from pathlib import Path

import pytest

from inside_ray.config.grid import build_sweep
from inside_ray.config.load import build_config, given_settings, public_settings, read_settings
from inside_ray.config.upgrade import REMOVED, RENAMED, as_first_released, upgrade
from inside_ray.errors import InsideRayError
from inside_ray.runs.folder import OPERATIONAL

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("key", REMOVED)
def test_a_removed_setting_is_refused_where_it_is_typed(key):
    with pytest.raises(InsideRayError, match=f"{key} has been removed"):
        build_config(given_settings({key: "1"}))


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ("prompt.date: 2024-07-26", False),
        ("prompt.date: 2031-02-03", True),
        ("train: {planted: 80}", False),
        ("train: {planted: 80, recipe: head}", True),
    ],
)
def test_a_config_with_a_removed_setting_opens_and_warns_if_that_changes_results(tmp_path, text, warns):
    (tmp_path / "c.yaml").write_text(f"seed: 3\n{text}")
    warnings = []
    assert build_config(read_settings(tmp_path / "c.yaml", warnings.append)).seed == 3
    assert len(warnings) == warns


def test_a_runs_config_that_a_program_has_loaded_is_upgraded():
    with pytest.warns(UserWarning, match="api.window_characters=500"):
        settings = given_settings({"format_version": 1, "api": {"window_characters": 500}})
    assert settings == {"format_version": 1}


def test_a_sweep_over_a_removed_setting_is_refused():
    with pytest.raises(InsideRayError, match="train.planted has been removed"):
        build_sweep(upgrade({"sweep.train.planted": [1, 2]}))


def test_a_renamed_setting_is_read_under_its_former_name_but_not_typed_so(monkeypatch):
    monkeypatch.setitem(RENAMED, "sampling.count", "sampling.k")
    assert build_config(upgrade({"sampling.count": 3})).sampling.k == 3
    assert build_sweep(upgrade({"sweep.sampling.count": [2, 3]})).grid == {"sampling.k": [2, 3]}
    assert as_first_released({"sampling.k": 3}) == {"sampling.count": 3}
    with pytest.raises(InsideRayError, match="is now called sampling.k"):
        build_config({"sampling.count": 3})


def test_the_tables_lead_from_todays_settings_back_to_the_first_releases():
    """If a new or removed setting fails this, add it to a table in config/upgrade.py."""

    def results(settings):
        return [item for item in settings.items() if not item[0].startswith(OPERATIONAL)]

    stored = json.loads((FORMATS / "1" / "scored" / "run.json").read_text())["settings"]
    today = public_settings(build_config(upgrade(stored)))
    assert results(as_first_released(today)) == results(stored)
