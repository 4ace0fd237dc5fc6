"""Loads transformers models, on a device and in a precision that suit the machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import describe_model, load_error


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
    base = describe_model(settings).base
    if base is None:
        return _load(auto_class, settings, options)
    from peft import PeftModel

    model, tokenizer = _load(auto_class, settings.model_copy(update={"name": base, "revision": None}), options)
    with _loading(settings.name):
        adapted = PeftModel.from_pretrained(model, settings.name, revision=settings.revision)
    # Merged it is as fast as its base, but quantised weights would round the adapter away.
    return (
        adapted.merge_and_unload() if settings.quantization == "none" else adapted.get_base_model()
    ).eval(), tokenizer


def _load(auto_class: Any, settings: Model, options: dict[str, Any]) -> tuple[Any, Any]:
    device = choose_device(settings.device)
    dtype = choose_dtype(settings.dtype, device)
    source = {"revision": settings.revision, "trust_remote_code": settings.trust_remote_code}
    if settings.quantization != "none":
        options = options | {"quantization_config": _quantization(settings.quantization, dtype), "device_map": device}
    with _loading(settings.name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(settings.name, **source)
        model = auto_class.from_pretrained(settings.name, dtype=dtype, **source, **options)
    return (model if "device_map" in options else model.to(device)).eval(), tokenizer


def _quantization(kind: str, dtype: torch.dtype) -> Any:
    if kind == "int8":
        return transformers.BitsAndBytesConfig(load_in_8bit=True)
    return transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
    )


def without_dropout(model: Any) -> None:
    """Not model.eval(): on some CPUs bitsandbytes would then repack its weights into a form that cannot train."""
    for module in model.modules():
        module.training = type(module).__name__ == "Linear4bit"


def second_model(name: str, main: Model) -> Model:
    """Settings for a small helper model, which runs in float32 wherever the main one may run."""
    return Model(name=name, dtype="float32", device=main.device, trust_remote_code=main.trust_remote_code)


def window_of(config: Any) -> int | None:
    """The most tokens that the model takes, if it has a limit."""
    return getattr(config.get_text_config(), "max_position_embeddings", None)
