"""Attention for one packed row of tree nodes, over a key-value cache in which each node has a slot."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from inside_ray.sampling.arrays import Ints, beside, to_device
from inside_ray.sampling.layout import Layout

NAME = "inside_ray_tree"
MOST_BYTES = 2**30  # of the keys, values and scores in one call; blocks that need more take several


class Unsupported(Exception):
    """The model asks of attention what this one does not do."""


class KeyValueCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.spare_slot = capacity  # one more, for padding
        self._layers: dict[int, torch.Tensor] = {}

    def store(self, layer: int, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        """Takes [1, heads, tokens, d] each. Returns the layer's [slots, heads, d of keys + d of values]."""
        new = torch.cat([key[0].transpose(0, 1), value[0].transpose(0, 1)], dim=-1)
        if layer not in self._layers:
            self._layers[layer] = new.new_empty(self.capacity + 1, *new.shape[1:])
            self._layers[layer][self.spare_slot].zero_()  # no mask hides a NaN
        return self._layers[layer].index_copy_(0, slots, new)


@dataclass(frozen=True)
class _Scoring:
    """How a layer weighs its keys."""

    scale: float
    softcap: float | None
    sinks: torch.Tensor | None  # [key heads, shared]: a logit that takes a share of the weight, and adds no value
    totals: bool = False  # whether `attend` gives each query's logsumexp [..., 1] in place of its values

    @property
    def fused(self) -> bool:
        return self.softcap is None and self.sinks is None and not self.totals

    def attend(self, queries: torch.Tensor, stored: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Takes [blocks, heads, queries, d], [blocks, keys, heads, 2 d] and [blocks, 1, queries, keys]."""
        keys, values = stored.transpose(1, 2).tensor_split([queries.shape[-1]], dim=-1)
        if self.fused:
            return scaled_dot_product_attention(queries, keys, values, mask, scale=self.scale)
        scores = self.scores(queries @ keys.mT).add_(mask).float()
        total = scores.logsumexp(-1, keepdim=True)
        if self.sinks is not None:
            sinks = self.sinks.repeat(1, queries.shape[2] // self.sinks.shape[1])
            total = total.logaddexp(sinks[..., None].float())
        return total if self.totals else scores.sub_(total).exp_().to(values.dtype) @ values

    def scores(self, products: torch.Tensor) -> torch.Tensor:
        scores = products.mul_(self.scale)
        return scores if self.softcap is None else scores.div_(self.softcap).tanh_().mul_(self.softcap)


class TreePass:
    """What the attention layers need to know of one forward pass. Layers that are alike share its masks."""

    def __init__(
        self,
        cache: KeyValueCache,
        slots: torch.Tensor,
        positions: torch.Tensor,
        layout: Layout,
        watched: Container[int] = (),
    ) -> None:
        self.cache = cache
        self.layout = layout
        self.watched = watched  # the layers whose weights are kept
        self.layers_done = 0
        self.self_weights: list[torch.Tensor] = []  # [rows, heads] for each watched layer: what a row gives itself
        self._slots = slots
        self._positions = positions
        self._table = to_device(layout.table, slots.device)
        self._placed: dict[tuple[Any, ...], tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = {}

    def tensors_for(self, query: torch.Tensor, shared: int, window: int | None) -> tuple[torch.Tensor, ...]:
        """On this layer's device: the rows' slots, the groups' [groups, keys], and a mask [rows * shared, keys]."""
        kind = query.device, query.dtype, shared, window
        if kind not in self._placed:
            # Additive, so that no layer converts it again. As bytes, flags convert several times faster.
            mask = self._masked(window).view(torch.uint8).to(query)
            mask.mul_(torch.finfo(query.dtype).min)
            mask = mask[:, None].expand(-1, shared, -1).flatten(0, 1)
            self._placed[kind] = beside(self._slots, query), beside(self._table[0], query), mask
        return self._placed[kind]

    def _masked(self, window: int | None) -> torch.Tensor:
        """[rows, keys of the row's group]: what each row does not see."""
        table = self._table[1:, :, None]
        if not self.layout.even:  # each row as a block of its own
            table = table.repeat_interleave(torch.from_numpy(np.diff(self.layout.edges)), dim=1)
        key_positions, first, stop = table  # [blocks, 1, keys] each
        rows = torch.arange(len(self._slots), dtype=table.dtype, device=table.device).view(len(first), -1, 1)
        outside = (rows < first) | (rows >= stop)
        if window is not None:
            outside |= key_positions <= self._positions.view_as(rows) - window
        return outside.flatten(0, 1)


def _tree_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """Takes [1, heads, tokens, d], and returns [1, tokens, heads, d]."""
    if mask is not None or options.get("position_bias") is not None or "tree_pass" not in options:
        raise Unsupported("its attention has inputs of its own")
    tree: TreePass = options["tree_pass"]
    # The heads that share a key head become more rows of one product, which reads those keys once.
    heads = key.shape[1]
    shared = query.shape[1] // heads
    folded = query[0].unflatten(0, (heads, shared)).transpose(1, 2).flatten(1, 2)  # [heads, tokens * shared, d]
    sinks = options.get("s_aux")
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    scoring = _Scoring(scale, options.get("softcap"), None if sinks is None else sinks.view(heads, shared))
    slots, table, mask = tree.tensors_for(query, shared, _window(module, options))
    stored = tree.cache.store(id(module), slots, key, value)

    def attended(scoring: _Scoring) -> torch.Tensor:
        """[tokens, heads, d]."""
        if tree.layout.even:
            output = _by_blocks(scoring, folded, stored, table, mask)
        else:
            output = _by_groups(scoring, folded, stored, table, mask, tree.layout.edges * shared, tree.layout.counts)
        return output.unflatten(1, (-1, shared)).transpose(0, 1).flatten(1, 2)

    if tree.layers_done in tree.watched:  # a second call, so that asking for the weights changes no answer
        products = (query[0] * key[0].repeat_interleave(shared, 0)).sum(-1, dtype=torch.float32)
        totals = attended(replace(scoring, totals=True))[..., 0]
        tree.self_weights.append((scoring.scores(products).T - totals).exp())
    tree.layers_done += 1
    return attended(scoring)[None].contiguous(), None


def _by_blocks(
    scoring: _Scoring, queries: torch.Tensor, stored: torch.Tensor, table: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """All blocks in one call. Takes and returns [heads, queries, d]."""
    blocks, keys = table.shape
    queries = queries.unflatten(1, (blocks, -1)).transpose(0, 1)
    mask = mask.view(blocks, 1, -1, keys)
    scores = 0 if scoring.fused else 3 * 4 * queries.shape[1] * queries.shape[2]
    key_bytes = stored[0].numel() * stored.element_size()
    at_once = max(1, MOST_BYTES // (keys * (key_bytes + scores)))
    calls = zip(queries.split(at_once), table.split(at_once), mask.split(at_once), strict=True)
    outputs = [
        scoring.attend(some, stored.index_select(0, slots.flatten()).unflatten(0, (-1, keys)), their_mask)
        for some, slots, their_mask in calls
    ]
    return (outputs[0] if len(outputs) == 1 else torch.cat(outputs)).transpose(0, 1).flatten(1, 2)


def _by_groups(
    scoring: _Scoring,
    queries: torch.Tensor,
    stored: torch.Tensor,
    table: torch.Tensor,
    mask: torch.Tensor,
    edges: Ints,
    counts: Ints,
) -> torch.Tensor:
    """A call for each group, with no padding, while its keys are in the CPU's cache."""
    sizes = np.diff(edges).tolist()
    groups = zip(queries[None].split(sizes, 2), table, mask[None, None].split(sizes, 2), counts.tolist(), strict=True)
    outputs = [
        scoring.attend(some, stored.index_select(0, slots[:count])[None], their_mask[..., :count])
        for some, slots, their_mask, count in groups
    ]
    return torch.cat(outputs, dim=2)[0]


def _window(module: Any, options: dict[str, Any]) -> int | None:
    """Most models name a layer's sliding window in the call. Some leave it to the mask, which is not built here."""
    if "sliding_window" in options:
        return options["sliding_window"]
    config = getattr(module, "config", None)
    if not (window := getattr(config, "sliding_window", None)):
        return None
    kinds = getattr(config, "layer_types", None)
    layer = getattr(module, "layer_idx", None)
    if not kinds or layer is None:
        raise Unsupported("it does not say which layers have a sliding window")
    return window if kinds[layer] == "sliding_attention" else None


@contextmanager
def attending_by(model: Any, name: str) -> Iterator[None]:
    """The model may be the user's own, so it gets its attention back."""
    before = model.config._attn_implementation  # transformers has a public way to set it, and none to read it
    model.set_attn_implementation(name)
    try:
        yield
    finally:
        model.set_attn_implementation(before)


AttentionInterface.register(NAME, _tree_attention)
