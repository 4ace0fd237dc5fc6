"""What a sampling actor needs in memory, from its model's config alone, and how many GPUs hold that."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError, first_line
from inside_ray.models.multimodal import causal_class

GB = 1e9
STEP_TOKENS = {"cpu": 512, "cuda": 4096}  # in one forward pass: enough to keep the matrix products at full speed
LEAST_CACHE_GB = 2.0
RUNTIME_GB = {"cpu": 0.45, "cuda": 1.0}  # Python and its libraries; a CUDA context and its kernels, on each GPU
# NF4 adds an 8-bit scale for each 64 weights, and a 32-bit one for each 256 scales.
QUANTISED_BYTES = {"int8": 1.0, "nf4": (4 + 8 / 64 + 32 / 64 / 256) / 8}
LOGIT_COPIES = 3
TOKENS_OF_A_ROW = 1500  # a long prompt, and all its answers at their limit
MOST_GPUS = 16  # in one node


@dataclass(frozen=True)
class Shape:
    parameters: int
    quantisable: int  # those of the linear layers, but for the LM head
    config: Any


@dataclass(frozen=True)
class MemoryPlan:
    """In GB. Activations and the runtime are for each device."""

    weights: float
    cache: float
    activations: float
    runtime: float
    gpus: int = 0
    weights_on_each: float | None = None  # the most that a GPU may hold, where the model is split or offloaded

    @property
    def total(self) -> float:
        return self.weights + self.cache + max(self.gpus, 1) * (self.activations + self.runtime)

    @property
    def offloaded(self) -> float:
        return 0 if self.weights_on_each is None else max(0, self.weights - self.gpus * self.weights_on_each)


def shape_of(stored: dict[str, Any]) -> Shape:
    """The model is built with no memory behind its weights. A multimodal one counts whole, as it is while it loads."""
    try:
        config = transformers.AutoConfig.for_model(**stored)
        with torch.device("meta"):
            model = causal_class(stored).from_config(config)
    except (ValueError, TypeError, KeyError) as error:
        raise InsideRayError(f"cannot size this model from its config: {first_line(error)[:200]}") from error
    kinds, head = (torch.nn.Linear, transformers.pytorch_utils.Conv1D), model.get_output_embeddings()
    linear = sum(one.weight.numel() for one in model.modules() if isinstance(one, kinds) and one is not head)
    return Shape(model.num_parameters(), linear, config.get_text_config())


def token_bytes(config: Any, itemsize: int) -> int:
    """Of one token's keys and values."""
    heads = getattr(config, "num_key_value_heads", None) or getattr(config, "num_attention_heads", 1)
    width = getattr(config, "head_dim", None) or config.hidden_size // getattr(config, "num_attention_heads", 1)
    return 2 * config.num_hidden_layers * heads * width * itemsize


def _itemsize(model: Model, device: str) -> int:
    return {"auto": 4 if device == "cpu" else 2, "float32": 4}.get(model.dtype, 2)


def needs_on(device: str, shape: Shape, model: Model, cache_gb: float | None = None) -> MemoryPlan:
    size, text = _itemsize(model, device), shape.config
    narrow = QUANTISED_BYTES.get(model.quantization, size)
    weights = shape.quantisable * narrow + (shape.parameters - shape.quantisable) * size
    inner = getattr(text, "intermediate_size", None) or 4 * text.hidden_size
    of_a_token = (6 * text.hidden_size + 3 * inner) * size + LOGIT_COPIES * text.vocab_size * 4
    cache = cache_gb or LEAST_CACHE_GB
    # On a CPU the LM head is packed, so one that shares the embeddings' weights is a second copy.
    head = text.vocab_size * text.hidden_size * size * (device == "cpu" and getattr(text, "tie_word_embeddings", False))
    return MemoryPlan(weights / GB, cache, STEP_TOKENS[device] * of_a_token / GB, RUNTIME_GB[device] + head / GB)


def needs_on_gpus(
    shape: Shape,
    model: Model,
    gpu_gb: float,
    *,
    cache_gb: float | None = None,
    batch_rows: int = 256,
    beside_gb: float = 0,
) -> MemoryPlan:
    """The fewest GPUs that hold it, unless `model.gpus` says how many. An unset cache takes the room that is left.

    `beside_gb` is for another model, which shares the GPU of an actor that has only one.
    """
    least, name = needs_on("cuda", shape, model, cache_gb), model.name
    block = least.weights / shape.config.num_hidden_layers  # never cut in two, so a GPU may lose this much room

    def room(gpus: int) -> float:
        """For weights."""
        lost = least.activations + least.runtime + (block if gpus > 1 else beside_gb)
        return gpus * min(gpu_gb - lost - least.cache / gpus, model.gpu_gb or math.inf)

    gpus = model.gpus or next((n for n in range(1, MOST_GPUS + 1) if room(n) >= least.weights), None)
    if gpus is None:
        raise InsideRayError(
            f"{name} has {least.weights:.0f} GB of weights, and does not fit {MOST_GPUS} GPUs of {gpu_gb:.0f} GB. "
            "Try model.quantization=nf4, or set model.gpus to offload the rest"
        )
    if room(gpus) <= 0:
        raise InsideRayError(
            f"a GPU of {gpu_gb:.0f} GB has no room for {name} beside sampling.cache_gb={least.cache:g}"
        )
    spare = room(gpus) - least.weights
    useful = batch_rows * TOKENS_OF_A_ROW * token_bytes(shape.config, _itemsize(model, "cuda")) / GB
    cache = cache_gb or max(least.cache, min(least.cache + 0.8 * spare, useful))
    on_each = room(gpus) / gpus if spare < 0 else least.weights / gpus + block if gpus > 1 else None
    return MemoryPlan(least.weights, cache, least.activations, least.runtime, gpus, on_each)
