"""A real model cut into two shards, which talk over gloo."""

import threading

import pandas as pd
import pytest

from tests.nodes import slow
from tests.pipeline.on_ray.test_faults import actors, until

SHORT = ("sampling.max_new_tokens=5", "sampling.k=4", "scoring.resamples=20", "tracking.uri=none://")


@pytest.mark.parametrize("source", ["current", pytest.param("bank", marks=slow)])
def test_two_shards_give_one_process_its_clipped_scores_though_one_is_killed(home, llama_folder, source):
    clipping = (f"clipping.source={source}", "clipping.percentile=10")
    command, killed = ("eval", "--model", llama_folder, "--limit", 24, "batch_size=3", *clipping, *SHORT), []

    def kill_a_shard():
        until(lambda: list(home.path.glob(f"{source}/two/answers/part-*")), lambda: True)
        killed.extend(actors("SamplerActor"))
        killed[-1].kill()

    threading.Thread(target=kill_a_shard, daemon=True).start()
    assert home.run(*command, "model.shards=2", "workers=1", "--out", f"{source}/two") == 0
    assert home.run(*command, "executor=local", "--out", f"{source}/one") == 0
    two, summary = home.table(f"{source}/two"), home.summary(f"{source}/two")
    pd.testing.assert_frame_equal(two, home.table(f"{source}/one"), atol=1e-4, rtol=0)
    assert (two.score_eigenscore_clipped - two.score_eigenscore).abs().max() > 0.01
    assert len(killed) == 2
    assert summary["cost"]["restarts/SamplerActor"] == 1
    assert summary["notes"] == home.summary(f"{source}/one")["notes"]  # none says that the token tree was not used
