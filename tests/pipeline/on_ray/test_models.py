"""A real model in Ray actors."""

from pathlib import Path

import pandas as pd

from inside_ray.actors.driver_files import DriverFiles


def test_two_workers_give_the_rows_of_one_process(home, llama_folder):
    short = ("sampling.max_new_tokens=5", "sampling.k=4", "scoring.resamples=20", "tracking.uri=none://")
    command = (
        "eval",
        "--model",
        llama_folder,
        "--limit",
        14,
        "clipping.source=current",
        "clipping.percentile=10",
        *short,
    )
    assert home.run(*command, "workers=2", "batch_size=3", "--out", "many") == 0
    assert home.run(*command, "executor=local", "--out", "one") == 0
    pd.testing.assert_frame_equal(home.table("many"), home.table("one"), atol=1e-4, rtol=0)
    assert home.summary("many")["cost"]["tokens_forwarded"] > 0
    assert len(list(home.path.glob("many/answers/part-*"))) > 4


def test_a_worker_with_another_disk_gets_the_drivers_model(llama_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    files = DriverFiles([llama_folder, "some/hub-name"])
    assert (files.locate(llama_folder), files.locate("some/hub-name")) == (llama_folder, "some/hub-name")
    copy, original = files.files[llama_folder].fetched(), Path(llama_folder)
    assert copy.is_relative_to(tmp_path)
    assert copy.name == original.name
    assert {f.name: f.read_bytes() for f in copy.iterdir()} == {f.name: f.read_bytes() for f in original.iterdir()}
