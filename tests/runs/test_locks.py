"""A run folder on a store that has no locks."""

import pyarrow as pa
import pytest

from inside_ray.errors import InsideRayError
from inside_ray.runs import locks
from inside_ray.runs.folder import RunFolder, new_manifest
from tests.tiny import settings

MANIFEST = new_manifest("eval", settings(), {})
ROWS = pa.table({"dataset": ["d"], "position": [0]})


@pytest.fixture(params=["memory", "file"])
def url(request, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.02)
    return f"{request.param}://{tmp_path}/my run"


def test_a_live_run_keeps_others_out_until_it_ends(url):
    with (folder := RunFolder(url)).claim(MANIFEST):
        folder.write_batch("answers", "0", ROWS)
        with pytest.raises(InsideRayError, match="another run is writing"), RunFolder(url).claim(MANIFEST):
            pass
    with (later := RunFolder(url)).claim(MANIFEST):
        assert later.done("answers") == {("d", 0)}


def test_a_silent_runs_lease_lapses_and_it_may_write_no_more(url, monkeypatch):
    monkeypatch.setattr(locks, "EXPIRY_SECONDS", 0.1)
    monkeypatch.setattr(locks._Lease, "_write", lambda *_: None)
    with (silent := RunFolder(url)).claim(MANIFEST), (later := RunFolder(url)).claim(MANIFEST):
        later.write_batch("answers", "0", ROWS)
        with pytest.raises(InsideRayError, match="taken .* over"):
            silent.write_batch("answers", "1", ROWS)
    assert list(later.batch_files("answers")) == ["0"]
