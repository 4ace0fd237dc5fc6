import pytest

from inside_ray.errors import InsideRayError
from inside_ray.pipeline.resources import Plan, make_plan

LAPTOP, GPU_CLUSTER = [{"CPU": 8}], [{"CPU": 4}, {"CPU": 32, "GPU": 4}, {"CPU": 16, "GPU": 2}]


@pytest.mark.parametrize(
    ("nodes", "workers", "device", "plan"),
    [
        (LAPTOP, None, "auto", Plan(1, threads=8, gpus=0)),
        (LAPTOP, 3, "auto", Plan(3, threads=2, gpus=0)),
        ([{}, {"CPU": 2}, {"CPU": 8}], None, "auto", Plan(2, threads=4, gpus=0)),
        (GPU_CLUSTER, None, "auto", Plan(6, threads=8, gpus=1)),
        (GPU_CLUSTER, 1, "cpu", Plan(1, threads=32, gpus=0)),
    ],
)
def test_workers_share_out_the_cluster(nodes, workers, device, plan):
    assert make_plan(nodes, workers, device) == plan


@pytest.mark.parametrize(
    ("nodes", "workers", "device"),
    [(LAPTOP, 9, "auto"), (LAPTOP, 1, "cuda"), (GPU_CLUSTER, 7, "auto"), ([{}], None, "cpu")],
)
def test_a_plan_that_cannot_be_scheduled_is_an_error(nodes, workers, device):
    with pytest.raises(InsideRayError, match="Ray cluster has"):
        make_plan(nodes, workers, device)
