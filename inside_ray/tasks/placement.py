"""Settles a language model's precision, GPUs and cache for the hardware at hand."""

from collections.abc import Sequence
from dataclasses import replace

from inside_ray.backends import BackendPart
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.runs.run import Run
from inside_ray.tasks.base import Executor, Gpu, Pool

NO_GPU = "Ray gave a worker a GPU, but its PyTorch finds none. `inside-ray doctor` says what that node lacks"


def place(
    run: Run,
    executor: Executor,
    backend: BackendPart,
    batch_rows: int,
    beside_gb: float = 0,
    second_models: Sequence[str] = (),
) -> tuple[BackendPart, Pool]:
    """The precision is stored, so that all workers and later resumes agree. The placement changes no result.

    The next stage's models share each worker's GPUs, if there is room. They are given by their size, or by name.
    """
    model = backend.settings.model
    if model.shard_count > 1 and not backend.can_be_sharded:
        raise InsideRayError(f"model.shards is for a local model, not {backend.title}")
    if model.shard_count > 1 and not executor.has_shards:
        raise InsideRayError(f"model.shards={model.shards} needs Ray's actors: leave executor unset")
    if not (backend.needs.gpu or beside_gb or second_models):
        model = model.replace(device="cpu")
    if model.device != "cpu":
        run.progress.update("looking for a GPU", 0, 1)
    pool = executor.pool(model)
    gpu = executor.gpu() if pool.gpus else None
    if model.dtype == "auto":
        model = model.replace(dtype=gpu.dtype if gpu else "float32")
        run.manifest.settings["model.dtype"] = model.dtype
    run.spend()
    if gpu is None:
        return backend.with_model(model.replace(device="cpu")), pool
    if second_models:
        from inside_ray.models.memory import second_models_gb

        beside_gb += second_models_gb(second_models)

    def fitted(shards: int | None) -> tuple[BackendPart, Pool]:
        # With the device named, a worker whose PyTorch finds no GPU fails, and does not take its CPU.
        part = backend.with_model(model.replace(device="cuda", shards=shards))
        part, has_room, note = part.placed(gpu.memory_gb, beside_gb, batch_rows)
        own = replace(executor.pool(part.settings.model), has_room=has_room and beside_gb > 0)
        if note:
            run.note(note)
        if beside_gb and not has_room:
            run.note(f"The GPUs have no room for the second models beside {model.name}, so those run on CPUs.")
        return part, own

    if model.shards or not (executor.has_shards and backend.can_be_sharded):
        return fitted(model.shard_count)
    try:
        return fitted(None)
    except InsideRayError:  # shards must divide the heads, so they may take more GPUs than a node has
        return fitted(1)


def check_unsplit(model: Model) -> None:
    if (model.gpus or 1) > 1 or model.shard_count > 1:
        raise InsideRayError(
            "model.gpus and model.shards are for a language model that writes. "
            "Training and taggers take one GPU a worker"
        )


def this_gpu() -> Gpu:
    import torch

    from inside_ray.models.loading import choose_dtype

    if not torch.cuda.is_available():
        raise InsideRayError(NO_GPU)
    dtype = choose_dtype("auto", torch.device("cuda"))
    return Gpu(str(dtype).removeprefix("torch."), torch.cuda.get_device_properties(0).total_memory / 1e9)
