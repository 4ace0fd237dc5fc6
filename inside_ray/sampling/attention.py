"""Attention for one packed row of tree nodes, over a key-value cache in which each node has a slot.

One mask over all tokens in flight would be quadratic in them. So neighbours that share enough ancestors
form a group, and each group attends only to the slots that its own tokens can see.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from inside_ray.sampling.scheduler import Segment

NAME = "inside_ray_tree"
# A group costs about keys * (queries + GATHER) + CALL: copying its keys out, the products, and the calls.
GATHER = 8
CALL = {"cpu": 1500, "cuda": 400_000}


class Unsupported(Exception):
    """The model asks of attention what this one does not do."""


@dataclass(frozen=True)
class Group:
    queries: slice
    keys: torch.Tensor  # [keys] slots
    mask: torch.Tensor  # [queries, keys]


class KeyValueCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._layers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def store(self, layer: int, slots: torch.Tensor, *new: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Puts keys and values [1, heads, tokens, d] in their slots. Returns the layer's [slots, heads, d]."""
        if layer not in self._layers:
            keys, values = (part.new_empty(self.capacity, part.shape[1], part.shape[3]) for part in new)
            self._layers[layer] = keys, values
        for stored, part in zip(self._layers[layer], new, strict=True):
            stored.index_copy_(0, slots, part[0].transpose(0, 1))
        return self._layers[layer]


class TreePass:
    """What the attention layers need to know of one forward pass."""

    def __init__(self, cache: KeyValueCache, segments: Sequence[Segment], device: torch.device) -> None:
        self.cache = cache
        self._slots = [slot for segment in segments for slot in _new_slots(segment)]
        self._groups = _groups(segments, CALL.get(device.type, CALL["cuda"]))
        self._placed: dict[tuple[torch.device, torch.dtype, int], tuple[torch.Tensor, list[Group]]] = {}

    def like(self, query: torch.Tensor, shared: int) -> tuple[torch.Tensor, list[Group]]:
        """The new tokens' slots and the groups, on this layer's device. Masks are additive, each row `shared` times."""
        place = query.device, query.dtype, shared
        if place not in self._placed:
            masks = (torch.where(g.mask, 0.0, -torch.inf).to(query).repeat_interleave(shared, 0) for g in self._groups)
            groups = [Group(g.queries, g.keys.to(query.device), m) for g, m in zip(self._groups, masks, strict=True)]
            self._placed[place] = torch.tensor(self._slots, device=query.device), groups
        return self._placed[place]


def _new_slots(segment: Segment) -> list[int]:
    return [
        *segment.question.prompt[segment.prefill.start : segment.prefill.stop],
        *(n.path[-1] for n in segment.nodes),
    ]


def _groups(segments: Sequence[Segment], call: int) -> list[Group]:
    members: list[list[Segment]] = []
    keys: list[set[int]] = []
    queries = 0
    for segment in segments:
        own = {
            *segment.question.prompt[: segment.prefill.stop],
            *(slot for node in segment.nodes for slot in node.path),
        }
        count = len(segment.prefill) + len(segment.nodes)
        if members:
            apart = len(keys[-1]) * (queries + GATHER) + len(own) * (count + GATHER) + call
            if (len(keys[-1]) + len(own - keys[-1])) * (queries + count + GATHER) <= apart:
                members[-1].append(segment)
                keys[-1] |= own
                queries += count
                continue
        members.append([segment])
        keys.append(own)
        queries = count
    groups: list[Group] = []
    for group, slots in zip(members, keys, strict=True):
        columns = np.array(sorted(slots))
        mask = np.concatenate([_sees(segment, columns) for segment in group])
        first = groups[-1].queries.stop if groups else 0
        groups.append(Group(slice(first, first + len(mask)), torch.from_numpy(columns), torch.from_numpy(mask)))
    return groups


def _sees(segment: Segment, columns: np.ndarray) -> np.ndarray:
    """[the segment's tokens, columns]: each token sees its ancestors and itself."""
    prefill = segment.prefill
    mask = np.zeros((len(prefill) + len(segment.nodes), len(columns)), bool)
    prompt = columns.searchsorted(segment.question.prompt[: prefill.stop])
    mask[:, prompt] = np.tri(len(mask), prefill.stop, prefill.start, dtype=bool)
    for row, node in enumerate(segment.nodes, len(prefill)):
        mask[row, columns.searchsorted(node.path)] = True
    return mask


def _tree_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """Takes [1, heads, tokens, d], and returns [1, tokens, heads, d]."""
    extras = [name for name in ("sliding_window", "softcap", "s_aux", "position_bias") if options.get(name) is not None]
    if extras or mask is not None or "tree_pass" not in options:
        raise Unsupported(f"its attention uses {extras[0]}" if extras else "its attention has inputs of its own")
    tree: TreePass = options["tree_pass"]
    # The heads that share a key head become more rows of one product, which reads those keys once.
    heads, shared = key.shape[1], query.shape[1] // key.shape[1]
    folded = query.unflatten(1, (heads, shared)).transpose(2, 3).contiguous()  # [1, heads, tokens, shared, d]
    slots, groups = tree.like(query, shared)
    stored = tree.cache.store(id(module), slots, key, value)
    output = query.new_empty(1, query.shape[2], heads, shared, value.shape[3])
    for group in groups:
        keys, values = (part.index_select(0, group.keys).transpose(0, 1)[None] for part in stored)
        own = folded[:, :, group.queries].flatten(2, 3)
        found = scaled_dot_product_attention(own, keys, values, group.mask, scale=options.get("scaling"))
        output[:, group.queries] = found.unflatten(2, (-1, shared)).transpose(1, 2)
    return output.flatten(2, 3), None


AttentionInterface.register(NAME, _tree_attention)
