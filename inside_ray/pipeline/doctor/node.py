"""The checks that run on each node."""

import platform
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from inside_ray import __version__
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import ModelInfo, describe_model, load_error
from inside_ray.pipeline.doctor.diagnosis import Diagnosis, Doubt, checked
from inside_ray.pipeline.doctor.services import check_store
from inside_ray.sampling.settings import SamplerSettings

PACKAGES = ("ray", "torch", "transformers", "accelerate", "bitsandbytes", "peft", "pyarrow")
GB = 1e9


@dataclass(frozen=True)
class Expected:
    """What the driver knows of the job, and of a node."""

    versions: Mapping[str, str]
    settings: SamplerSettings | None  # where the model is a local one
    info: ModelInfo | None  # where the driver could read it
    store: str | None = None  # one that is not on the driver's disk
    gpus: int | None = None  # as Ray counts them, if this is a node of Ray's
    runs_models: bool = True


def versions() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    installed = {"inside-ray": __version__, "python": python}
    for name in PACKAGES:
        try:
            installed[name] = version(name).partition("+")[0]  # a head may have PyTorch's CPU build
        except PackageNotFoundError:
            installed[name] = "missing"
    return installed


def check_node(expected: Expected) -> list[Diagnosis]:
    diagnoses = [checked("versions", partial(_check_versions, expected.versions))]
    diagnoses += [checked("devices", partial(_check_devices, expected.gpus), "Install PyTorch again on this node")]
    if diagnoses[-1].state != "failed":
        diagnoses += _on_devices(expected)
    if expected.settings and expected.info and expected.runs_models:
        diagnoses += [checked("model", partial(_check_access, expected.settings.model, expected.info))]
    if expected.store:
        diagnoses += [checked("output", partial(_check_store_for_training, expected.store))]
    return diagnoses


def _on_devices(expected: Expected) -> list[Diagnosis]:
    import torch

    from inside_ray.pipeline.doctor.sample import check_sampling

    gpus = torch.cuda.device_count() if expected.gpus is None else expected.gpus
    advice = "Install a PyTorch that was built for this device and its driver"
    diagnoses = [
        checked(f"sampling on {device}", partial(check_sampling, device), advice)
        for device in ("cpu", *(f"cuda:{at}" for at in range(gpus)))
    ]
    if (settings := expected.settings) and expected.info and expected.runs_models:
        diagnoses += [checked("memory", partial(_check_memory, settings, expected.info, gpus))]
    return diagnoses


def _check_versions(wanted: Mapping[str, str]) -> str:
    here = versions()
    if missing := [name for name in here if here[name] == "missing"]:
        raise InsideRayError(f"{', '.join(missing)} is not installed. Install inside-ray with constraints.txt here")
    if other := [f"{name} is {here[name]}, not {wanted[name]}" for name in here if here[name] != wanted[name]]:
        raise InsideRayError(f"{'; '.join(other)} as on the driver. Install with constraints.txt on both")
    return ", ".join(f"{name} {here[name]}" for name in ("inside-ray", "python", "ray", "torch", "transformers"))


def _check_devices(counted: int | None) -> str:
    import torch

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if gpus < (counted or 0):
        advice = "Install a CUDA build of PyTorch: this one is for CPUs"
        if torch.version.cuda:
            advice = (
                f"It needs an NVIDIA driver for CUDA {torch.version.cuda}, and a container that is given the GPUs: "
                "see what nvidia-smi says there"
            )
        raise InsideRayError(f"Ray counts {counted} GPUs, but PyTorch finds {gpus}. {advice}")
    if counted is not None and gpus > counted:
        raise Doubt(f"PyTorch finds {gpus} GPUs, but Ray counts {counted}. To use all: ray start --num-gpus={gpus}")
    cards = [torch.cuda.get_device_properties(at) for at in range(gpus)]
    kinds = sorted({f"{card.name} of {card.total_memory / GB:.0f} GB" for card in cards})
    if len(kinds) > 1:
        raise InsideRayError(f"its GPUs differ: {', '.join(kinds)}. Show Ray one kind, with CUDA_VISIBLE_DEVICES")
    host = f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / GB:.0f} GB of memory"
    return f"{host}, {gpus} × {kinds[0]}" if gpus else f"{host}, no GPU"


def _check_memory(settings: SamplerSettings, info: ModelInfo, gpus: int) -> str:
    import torch

    from inside_ray.models.loading import device_of
    from inside_ray.models.memory import Load, needs_on_cpu, needs_on_gpus
    from inside_ray.models.shape import shape_of

    if info.kind != "causal":
        raise Doubt("only a causal language model's memory is planned")
    shape = shape_of(info.config)
    model = settings.model
    load = Load(settings.sampling.cache_gb, clipping=settings.clipping.source != "off", adapter=bool(info.base))
    if device_of(model).type == "cpu" or not gpus:
        plan = needs_on_cpu(shape, model, load)
        free = psutil.virtual_memory().available / GB
        total = plan.total - max(0, plan.weights - (model.cpu_gb or plan.weights))
        if total > free:
            advice = "Take a node with GPUs, model.quantization=nf4 or a lower sampling.cache_gb"
            raise InsideRayError(f"a replica needs {total:.1f} GB of memory, and {free:.1f} GB are free. {advice}")
        return f"a replica needs {total:.1f} GB of the {free:.1f} GB that are free"
    frees, sizes = zip(*(torch.cuda.mem_get_info(at) for at in range(gpus)), strict=True)
    plan = needs_on_gpus(shape, model, min(frees) / GB, load)
    if plan.shards > gpus and not model.shards:
        plan = needs_on_gpus(shape, model.replace(shards=1), min(frees) / GB, load)
    if plan.gpus > gpus:
        advice = "Take larger nodes, or model.quantization=nf4"
        raise InsideRayError(f"a replica needs {plan.gpus} of these GPUs, and the node has {gpus}. {advice}")
    if (used := max(size - free for free, size in zip(frees, sizes, strict=True)) / GB) > plan.runtime + 1:
        raise Doubt(f"{used:.0f} GB of a GPU are in use, so a run has only the rest. End what nvidia-smi lists")
    if plan.warning:
        raise Doubt(f"{plan.warning} See `inside-ray plan`")
    return f"a replica takes {plan.gpus} of its {gpus} GPUs, with {plan.cache:.0f} GB of cache"


def _check_access(model: Model, info: ModelInfo) -> str:
    """The hub's cache must hold the weights, even a folder's, unless this node has that folder."""
    from huggingface_hub import constants, snapshot_download

    if Path(model.name).is_dir():
        return "its folder is here"
    cache = Path(constants.HF_HUB_CACHE)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except OSError as error:
        raise InsideRayError(f"cannot write to {cache}: {error.strerror}. Change its owner, or set HF_HOME") from error
    if Path(model.name).is_absolute():
        return "its folder will be copied from the driver"
    if constants.HF_HUB_OFFLINE:
        describe_model(model)
        raise Doubt("its config is in the cache. Under HF_HUB_OFFLINE its weights are not checked")
    name, revision = (info.base, None) if info.base else (model.name, model.revision)
    try:  # this asks the hub, where a config in the cache would hide a missing token
        weights = partial(snapshot_download, name, revision=revision, dry_run=True, ignore_patterns="*/*")
        files: Any = weights(allow_patterns="*.safetensors") or weights(allow_patterns="*.bin")
    except (OSError, ValueError) as error:
        raise load_error(name, error) from error
    wanted = sum(file.file_size or 0 for file in files if file.will_download)
    free = shutil.disk_usage(cache).free
    if wanted > free:
        raise InsideRayError(
            f"{wanted / GB:.0f} GB are to be downloaded, and {cache} has {free / GB:.0f} GB free. "
            "Set HF_HOME to a larger disk"
        )
    return f"the hub gives access; {wanted / GB:.1f} GB are to be downloaded, and {free / GB:.0f} GB of disk are free"


def _check_store_for_training(store: str) -> str:
    diagnosis = checked("output", partial(check_store, store))
    if diagnosis.state == "failed":
        raise Doubt(f"{diagnosis.text}. Only training writes from this node: for that, give it the store's keys")
    return diagnosis.text
