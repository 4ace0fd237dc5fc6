"""What a replica of a language model needs in memory, from its shape alone, and how many GPUs hold that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import transformers

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import describe_model
from inside_ray.models.shape import Shape, empty_model, token_bytes
from inside_ray.models.shards import usable_counts

GB = 1e9
STEP_TOKENS = {"cpu": 512, "cuda": 4096}  # in one forward pass: enough to keep the matrix products at full speed
LEAST_CACHE_GB = 2.0
RUNTIME_GB = {"cpu": 0.45, "cuda": 1.0}  # Python and its libraries; a CUDA context and its kernels, on each GPU
NCCL_GB = 0.5  # its buffers, on each shard's GPU
ATTENTION_GB = 1.1  # the keys and values that the token tree gathers for one call on a GPU
CHOOSING_BYTES = 2  # for each logit on a GPU: float32 copies of an eighth of them at a time
SECOND_MODEL_ACTIVATIONS_GB = 0.5
TOKENS_OF_A_ROW = 1500  # a long prompt, and all its answers at their limit
MOST_GPUS = 16  # in one node
# Unpacked weights leave holes that glibc keeps, but for blocks above this size. Their count is SmolLM2-1.7B's in NF4.
LARGEST_HOLE_BYTES = 2**25
HOLES = 12


@dataclass(frozen=True)
class Load:
    """What a replica is asked to do, as far as that takes memory."""

    cache_gb: float | None = None
    batch_rows: int = 256
    clipping: bool = False
    adapter: bool = False
    beside_gb: float = 0  # for second models, on each of its GPUs


@dataclass(frozen=True)
class MemoryPlan:
    """In GB. Weights and cache are for the whole replica, and the rest for each of its GPUs or shards."""

    weights: float
    cache: float
    activations: float
    runtime: float
    gpus: int = 0
    shards: int = 1
    weights_on_each: float | None = None  # the most that a GPU may hold, where layers are spread or offloaded
    beside: float = 0  # second models, if there is room for them

    @property
    def parts(self) -> int:
        return max(self.gpus, self.shards)

    @property
    def total(self) -> float:
        return self.weights + self.cache + self.parts * (self.activations + self.runtime + self.beside)

    @property
    def offloaded(self) -> float:
        return 0 if self.weights_on_each is None else max(0, self.weights - self.gpus * self.weights_on_each)

    @property
    def warning(self) -> str | None:
        """Why it will be slow."""
        if self.offloaded:
            return f"{self.offloaded:.0f} GB of the weights do not fit the GPUs, and are offloaded, which is slow."
        if self.gpus > self.shards:
            return f"The model is not sharded, so its {self.gpus} GPUs work in turn, at the speed of one."
        return None


def second_models_gb(names: Iterable[str]) -> float:
    """Of a process that runs these in float32 on a GPU. One that cannot be sized is taken to fit no GPU."""
    try:
        models = [empty_model(transformers.AutoModel, describe_model(Model(name=name)).config) for name in names]
    except InsideRayError:
        return math.inf
    weights = sum(model.num_parameters() * 4 for model in models) / GB
    return weights + SECOND_MODEL_ACTIVATIONS_GB + RUNTIME_GB["cuda"] if models else 0


def usable_shards(shape: Shape, model: Model, *, adapter: bool = False) -> tuple[int, ...]:
    """The numbers of shards, above one, that the settings allow. Raises if they ask for one that cannot be."""
    return usable_counts(model, shape.shard_counts, quantised=_is_quantised(shape, model), adapter=adapter)


def needs_on_cpu(shape: Shape, model: Model, load: Load) -> MemoryPlan:
    usable_shards(shape, model, adapter=load.adapter)
    size = _itemsize(model, "cpu")
    text = shape.config
    shards = model.shard_count
    head = text.vocab_size * text.hidden_size * size
    # The LM head is packed, unless it is sharded, so one that shares the embeddings' weights is a second copy.
    copies = (shards == 1 and getattr(text, "tie_word_embeddings", False)) + (load.clipping and size == 4)
    logits = _logit_copies(shape, shards, load) * text.vocab_size * size
    unpacked = _unpacked(shape, model, size)
    holes = HOLES * min(unpacked, LARGEST_HOLE_BYTES)
    activations = STEP_TOKENS["cpu"] * (_block_bytes(shape, size, shards) + logits) + unpacked + holes
    weights = shape.weight_bytes(model.quantization, size) / GB
    runtime = RUNTIME_GB["cpu"] + copies * head / GB
    return MemoryPlan(weights, load.cache_gb or LEAST_CACHE_GB, activations / GB, runtime, shards=shards)


def needs_on_gpus(shape: Shape, model: Model, gpu_gb: float, load: Load) -> MemoryPlan:
    """The fewest GPUs that hold it, unless the settings say how many. Shards come before a spread of whole layers.

    Second models share its GPUs only where they find room. An unset cache takes most of what is then left.
    """
    counts = usable_shards(shape, model, adapter=load.adapter)
    plans = [_on_gpus(shape, model, load, count, count) for count in counts]
    if model.shard_count == 1:
        spread = [model.gpus] if model.gpus else range(1, MOST_GPUS + 1)
        whole, *others = (_on_gpus(shape, model, load, gpus, 1) for gpus in spread)
        plans = [whole, *plans, *others] if whole.gpus == 1 else [*plans, whole]
    plan = next((plan for plan in plans if _spare(plan, shape, model, gpu_gb) >= 0), None)
    if plan is None:
        return _offloading(plans[-1], shape, model, gpu_gb)
    on_each = plan.weights / plan.gpus + _slack(plan, shape, model) if plan.gpus > plan.shards else None
    return replace(_filled(plan, shape, model, gpu_gb, load), weights_on_each=on_each)


def needs_beside(loaded: Any, free_gb: float, load: Load) -> MemoryPlan:
    """For a model whose weights are on GPUs already. All else is counted as if it went on one of them."""
    shape = Shape(0, 0, 0, loaded.config.get_text_config(), {}, ())
    model = Model(dtype="float32" if loaded.dtype.itemsize > 2 else "auto")
    return _filled(_on_gpus(shape, model, load, 1, 1), shape, model, free_gb, load)


def _filled(plan: MemoryPlan, shape: Shape, model: Model, gpu_gb: float, load: Load) -> MemoryPlan:
    spare = _spare(plan, shape, model, gpu_gb)
    beside = load.beside_gb if plan.gpus * load.beside_gb <= spare else 0
    useful = load.batch_rows * TOKENS_OF_A_ROW * token_bytes(shape.config, _itemsize(model, "cuda")) / GB
    cache = load.cache_gb or max(plan.cache, min(plan.cache + 0.8 * (spare - plan.gpus * beside), useful))
    return replace(plan, cache=cache, beside=beside)


def _on_gpus(shape: Shape, model: Model, load: Load, gpus: int, shards: int) -> MemoryPlan:
    """With the least cache. A block's temporaries are gone by the time that there are logits."""
    size = _itemsize(model, "cuda")
    rows = STEP_TOKENS["cuda"]
    in_a_block = (rows * _block_bytes(shape, size, shards) + _unpacked(shape, model, size)) / GB + ATTENTION_GB
    a_logit = _logit_copies(shape, shards, load) * size + CHOOSING_BYTES * (1 + load.clipping)
    activations = max(in_a_block, rows * shape.config.vocab_size * a_logit / GB)
    weights = shape.weight_bytes(model.quantization, size) / GB
    runtime = RUNTIME_GB["cuda"] + NCCL_GB * (shards > 1)
    return MemoryPlan(weights, load.cache_gb or LEAST_CACHE_GB, activations, runtime, gpus, shards)


def _spare(plan: MemoryPlan, shape: Shape, model: Model, gpu_gb: float) -> float:
    """What its GPUs could hold of weights, beyond the model's."""
    room = gpu_gb - plan.activations - plan.runtime - plan.cache / plan.gpus
    return plan.gpus * (min(room, model.gpu_gb or math.inf) - _slack(plan, shape, model)) - plan.weights


def _slack(plan: MemoryPlan, shape: Shape, model: Model) -> float:
    """What each GPU loses where whole layers are spread: none is cut, and the first GPU keeps room for the largest."""
    if plan.gpus == plan.shards:
        return 0
    text = shape.config
    block = plan.weights / text.num_hidden_layers
    return block + max(block, text.vocab_size * text.hidden_size * _itemsize(model, "cuda") / GB) / plan.gpus


def _offloading(plan: MemoryPlan, shape: Shape, model: Model, gpu_gb: float) -> MemoryPlan:
    """Where the weights do not fit. Only an unquantised model with a set number of GPUs may keep some in memory."""
    quantised = _is_quantised(shape, model)
    if plan.shards > 1 or not model.gpus or quantised:
        advice = "Try model.quantization=nf4, or set model.gpus to offload the rest"
        if plan.shards > 1:
            advice = "Leave model.shards unset"
        elif quantised:
            advice = "Quantised weights cannot be offloaded: it needs more GPUs, or larger ones"
        raise InsideRayError(
            f"{model.name} has {plan.weights:.0f} GB of weights, and does not fit {plan.gpus} "
            f"GPU{'s' * (plan.gpus > 1)} of {gpu_gb:.0f} GB. {advice}"
        )
    on_each = (plan.weights + _spare(plan, shape, model, gpu_gb)) / plan.gpus
    if on_each <= 0:
        raise InsideRayError(
            f"a GPU of {gpu_gb:.0f} GB has no room for {model.name} beside sampling.cache_gb={plan.cache:g}"
        )
    return replace(plan, weights_on_each=on_each)


def _block_bytes(shape: Shape, itemsize: int, shards: int) -> float:
    """Of one token's temporaries in a decoder block."""
    return (6 * shape.config.hidden_size + 3 * shape.inner_size / shards) * itemsize


def _unpacked(shape: Shape, model: Model, itemsize: int) -> float:
    """The bytes of the largest quantised weight, which is unpacked for its product."""
    return shape.config.hidden_size * shape.inner_size * itemsize * _is_quantised(shape, model)


def _logit_copies(shape: Shape, shards: int, load: Load) -> float:
    """For each token of a pass. A clipped sequence has its own row; shards gather their slices, and then join them."""
    capped = bool(getattr(shape.config, "final_logit_softcapping", None))
    return (1 + load.clipping) * (2 + 1 / shards if shards > 1 else 1 + capped)


def _is_quantised(shape: Shape, model: Model) -> bool:
    return model.quantization != "none" or bool(shape.quantization)


def _itemsize(model: Model, device: str) -> int:
    return {"auto": 4 if device == "cpu" else 2, "float32": 4}.get(model.dtype, 2)
