"""Hooks that read the wanted hidden states out of a forward pass, and clip features in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from inside_ray.errors import InsideRayError
from inside_ray.progress import report
from inside_ray.sampling.arrays import Ints, to_device
from inside_ray.sampling.request import Bounds

Change = Callable[[torch.Tensor], torch.Tensor]


class Clamp:
    """Clamps rows of states, each to its own bounds."""

    def __init__(self, bounds: Sequence[Bounds | None]) -> None:
        self._bounds = bounds
        self._tables: dict[tuple[torch.device, torch.dtype], torch.Tensor] = {}  # [2, bounds, d]

    def __call__(self, states: torch.Tensor, which: Ints) -> torch.Tensor:
        """Takes [rows, ..., d], and each row's index into the bounds."""
        if not any(self._bounds):
            return states
        width = states.shape[-1]
        key = states.device, states.dtype
        if key not in self._tables:
            self._tables[key] = to_device(self._table(width), states.device).to(states.dtype)
        limits = self._tables[key].index_select(1, to_device(which, states.device))
        low, high = limits.view(2, len(states), *[1] * (states.ndim - 2), width)
        return states.clamp(low, high)

    def _table(self, width: int) -> np.ndarray:
        for bounds in filter(None, self._bounds):
            if len(bounds.low) != width:
                raise InsideRayError(f"the clipping bounds are for {len(bounds.low)} features, not {width}")
        endless = np.full(width, np.inf)
        pairs = [(bounds.low, bounds.high) if bounds else (-endless, endless) for bounds in self._bounds]
        return np.stack(pairs, axis=1, dtype=np.float32)


class Hooks:
    def __init__(self, model: Any, layers: Sequence[int], block: int | None) -> None:
        """`layers` index `hidden_states`. Clipping acts on `block`, or with None on the LM head."""
        config = model.config.get_text_config()
        count = config.num_hidden_layers
        # Gemma 3n hands several streams from block to block; attention reads this one.
        self._stream: int | None = getattr(config, "altup_active_idx", None)
        stacks = (m for m in model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == count)
        self._blocks = next(stacks, ())
        self._head = model.get_output_embeddings()
        if not self._blocks or self._head is None:
            raise InsideRayError(f"cannot find the decoder blocks and LM head of {model.config.name_or_path}")
        self._layers = layers
        self.block = block if block is None else block % count
        self._seen: dict[int | None, torch.Tensor] = {}  # None is the features

    @contextmanager
    def watch(self, pick: Change, clip_block: Change, to_head: Change) -> Iterator[None]:
        """Hooks each forward pass inside.

        `pick` takes the wanted rows [rows, d] from a layer's states. `clip_block` changes the clipped
        block's output, and `to_head` the LM head's input.
        """
        blocks = self._blocks
        seen = self._seen

        def before_block(layer: int) -> Callable[..., None]:
            def hook(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
                seen[layer] = pick(self._main(args[0] if args else kwargs["hidden_states"]))

            return hook

        def after_block(_: Any, args: Any, output: Any) -> Any:
            states = output[0] if isinstance(output, tuple) else output
            seen[None] = pick(self._main(states))
            clipped = self._changed(states, clip_block)
            return (clipped, *output[1:]) if isinstance(output, tuple) else clipped

        def before_head(_: Any, args: tuple[torch.Tensor, ...]) -> torch.Tensor:
            seen[len(blocks)] = pick(args[0])
            if self.block is None:
                seen[None] = seen[len(blocks)]
            return to_head(args[0])

        with ExitStack() as stack:
            for layer in set(self._layers) - {len(blocks)}:
                stack.enter_context(blocks[layer].register_forward_pre_hook(before_block(layer), with_kwargs=True))
            if self.block is not None:
                stack.enter_context(blocks[self.block].register_forward_hook(after_block))
            stack.enter_context(self._head.register_forward_pre_hook(before_head))
            yield

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Each forward pass inside reports its way through the blocks."""
        with ExitStack() as stack:
            for done, block in enumerate(self._blocks, 1):
                share = done / len(self._blocks)
                stack.enter_context(block.register_forward_hook(lambda *_, share=share: report(share)))
            yield

    def states(self) -> list[torch.Tensor]:
        """Of the last pass: the picked rows [rows, d] at each layer, and then their unclipped features."""
        return [self._seen[key] for key in (*self._layers, None)]

    def _main(self, states: torch.Tensor) -> torch.Tensor:
        return states if self._stream is None else states[self._stream]

    def _changed(self, states: torch.Tensor, change: Change) -> torch.Tensor:
        if self._stream is None:
            return change(states)
        return states.select_scatter(change(states[self._stream]), 0, self._stream)
