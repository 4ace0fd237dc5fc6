"""Settles a language model's precision, GPUs and cache for the hardware at hand."""

from inside_ray.backends import BackendPart
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.runs.run import Run
from inside_ray.tasks.base import Executor, Gpu, Pool


def place(
    run: Run, executor: Executor, backend: BackendPart, batch_rows: int, beside_gb: float = 0
) -> tuple[BackendPart, Pool]:
    """The precision is stored, so that all workers and later resumes agree. The placement changes no result.

    `beside_gb` is for another model, which shares each worker's GPU.
    """
    model = backend.settings.model
    pool = executor.pool(model if backend.needs.gpu or beside_gb else model.replace(device="cpu"))
    gpu = None
    if pool.gpus:
        run.progress.update("waiting for a GPU", 0, 1)
        gpu = executor.gpu()
    if model.dtype == "auto":
        backend = backend.with_model(model.replace(dtype=gpu.dtype if gpu else "float32"))
        run.manifest.settings["model.dtype"] = backend.settings.model.dtype
    run.spend()
    if gpu is None:
        return backend, pool
    backend, note = backend.placed(gpu.memory_gb, beside_gb, batch_rows)
    if note:
        run.note(note)
    return backend, executor.pool(backend.settings.model)


def check_unsplit(model: Model) -> None:
    if (model.gpus or 1) > 1:
        raise InsideRayError(
            "model.gpus is for a language model that writes. Training and taggers take one GPU a worker"
        )


def this_gpu() -> Gpu:
    import torch

    from inside_ray.models.loading import choose_device, choose_dtype

    dtype = choose_dtype("auto", choose_device("cuda"))
    return Gpu(str(dtype).removeprefix("torch."), torch.cuda.get_device_properties(0).total_memory / 1e9)
