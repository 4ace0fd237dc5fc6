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
from inside_ray.models.hub import describe_model, load_error
from inside_ray.models.multimodal import causal_class


def choose_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InsideRayError("model.device=cuda, but PyTorch finds no GPU here")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def choose_dtype(wanted: str, device: torch.device) -> torch.dtype:
    """Not the checkpoint's own type: bfloat16 is about three times slower on most CPUs."""
    if wanted != "auto":
        return getattr(torch, wanted)
    if device.type == "cpu":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        raise load_error(name, error) from error


def load(auto_class: Any, settings: Model, **options: Any) -> tuple[Any, Any]:
    """The model, ready for inference, and its tokenizer. An adapter comes on its base."""
    info = describe_model(settings)
    if auto_class is transformers.AutoModelForCausalLM:
        auto_class = causal_class(info.config)
    if (base := info.base) is None:
        return _load(auto_class, settings, options)
    from peft import PeftModel

    model, tokenizer = _load(auto_class, settings.replace(name=base, revision=None), options)
    placement = _placement(settings, choose_device(settings.device))
    with _loading(settings.name):
        adapted = PeftModel.from_pretrained(model, settings.name, revision=settings.revision, **placement)
    # Merged it is as fast as its base, but quantised weights would round the adapter away.
    merge = settings.quantization == "none" and not placement
    return (adapted.merge_and_unload() if merge else adapted.get_base_model()).eval(), tokenizer


def _load(auto_class: Any, settings: Model, options: dict[str, Any]) -> tuple[Any, Any]:
    device = choose_device(settings.device)
    dtype = choose_dtype(settings.dtype, device)
    source = {"revision": settings.revision, "trust_remote_code": settings.trust_remote_code}
    options = options | _placement(settings, device)
    if settings.quantization != "none":
        quantization = _quantization(settings.quantization, dtype, "max_memory" in options)
        options = {"quantization_config": quantization, "device_map": device} | options
    with _loading(settings.name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(settings.name, **source)
        model = auto_class.from_pretrained(settings.name, dtype=dtype, **source, **options)
    if settings.quantization == "nf4":
        _limit_repacking(model, dtype)
    return (model if "device_map" in options else model.to(device)).eval(), tokenizer


def _placement(settings: Model, device: torch.device) -> dict[str, Any]:
    """accelerate fills the GPUs, then main memory, then the disk. Nothing, for a model that is whole on one device."""
    gpus = (settings.gpus or 1) if device.type == "cuda" else 0
    if gpus <= 1 and not settings.cpu_gb and not (gpus and settings.gpu_gb):
        return {}
    if gpus > torch.cuda.device_count():
        raise InsideRayError(f"model.gpus={gpus}, but PyTorch finds {torch.cuda.device_count()} here")

    def limit(gigabytes: float | None, free: float) -> int:
        return int(gigabytes * 1e9 if gigabytes else free)

    limits: dict[int | str, int] = {at: limit(settings.gpu_gb, torch.cuda.mem_get_info(at)[0]) for at in range(gpus)}
    limits["cpu"] = limit(settings.cpu_gb, psutil.virtual_memory().available)
    return {"device_map": "auto", "max_memory": limits, "offload_folder": tempfile.mkdtemp(dir=_offload_home().name)}


@cache
def _offload_home() -> tempfile.TemporaryDirectory[str]:
    """For weights that are not read from the model's own files. It goes when the process ends."""
    return tempfile.TemporaryDirectory(prefix="inside-ray-offload-")


def _quantization(kind: str, dtype: torch.dtype, offload: bool) -> Any:
    bits: dict[str, Any] = {"load_in_8bit": True}
    if kind == "nf4":
        bits = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
    return transformers.BitsAndBytesConfig(
        **bits, bnb_4bit_compute_dtype=dtype, llm_int8_enable_fp32_cpu_offload=offload
    )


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
