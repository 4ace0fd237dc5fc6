"""Builds the fastest engine that is exact for a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inside_ray.errors import InsideRayError
from inside_ray.models.memory import GB, LEAST_CACHE_GB
from inside_ray.models.shape import token_bytes
from inside_ray.sampling.hooks import Hooks
from inside_ray.sampling.plain import PlainEngine
from inside_ray.sampling.request import Request, Result
from inside_ray.sampling.sequences import DecodingRules
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.tree import TreeEngine
from inside_ray.sampling.trial import measured_obstacle


@dataclass(frozen=True)
class ByLength:
    """Where a rotary embedding changes past some length, one long text would change it for its whole pass."""

    tree: TreeEngine
    plain: PlainEngine
    most_tokens: int  # of a prompt and answer that the tree takes

    @property
    def tokens_forwarded(self) -> int:
        return self.tree.tokens_forwarded + self.plain.tokens_forwarded

    def run(self, requests: Sequence[Request]) -> list[Result]:
        short = iter(self.tree.run([request for request in requests if self._is_short(request)]))
        long = iter(self.plain.run([request for request in requests if not self._is_short(request)]))
        return [next(short if self._is_short(request) else long) for request in requests]

    def _is_short(self, request: Request) -> bool:
        return len(request.prompt) + request.longest <= self.most_tokens


class Choice(NamedTuple):
    engine: TreeEngine | PlainEngine | ByLength
    note: str | None = None  # why the plain engine stands in for the tree


def choose_engine(model: Any, tokenizer: Any, settings: SamplerSettings) -> Choice:
    config = model.config.get_text_config()
    embedding = settings.embedding
    layer = config.num_hidden_layers // 2 if embedding.layer is None else embedding.layer
    layers = sorted({layer, *embedding.store})
    hooks = Hooks(model, layers, settings.clipping.block)
    ends = [*np.ravel([model.generation_config.eos_token_id]).tolist(), tokenizer.eos_token_id]
    rules = DecodingRules(settings, tokenizer, frozenset(ends) - {None}, layers)
    plain = PlainEngine(model, rules, hooks)
    if settings.sampling.engine == "plain":
        return Choice(plain)

    on_trial = TreeEngine(model, rules, hooks, slots=64)
    if obstacle := _declared_obstacle(model) or measured_obstacle(model, tokenizer, on_trial):
        if settings.sampling.engine == "tree":
            raise InsideRayError(f"sampling.engine=tree cannot serve this model exactly: {obstacle}")
        return Choice(plain, f"The slower plain sampler was used for this model: {obstacle}.")
    tree = TreeEngine(model, rules, hooks, _cache_slots(model, settings, len(layers)))
    steady = _steady_length(config)
    return Choice(tree if steady is None else ByLength(tree, plain, steady))


def _cache_slots(model: Any, settings: SamplerSettings, layers: int) -> int:
    """A slot holds a token's keys and values, and the hidden states that are kept of it."""
    config = model.config.get_text_config()
    itemsize = model.dtype.itemsize
    states = layers + (settings.clipping.source != "off")
    states *= settings.model.shard_count  # shards divide the keys and values, but not the states
    slot_bytes = token_bytes(config, itemsize) + states * config.hidden_size * itemsize
    return int((settings.sampling.cache_gb or LEAST_CACHE_GB) * GB / slot_bytes)


def _declared_obstacle(model: Any) -> str | None:
    """What would only show on long texts, or has no place in a tree."""
    config = model.config.get_text_config()
    if getattr(config, "alibi", False) or not model.is_backend_compatible():
        return "its attention is its own (ALiBi, state-space layers or the like)"
    kinds = set(getattr(config, "layer_types", None) or ())
    if others := kinds - {"full_attention", "sliding_attention"}:
        return f"it has layers of the kind {min(others)}"
    return None


def _steady_length(config: Any) -> int | None:
    """The length past which its rotary embedding changes, if it does."""
    rope = getattr(config, "rope_parameters", None) or {}
    # It may differ by the kind of layer.
    ropes = [value for value in rope.values() if isinstance(value, dict)] or [rope]
    lengths = []
    for rope in ropes:
        if rope.get("rope_type") == "longrope":
            lengths.append(rope["original_max_position_embeddings"])
        elif rope.get("rope_type") == "dynamic":
            lengths.append(config.max_position_embeddings)
    return min(lengths, default=None)
