"""Hooks that read the wanted hidden states out of a forward pass, and clip features in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from inside_ray.errors import InsideRayError
from inside_ray.records import Floats
from inside_ray.sampling.request import Bounds

Change = Callable[[torch.Tensor], torch.Tensor]


def clamp(states: torch.Tensor, bounds: Sequence[Bounds | None]) -> torch.Tensor:
    """Clamps each row of `states` [rows, ..., d] to its own bounds, where it has any."""
    rows: dict[Bounds, list[int]] = {}
    for row, own in enumerate(bounds):
        if own:
            rows.setdefault(own, []).append(row)
    states = states.clone() if rows else states
    for own, indices in rows.items():
        if own.low.shape[0] != states.shape[-1]:
            raise InsideRayError(f"the clipping thresholds are for {len(own.low)} features, not {states.shape[-1]}")
        states[indices] = states[indices].clamp(states.new_tensor(own.low), states.new_tensor(own.high))
    return states


class Taps:
    def __init__(self, model: Any, layers: Sequence[int], block: int | None) -> None:
        """`layers` index transformers' `hidden_states`; `block` is where clipping acts, None for the LM head."""
        count = model.config.get_text_config().num_hidden_layers
        stacks = (m for m in model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == count)
        self._blocks = next(stacks, None)
        self._head = model.get_output_embeddings()
        if self._blocks is None or self._head is None:
            raise InsideRayError(f"cannot find the decoder blocks and LM head of {model.config.name_or_path}")
        self._layers = layers
        self.block = block if block is None else block % count
        self._seen: dict[int | None, torch.Tensor] = {}  # None is the features

    @contextmanager
    def watch(self, pick: Change, clip_block: Change, to_head: Change) -> Iterator[None]:
        """For each forward pass inside: `pick` takes the wanted rows [rows, d] from a layer's states,
        `clip_block` changes the clipped block's output, and `to_head` the LM head's input."""
        blocks, seen = self._blocks, self._seen
        assert blocks is not None

        def before_block(layer: int) -> Callable[..., None]:
            def hook(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
                seen[layer] = pick(args[0] if args else kwargs["hidden_states"])

            return hook

        def after_block(_: Any, args: Any, output: Any) -> Any:
            states = output[0] if isinstance(output, tuple) else output
            seen[None] = pick(states)
            return (clip_block(states), *output[1:]) if isinstance(output, tuple) else clip_block(states)

        def before_head(_: Any, args: tuple[torch.Tensor, ...]) -> torch.Tensor:
            seen[len(blocks)] = pick(args[0])
            if self.block is None:
                seen[None] = seen[len(blocks)]
            return to_head(args[0])

        with ExitStack() as hooks:
            for layer in set(self._layers) - {len(blocks)}:
                hooks.enter_context(blocks[layer].register_forward_pre_hook(before_block(layer), with_kwargs=True))
            if self.block is not None:
                hooks.enter_context(blocks[self.block].register_forward_hook(after_block))
            hooks.enter_context(self._head.register_forward_pre_hook(before_head))
            yield

    def states(self) -> list[list[Floats]]:
        """Of the last pass, for each picked row: the state at each layer, then the unclipped features."""
        arrays = [self._seen[key].float().cpu().numpy() for key in (*self._layers, None)]
        # Copies, so that one long answer does not keep every pass that it was part of in memory.
        return [[np.array(array[row]) for array in arrays] for row in range(len(arrays[0]))]
