"""Feeds the LM head only the rows whose logits are needed, clipped where that is asked for."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from inside_ray.sampling.arrays import beside
from inside_ray.sampling.hooks import Clamp

SPARSE = 0.05  # the share of clipped features up to which correcting logits is faster than computing them again


class Head:
    """Clipping changes few features. So on a CPU a clipped row's logits are its node's, corrected."""

    def __init__(self, module: Any) -> None:
        self._module = module
        # Each row's node, and [rows, d] of what clipping changed.
        self._correction: tuple[torch.Tensor, torch.Tensor] | None = None

    def rows(
        self, hidden: torch.Tensor, places: torch.Tensor, clips: torch.Tensor, clamp: Clamp, *, corrects: bool
    ) -> torch.Tensor:
        """What the head takes [1, rows, d], from the last states [1, tokens, d]. `clips` index the clamp's bounds."""
        plain = hidden[0].index_select(0, beside(places, hidden))
        self._correction = None
        clipped = clamp(plain, clips)
        if corrects and clips.any() and _few_changed(plain, clipped):
            _, first, nodes = np.unique(places.numpy(), return_index=True, return_inverse=True)
            self._correction = torch.from_numpy(nodes), clipped - plain
            return plain[None, first]
        return clipped[None]

    def correcting(self) -> AbstractContextManager[Any]:
        """Inside, the head's output has a row for each that `rows` was asked for."""
        return self._module.register_forward_hook(self._corrected)

    def _corrected(self, _: Any, __: Any, logits: torch.Tensor) -> torch.Tensor:
        if self._correction is None:
            return logits
        nodes, changes = self._correction
        rows, features = changes.nonzero().T
        starts = torch.searchsorted(rows.contiguous(), torch.arange(len(changes)))
        weights = changes[rows, features]
        corrected = embedding_bag(features, self._by_feature, starts, mode="sum", per_sample_weights=weights)
        for row, node in zip(corrected, nodes.tolist(), strict=True):  # a gather would copy them all
            row += logits[0, node]
        return corrected[None]

    @cached_property
    def _by_feature(self) -> torch.Tensor:
        """[d, vocabulary]. By calling the head, whose weights may be packed."""
        assert self._correction is not None
        width = self._correction[1].shape[1]
        return self._module.forward(torch.eye(width)).sub_(self._module.forward(torch.zeros(1, width)))


def _few_changed(plain: torch.Tensor, clipped: torch.Tensor) -> bool:
    """Never in 16 bits, where a sum of two rounded parts is not the product's own rounding."""
    return plain.is_cpu and plain.dtype == torch.float32 and bool((clipped != plain).float().mean() <= SPARSE)
