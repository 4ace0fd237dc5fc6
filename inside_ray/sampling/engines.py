"""Builds the fastest engine that is exact for a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from inside_ray.errors import InsideRayError, first_line, is_out_of_memory
from inside_ray.models.loading import input_device
from inside_ray.models.memory import GB, LEAST_CACHE_GB, token_bytes
from inside_ray.sampling.attention import Unsupported
from inside_ray.sampling.plain import PlainEngine
from inside_ray.sampling.request import Engine, Request, Walk
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.taps import Taps
from inside_ray.sampling.tree import TreeEngine
from inside_ray.sampling.walkers import Rules


@dataclass(frozen=True)
class Choice:
    engine: Engine
    note: str | None  # why the plain engine stands in for the tree


def choose_engine(model: Any, tokenizer: Any, settings: SamplerSettings) -> Choice:
    count = model.config.get_text_config().num_hidden_layers
    layer = count // 2 if settings.embedding.layer is None else settings.embedding.layer
    layers = sorted({layer, *settings.embedding.store})
    taps = Taps(model, layers, settings.clipping.block)
    ends = np.ravel([model.generation_config.eos_token_id]).tolist() + [tokenizer.eos_token_id]
    rules = Rules(settings, tokenizer, frozenset(token for token in ends if token is not None), layers)
    if settings.sampling.engine == "plain":
        return Choice(PlainEngine(model, rules, taps), None)
    obstacle = _declared_obstacle(model) or _measured_obstacle(model, TreeEngine(model, rules, taps, slots=64))
    if obstacle is None:
        each = token_bytes(model.config.get_text_config(), model.dtype.itemsize)
        slots = int((settings.sampling.cache_gb or LEAST_CACHE_GB) * GB / each)
        return Choice(TreeEngine(model, rules, taps, slots), None)
    if settings.sampling.engine == "tree":
        raise InsideRayError(f"sampling.engine=tree cannot serve this model exactly: {obstacle}")
    return Choice(PlainEngine(model, rules, taps), f"The slower plain sampler was used for this model: {obstacle}.")


def _declared_obstacle(model: Any) -> str | None:
    """What would only show on long texts, or has no place in a tree."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    if getattr(config, "alibi", False) or not model.is_backend_compatible():
        return "its attention is its own (ALiBi, state-space layers or the like)"
    if kinds - {"full_attention"} or (not kinds and getattr(config, "sliding_window", None)):
        return "it has sliding windows or layers without full attention"
    if (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
        return "its rotary embedding depends on the length of the text"
    return None


@torch.inference_mode()
def _measured_obstacle(model: Any, engine: TreeEngine) -> str | None:
    """Tries a small tree against plain forward passes, so an unknown architecture is never silently wrong."""
    prompt, branches = (5, 9, 7), ((8, 6, 4), (3, 9, 6))
    try:
        request = Request(prompt, tuple(Walk(forced=branch) for branch in branches), 3, embed=False)
        ((_, result),) = engine.run([request])
    except (Unsupported, RuntimeError, TypeError, ValueError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        return first_line(error)
    ids = torch.tensor([prompt + branch for branch in branches], device=input_device(model))
    logprobs = model(ids).logits[:, 2:-1].float().log_softmax(-1)
    expected = logprobs.gather(-1, ids[:, 3:, None].to(logprobs.device))[..., 0].cpu().numpy()
    found = np.array([completion.logprobs for completion in result.completions])
    tolerance = 2e-3 if model.dtype == torch.float32 else 1.0
    return None if np.abs(found - expected).max() <= tolerance else "a tree of tokens gave it other probabilities"
