"""Inputs of like length go through a model together."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from inside_ray.progress import reported

Item = TypeVar("Item")
Input = TypeVar("Input", bound=Hashable)
Output = TypeVar("Output")


class Limits(NamedTuple):
    """Of one forward pass."""

    tokens: int  # with their padding, unless one input has more
    rows: int
    padding: int  # that one more input may add: a pass of its own costs about as much as this many tokens


# By device. DeBERTa copies its relative positions for each row, so short rows are limited by their number.
LIMITS = {"cpu": Limits(1024, 32, 16), "cuda": Limits(4096, 64, 512)}
ONE_AT_A_TIME = Limits(0, 1, 0)


def limits_for(model: Any) -> Limits:
    return LIMITS[model.device.type]


def batches(items: Iterable[Item], length: Callable[[Item], int], limits: Limits) -> list[list[Item]]:
    """The longest come first, so that a lack of memory shows at once."""
    found: list[list[Item]] = []
    width = 0
    for size, item in sorted(((length(item), item) for item in items), key=lambda sized: -sized[0]):
        rows = len(found[-1]) + 1 if found else 1
        if found and rows <= limits.rows and rows * width <= limits.tokens and width - size <= limits.padding:
            found[-1].append(item)
        else:
            found.append([item])
            width = size
    return found


def in_batches(
    forward: Callable[[list[Input]], Iterable[Output]],
    inputs: Sequence[Input],
    length: Callable[[Input], int],
    limits: Limits,
) -> list[Output]:
    """An output for each input, in their order. An input that is repeated is forwarded once."""
    outputs: dict[Input, Output] = {}
    for batch in reported(batches(dict.fromkeys(inputs), length, limits)):
        outputs.update(zip(batch, forward(batch), strict=True))
    return [outputs[key] for key in inputs]


def padded(rows: Sequence[Sequence[int]], device: torch.device, filler: int = 0) -> torch.Tensor:
    """[rows, the longest's length], with the filler on the right."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=device)


def model_inputs(rows: Sequence[Sequence[int]], device: torch.device) -> dict[str, torch.Tensor]:
    """From token ids."""
    mask = padded([[1] * len(row) for row in rows], device)
    return {"input_ids": padded(rows, device), "attention_mask": mask}
