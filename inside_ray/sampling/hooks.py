"""Hooks that read the wanted hidden states out of a forward pass, and clip features in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from inside_ray.errors import InsideRayError
from inside_ray.progress import report
from inside_ray.sampling.arrays import Ints, beside, to_device
from inside_ray.sampling.request import Bounds

Change = Callable[[torch.Tensor], torch.Tensor]


class Clamp:
    """Clamps rows of states, each to its own bounds."""

    def __init__(self, bounds: Sequence[Bounds | None], device: torch.device) -> None:
        self._table: torch.Tensor | None = None  # [2, bounds, d]
        if known := next(filter(None, bounds), None):
            endless = np.full(len(known.low), np.inf)
            pairs = [(own.low, own.high) if own else (-endless, endless) for own in bounds]
            self._table = to_device(np.stack(pairs, axis=1, dtype=np.float32), device)

    def __call__(self, states: torch.Tensor, which: torch.Tensor) -> torch.Tensor:
        """Takes [rows, ..., d], and each row's index into the bounds."""
        if self._table is None:
            return states
        width = states.shape[-1]
        if (features := self._table.shape[-1]) != width:
            raise InsideRayError(f"the clipping bounds are for {features} features, not {width}")
        limits = self._table.to(states).index_select(1, beside(which, states))
        low, high = limits.view(2, len(states), *[1] * (states.ndim - 2), width)
        return states.clamp(low, high)


class Hooks:
    def __init__(self, model: Any, layers: Sequence[int], block: int | None) -> None:
        """`layers` index `hidden_states`. Clipping acts on `block`, or with None on the LM head."""
        config = model.config.get_text_config()
        count = config.num_hidden_layers
        # Gemma 3n hands several streams from block to block; attention reads this one.
        self._stream: int | None = getattr(config, "altup_active_idx", None)
        stacks = (m for m in model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == count)
        self._blocks: Any = next(stacks, ())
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
    def finishing_only(self, rows: Ints) -> Iterator[None]:
        """On a CPU, the last block's MLP takes only these rows. The others are there for their keys and values."""
        picked = torch.from_numpy(np.union1d(rows, 0))  # never none, which a mixture of experts cannot take
        whole: list[torch.Tensor] = []

        def gather(_: Any, args: Sequence[torch.Tensor], kwargs: dict[str, Any]) -> Any:
            if kwargs or len(args) != 1:  # its other inputs may go by row too
                return None
            (states,) = args
            whole.append(states)
            return (states.index_select(-2, picked),), kwargs

        def scatter(_: Any, args: Any, output: Any) -> Any:
            if not whole:
                return None
            states = output[0] if isinstance(output, tuple) else output
            states = states.new_zeros(whole.pop().shape).index_copy_(-2, picked, states)
            return (states, *output[1:]) if isinstance(output, tuple) else states

        with ExitStack() as stack:
            if mlp := getattr(self._blocks[-1], "mlp", None):
                stack.enter_context(mlp.register_forward_pre_hook(gather, with_kwargs=True))
                stack.enter_context(mlp.register_forward_hook(scatter))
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
