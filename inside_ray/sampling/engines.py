"""Builds the fastest engine that is exact for a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inside_ray.errors import InsideRayError
from inside_ray.models.memory import GB, LEAST_CACHE_GB
from inside_ray.models.shape import token_bytes
from inside_ray.sampling.plain import PlainEngine
from inside_ray.sampling.request import Engine, Request, Result
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.taps import Taps
from inside_ray.sampling.tree import TreeEngine
from inside_ray.sampling.trial import measured_obstacle
from inside_ray.sampling.walkers import Rules


@dataclass(frozen=True)
class Choice:
    engine: Engine
    note: str | None  # why the plain engine stands in for the tree


@dataclass(frozen=True)
class ByLength:
    """Where a rotary embedding changes past some length, one long text would change it for its whole pass."""

    tree: TreeEngine
    plain: PlainEngine
    most_tokens: int  # of a prompt and answer that the tree takes

    @property
    def tokens_forwarded(self) -> int:
        return self.tree.tokens_forwarded + self.plain.tokens_forwarded

    def run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Result]]:
        short = np.array([len(request.prompt) + request.longest <= self.most_tokens for request in requests], bool)
        for engine, own in ((self.tree, np.flatnonzero(short)), (self.plain, np.flatnonzero(~short))):
            yield from ((int(own[at]), result) for at, result in engine.run([requests[at] for at in own.tolist()]))


def choose_engine(model: Any, tokenizer: Any, settings: SamplerSettings) -> Choice:
    config = model.config.get_text_config()
    layer = config.num_hidden_layers // 2 if settings.embedding.layer is None else settings.embedding.layer
    layers = sorted({layer, *settings.embedding.store})
    taps = Taps(model, layers, settings.clipping.block)
    ends = np.ravel([model.generation_config.eos_token_id]).tolist() + [tokenizer.eos_token_id]
    rules = Rules(settings, tokenizer, frozenset(token for token in ends if token is not None), layers)
    plain = PlainEngine(model, rules, taps)
    if settings.sampling.engine == "plain":
        return Choice(plain, None)
    on_trial = TreeEngine(model, rules, taps, slots=64)
    if obstacle := _declared_obstacle(model) or measured_obstacle(model, tokenizer, on_trial):
        if settings.sampling.engine == "tree":
            raise InsideRayError(f"sampling.engine=tree cannot serve this model exactly: {obstacle}")
        return Choice(plain, f"The slower plain sampler was used for this model: {obstacle}.")
    states = len(layers) + (settings.clipping.source != "off")  # that a slot keeps, beside its keys and values
    states *= settings.model.shard_count  # shards divide the keys and values, but each has all the states
    each = token_bytes(config, model.dtype.itemsize) + states * config.hidden_size * model.dtype.itemsize
    tree = TreeEngine(model, rules, taps, int((settings.sampling.cache_gb or LEAST_CACHE_GB) * GB / each))
    steady = _steady_length(config)
    return Choice(tree if steady is None else ByLength(tree, plain, steady), None)


def _declared_obstacle(model: Any) -> str | None:
    """What would only show on long texts, or has no place in a tree."""
    config = model.config.get_text_config()
    if getattr(config, "alibi", False) or not model.is_backend_compatible():
        return "its attention is its own (ALiBi, state-space layers or the like)"
    if others := set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}:
        return f"it has layers of the kind {min(others)}"
    return None


def _steady_length(config: Any) -> int | None:
    """The length past which its rotary embedding changes, if it does."""
    rope = getattr(config, "rope_parameters", None) or {}
    kinds = [own for own in rope.values() if isinstance(own, dict)] or [rope]  # it may differ by the kind of layer
    lengths = [own["original_max_position_embeddings"] for own in kinds if own.get("rope_type") == "longrope"]
    lengths += [config.max_position_embeddings for own in kinds if own.get("rope_type") == "dynamic"]
    return min(lengths, default=None)
