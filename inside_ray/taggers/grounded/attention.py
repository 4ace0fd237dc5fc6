"""DeBERTa's disentangled attention (He et al., 2021), for tokens in any order and with gaps between them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from inside_ray.taggers.readers.deberta import PackedDeberta

CPU_HEADS = 4  # at a time, so that their scores stay in its cache


class Buckets(NamedTuple):
    """Of the distances between tokens."""

    index: Tensor  # [pairs, 1, tokens, tokens], into those that are used
    by_key: Tensor  # the same, into a flat [used, tokens] table: a CPU gathers five times as fast along the last axis
    used: slice


class Attention:
    def __init__(self, model: Any) -> None:
        self._encoder = model.base_model.encoder
        # Projected once, by the backbone's own weights: in every pass this would cost a quarter of a layer.
        self._positions = [
            PackedDeberta(model).positions(layer.attention.self, slice(None)) for layer in self._encoder.layer
        ]

    def buckets(self, places: Tensor, longest: int) -> Buckets:
        """`places` are [pairs, tokens], each below `longest`."""
        encoder = self._encoder
        span = encoder.layer[0].attention.self.pos_ebd_size
        distances = torch.arange(1 - longest, longest)
        relative = make_log_bucket_position(distances, encoder.position_buckets, encoder.max_relative_positions)
        table = np.clip(relative.long().numpy() + span, 0, 2 * span - 1)
        by_distance = torch.from_numpy(table - table[0]).to(places.device, non_blocking=True)
        between = places[:, :, None] - places[:, None, :]
        index = by_distance[between + longest - 1][:, None]
        tokens = places.shape[1]
        by_key = index * tokens + torch.arange(tokens, device=places.device)
        return Buckets(index, by_key, slice(table[0], table[-1] + 1))

    def __call__(
        self, layer: int, asking: Tensor, states: Tensor, is_real: Tensor, buckets: Buckets
    ) -> tuple[Tensor, list[Tensor]]:
        """What `asking`, the first of the `states`, gather; and their [pairs, some heads, asking, tokens] weights."""
        own = self._encoder.layer[layer].attention.self
        heads = own.num_attention_heads
        query = _by_head(own.query_proj(asking), heads)
        key = _by_head(own.key_proj(states), heads)
        value = _by_head(own.value_proj(states), heads)
        position_query, position_key = (projected[:, buckets.used] for projected in self._positions[layer])
        padding = torch.where(is_real, 0.0, -torch.inf)[:, None, None]
        at_once = CPU_HEADS if states.is_cpu else heads
        weights, gathered = [], []
        for first in range(0, heads, at_once):
            some = slice(first, first + at_once)
            scores = _scores(query[:, some], key[:, some], position_query[some], position_key[some], buckets)
            weights.append(scores.add_(padding).softmax(-1))
            gathered.append((weights[-1] @ value[:, some]).transpose(1, 2))
        return torch.cat(gathered, 2).flatten(2), weights


def _scores(query: Tensor, key: Tensor, position_query: Tensor, position_key: Tensor, buckets: Buckets) -> Tensor:
    _, heads, asking, width = query.shape
    index = buckets.index[:, :, :asking].expand(-1, heads, -1, -1)
    by_key = buckets.by_key[:, :, :asking].flatten(2).expand(-1, heads, -1)
    scale = (3 * width) ** -0.5
    query = query * scale
    scores = query @ key.mT
    scores += (query @ position_key.mT).gather(3, index)
    scores += (position_query @ (key * scale).mT).flatten(2).gather(2, by_key).view_as(scores)
    return scores


def _by_head(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)
