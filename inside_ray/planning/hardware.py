"""What placement needs to know of the machines: this one, or a Ray cluster."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError

NO_GPU = "Ray gave a worker a GPU, but its PyTorch finds none. `inside-ray doctor` says what that node lacks"


@dataclass(frozen=True)
class Pool:
    """The workers that run a stage. A later stage with GPUs shares those of the first."""

    workers: int = 1
    threads: int = 1  # for each worker; an actor with a fraction of a CPU would otherwise get one
    gpus: int = 0  # for each worker
    more: int = 0  # workers that may be added while rows are waiting
    share: float = 1  # of each worker's cores, where another stage has the rest
    shards: int = 1  # the processes of each worker, which divide its threads and GPUs
    has_room: bool = False  # whether its GPUs also hold the second models
    effort: float | None = None  # of the stage, beside the others', where `share` does not tell

    @property
    def most(self) -> int:
        return self.workers + self.more


@dataclass(frozen=True)
class Gpu:
    dtype: str  # the 16-bit type that suits it
    memory_gb: float  # that is free
    used_gb: float = 0  # by other programs, and by models that are loaded already


class Hardware(Protocol):
    has_shards: bool  # whether a worker can be several processes

    def finds_gpu(self, model: Model) -> bool:
        """Raises if the model's settings ask for GPUs, and there are none."""

    def pool(self, model: Model) -> Pool:
        """Workers for replicas of a model, on the device and the number of GPUs that it asks for."""

    def gpu(self, count: int = 1) -> Gpu:
        """The fullest of those that a worker with so many may get."""


class ThisMachine:
    has_shards = False

    def finds_gpu(self, model: Model) -> bool:
        if model.device == "cpu":
            return False
        from inside_ray.models.loading import device_of

        return device_of(model).type == "cuda"

    def pool(self, model: Model) -> Pool:
        """One worker, whose threads are left to PyTorch."""
        return Pool(gpus=(model.gpus or 1) if self.finds_gpu(model) else 0)

    def gpu(self, count: int = 1) -> Gpu:
        """A model on one GPU takes PyTorch's current one, and a larger model the first ones."""
        if count == 1:
            return this_gpu()
        import torch

        if count > (found := torch.cuda.device_count()):
            raise InsideRayError(
                f"the model needs {count} GPUs, and PyTorch finds {found} here. "
                "Try model.quantization=nf4, or a lower model.gpus, which offloads the rest"
            )
        return fullest(map(this_gpu, range(count)))


def fullest(gpus: Iterable[Gpu]) -> Gpu:
    return min(gpus, key=lambda gpu: gpu.memory_gb)


def this_gpu(number: int | None = None) -> Gpu:
    import torch

    from inside_ray.models.loading import choose_dtype

    if not torch.cuda.is_available():
        raise InsideRayError(NO_GPU)
    dtype = str(choose_dtype("auto", torch.device("cuda"))).removeprefix("torch.")
    torch.cuda.empty_cache()  # what PyTorch only keeps for later is free to it
    free, total = torch.cuda.mem_get_info(number)
    return Gpu(dtype, free / 1e9, (total - free) / 1e9)


def check_unsplit(model: Model) -> None:
    if (model.gpus or 1) > 1 or model.shard_count > 1:
        raise InsideRayError(
            "model.gpus and model.shards are for a language model that writes. "
            "Training and taggers take one GPU a worker"
        )
