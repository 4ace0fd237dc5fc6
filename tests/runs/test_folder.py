import pandas as pd
import pyarrow as pa
import pytest

from inside_ray.errors import InsideRayError
from inside_ray.runs.folder import RunFolder, new_manifest
from tests.tiny import settings

ROWS = pa.table({"dataset": ["d"], "position": [0]})


def manifest(data="a", **values):
    return new_manifest("eval", settings(**values), {"data": data})


@pytest.fixture
def used(tmp_path):
    with RunFolder(tmp_path).claim(manifest()):
        RunFolder(tmp_path).write_batch("answers", "0", ROWS)
    return RunFolder(tmp_path)


@pytest.mark.parametrize(("other", "message"), [({"seed": 1}, "seed is 0, not 1"), ({"data": "b"}, "data has changed")])
def test_another_run_is_refused_with_the_difference_and_nothing_changes(used, other, message):
    before = {path: path.read_bytes() for path in used.path.rglob("*") if path.is_file()}
    with pytest.raises(InsideRayError, match=message), used.claim(manifest(**other)):
        pass
    assert before == {path: path.read_bytes() for path in used.path.rglob("*") if path.is_file()}


def test_the_same_run_may_go_on_with_other_workers_but_not_twice_at_once(used):
    with used.claim(manifest(workers=2, batch_size=3)):
        assert used.done("answers") == {("d", 0)}
        with pytest.raises(InsideRayError, match="writing to"), used.claim(manifest()):
            pass


def test_a_users_own_config_file_is_never_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(InsideRayError, match="already holds config.yaml"), RunFolder(tmp_path).claim(manifest()):
        pass


def test_a_try_that_stored_nothing_does_not_block_a_corrected_one(tmp_path):
    for seed in (0, 1):
        with RunFolder(tmp_path).claim(manifest(seed=seed)):
            assert RunFolder(tmp_path).manifest().settings["seed"] == seed


def test_pandas_opens_a_table_before_its_first_part_and_in_the_middle_of_one(tmp_path):
    folder = RunFolder(tmp_path)
    folder.start_table("answers", ROWS.schema)
    assert list(pd.read_parquet(tmp_path / "answers").columns) == ["dataset", "position"]

    def killed(path):
        path.write_bytes(b"PAR1 half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        folder.write("answers/part-1.parquet", killed)
    folder.write_batch("answers", "0", ROWS)
    assert len(pd.read_parquet(tmp_path / "answers")) == 1


def test_a_later_format_is_refused(used):
    used.write_json("run.json", {"format_version": 2})
    with pytest.raises(InsideRayError, match="format version 2"):
        used.manifest()
