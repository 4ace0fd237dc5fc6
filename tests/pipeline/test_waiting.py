"""Progress within a batch, the choice of an executor, and MLflow beside the work."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from inside_ray import Detector
from inside_ray.cli.progress import Pace
from inside_ray.pipeline import start
from inside_ray.pipeline.executor import LocalExecutor
from inside_ray.pipeline.stream import Meter
from inside_ray.planning.hardware import Pool
from inside_ray.planning.make import make_plan
from inside_ray.planning.placement import scoring_pool
from inside_ray.progress import listening, report
from inside_ray.records import QARow
from inside_ray.runs.store import open_client
from inside_ray.tasks.batches import batches_of
from tests.tiny import settings


@pytest.mark.parametrize(("engine", "least"), [("tree", 10), ("plain", 3)])
def test_an_engine_reports_its_way_through_a_batch(llama_folder, engine, least):
    detector, shares = Detector(llama_folder, settings={"sampling.engine": engine, "sampling.k": 2}), []
    with listening(shares.append):
        detector.check(["Who?", "Where is the river?", "When?"])
    assert shares == pytest.approx(sorted(shares))
    assert len(set(shares)) >= least
    assert 0 < shares[0] < 0.5
    assert 0.95 < shares[-1] <= 1


def four_rows():
    return batches_of([QARow(question="Who?")] * 4, 4, 4, 1)


def test_the_progress_moves_while_a_batch_is_still_at_work():
    seen = []

    class Halfway:
        def load(self, locate):
            return lambda batch: (report(0.5), batch)[-1]

    meter = Meter(SimpleNamespace(update=lambda *update: seen.append(update)), "answering", 10, 14)
    list(LocalExecutor().stream(four_rows(), [(Halfway(), Pool())], meter.advance))
    assert [activity for activity, _, _ in seen] == ["loading", "answering", "answering", "answering"]
    assert [done for _, done, _ in seen] == pytest.approx([10, 10, 12, 14], abs=0.01)


def test_given_samples_count_for_little_until_a_second_model_has_scored_them():
    work = []
    before_stage = []

    class Passing:
        def load(self, locate):
            return lambda batch: (before_stage.append(sum(work)), batch)[-1]

    stages = [(Passing(), Pool()), (Passing(), scoring_pool(Pool(), has_models=True, samplers_idle=True))]
    list(LocalExecutor().stream(four_rows(), stages, work.append))
    assert before_stage[1] < 0.1
    assert sum(work) == pytest.approx(4, abs=0.01)


def test_the_rate_and_the_time_left_leave_out_the_loading():
    pace = Pace("answering", 20, 200, now=0)
    for now, done in [(15, 20), (30, 20.0001), (40, 60)]:
        pace.reach(done, now)
    assert pace.figures() == "60/200 (30.0%), 4.0 a second, 0:00:35 left"


@pytest.mark.parametrize(
    ("values", "cluster", "here"),
    [({"limit": 64}, False, True), ({"limit": 65}, False, False), ({"limit": 1}, True, False)]
    + [({"limit": 1, key: 2}, False, False) for key in ("max_workers", "model__shards", "model__gpus")],
)
def test_only_a_small_job_on_one_machine_goes_without_ray(llama_folder, monkeypatch, values, cluster, here):
    monkeypatch.setattr(start, "has_cluster", lambda: cluster)
    config = settings(model__name=llama_folder, data__sources="demo-questions", **values)
    assert start.needs_ray(make_plan("eval", config)) != here


def test_a_small_command_loads_neither_ray_nor_mlflow_and_is_logged_all_the_same(tmp_path):
    code = (
        "import sys; from inside_ray.cli.main import main; sys.exit(main() or bool({'ray', 'mlflow'} & {*sys.modules}))"
    )
    words = ["tag", "demo-dialogues", "--limit", "1", "--tagger", "all_o", "--out", "run"]
    subprocess.run([sys.executable, "-c", code, *words], cwd=tmp_path, check=True)
    run = json.loads((tmp_path / "run" / "run.json").read_text())["mlflow_run"]
    logged = open_client(f"sqlite:///{tmp_path}/runs/mlflow.db").get_run(run)
    assert (logged.info.status, logged.data.metrics["rows/scored"]) == ("FINISHED", 1)
