"""Loads transformers models, on a device and in a precision that suit the machine."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import psutil
import torch
import transformers

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.bfloat16 import has_bfloat16
from inside_ray.models.hub import describe_model, load_error
from inside_ray.models.multimodal import causal_class
from inside_ray.models.shards import join_shards

BITSANDBYTES_SHARE = 0.9  # of each device's limit, which is all that transformers fills with a quantised model


def choose_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InsideRayError("model.device=cuda, but PyTorch finds no GPU here")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def device_of(settings: Model) -> torch.device:
    """Any setting that asks for GPUs is an error where there is none."""
    device = choose_device("cpu" if settings.device == "cpu" else "auto")
    if settings.gpu_setting and device.type == "cpu":
        raise InsideRayError(f"{settings.gpu_setting}, but PyTorch finds no GPU here")
    return device


def choose_dtype(wanted: str, device: torch.device) -> torch.dtype:
    """Not the checkpoint's own type: bfloat16 is about three times slower on most CPUs."""
    if wanted != "auto":
        return getattr(torch, wanted)
    if device.type == "cpu":
        return torch.float32
    return torch.bfloat16 if has_bfloat16(device) else torch.float16


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        if "dispatched on the CPU or the disk" in str(error):
            raise InsideRayError(
                f"the quantised weights of {name} do not fit, and cannot be offloaded. "
                "Raise model.gpus, model.gpu_gb or model.cpu_gb: `inside-ray plan` gives their size"
            ) from error
        raise load_error(name, error) from error


def load(auto_class: Any, settings: Model, **options: Any) -> tuple[Any, Any]:
    """The model, ready for inference, and its tokenizer. An adapter comes on its base."""
    info = describe_model(settings)
    if auto_class is transformers.AutoModelForCausalLM:
        auto_class = causal_class(info.config)
    stored = info.config.get("quantization_config")
    if (base := info.base) is None:
        return _load(auto_class, settings, stored, options)
    from peft import PeftModel

    model, tokenizer = _load(auto_class, settings.replace(name=base, revision=None), stored, options)
    quantised = settings.quantization != "none" or bool(stored)
    placement = {} if quantised else device_limits(settings, device_of(settings))
    with _loading(settings.name):
        adapted = PeftModel.from_pretrained(
            model, settings.name, revision=settings.revision, torch_device="cpu", **placement
        )
    # Merged it is as fast as its base, but quantised weights would round the adapter away.
    merge = not quantised and not placement
    return (adapted.merge_and_unload() if merge else adapted.get_base_model()).eval(), tokenizer


def _load(auto_class: Any, settings: Model, stored: dict[str, Any] | None, options: dict[str, Any]) -> tuple[Any, Any]:
    """`stored` is the checkpoint's own quantisation."""
    device = device_of(settings)
    dtype = choose_dtype(settings.dtype, device)
    source = {"revision": settings.revision, "trust_remote_code": settings.trust_remote_code}
    stored_in_bits = bool(stored and (stored.get("load_in_4bit") or stored.get("load_in_8bit")))
    quantises = not stored and settings.quantization != "none"
    if settings.shard_count > 1:
        placement = join_shards(settings.shard_count, device.type)
    else:
        placement = device_limits(settings, device, bitsandbytes=stored_in_bits or quantises) or _whole_on(device)
    if quantises:
        placement["quantization_config"] = _quantization(settings.quantization, dtype)
    with _loading(settings.name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(settings.name, **source)
        model = auto_class.from_pretrained(settings.name, dtype=dtype, **source, **options, **placement)
    _limit_repacking(model, dtype)
    return model.eval(), tokenizer


def _whole_on(device: torch.device) -> dict[str, Any]:
    """Each weight goes straight there, so main memory never holds a GPU's model.

    The GPU needs its number: transformers copies on threads of its own, to which a bare `cuda` is GPU 0.
    """
    return {"device_map": torch.device("cuda", torch.cuda.current_device()) if device.type == "cuda" else device}


def device_limits(settings: Model, device: torch.device, *, bitsandbytes: bool = False) -> dict[str, Any]:
    """accelerate fills the GPUs, then main memory, then the disk. Nothing, for a model that is whole on one device."""
    gpus = (settings.gpus or 1) if device.type == "cuda" else 0
    if gpus <= 1 and not settings.cpu_gb and not (gpus and settings.gpu_gb):
        return {}
    if gpus > torch.cuda.device_count():
        raise InsideRayError(f"model.gpus={gpus}, but PyTorch finds {torch.cuda.device_count()} here")

    def limit(gigabytes: float | None, free: float) -> int:
        return int(gigabytes * 1e9 / (BITSANDBYTES_SHARE if bitsandbytes else 1) if gigabytes else free)

    limits: dict[int | str, int] = {at: limit(settings.gpu_gb, torch.cuda.mem_get_info(at)[0]) for at in range(gpus)}
    limits["cpu"] = 0 if bitsandbytes and gpus else limit(settings.cpu_gb, psutil.virtual_memory().available)
    # "auto" first cuts each limit to an even share, of which a quantised model would then lose a tenth.
    order = "sequential" if bitsandbytes and settings.gpu_gb else "auto"
    return {"device_map": order, "max_memory": limits, "offload_folder": tempfile.mkdtemp(dir=_offload_home().name)}


@cache
def _offload_home() -> tempfile.TemporaryDirectory[str]:
    """For weights that are not read from the model's own files. It goes when the process ends."""
    return tempfile.TemporaryDirectory(prefix="inside-ray-offload-")


def _quantization(kind: str, dtype: torch.dtype) -> Any:
    bits: dict[str, Any] = {"load_in_8bit": True}
    if kind == "nf4":
        bits = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
    return transformers.BitsAndBytesConfig(**bits, bnb_4bit_compute_dtype=dtype)


def _limit_repacking(model: Any, dtype: torch.dtype) -> None:
    """On some CPUs bitsandbytes repacks 4-bit weights for a kernel that works in bfloat16, on whole 32 by 64 blocks."""
    for layer in model.modules():
        if type(layer).__name__ == "Linear4bit":
            whole = layer.out_features % 32 == layer.in_features % 64 == 0
            layer.support_avx512bf16_for_cpu &= whole and dtype == torch.bfloat16


def input_device(model: Any) -> torch.device:
    """Where its token ids go. A layer whose weights are offloaded says `meta`, and accelerate moves its inputs."""
    return torch.device("cpu") if model.device.type == "meta" else model.device


def without_dropout(model: Any) -> None:
    """Not model.eval(): on some CPUs bitsandbytes would then repack its weights into a form that cannot train."""
    for module in model.modules():
        module.training = type(module).__name__ == "Linear4bit"


def window_of(config: Any) -> int | None:
    """The most tokens that the model takes, if it has a limit."""
    return getattr(config.get_text_config(), "max_position_embeddings", None)
