"""Index arithmetic on the host, and the way from there to the device."""

import numpy as np
import torch
from numpy.typing import NDArray

Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
NONE = -1  # in a table of slots, past the end of a row


def ranges(starts: Ints, counts: Ints) -> Ints:
    """Each `range(start, start + count)`, one after another."""
    return np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())


def changes(*columns: Ints) -> Flags:
    """Whether each row differs from the one before it. The first does."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


def padded(array: Ints, size: int, filler: int = 0) -> Ints:
    return np.concatenate([array, np.full(size - len(array), filler, array.dtype)])


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A blocking copy would first wait for all the work that is queued on a GPU."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def beside(tensor: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """On the other's device, for a model whose layers lie on several."""
    return tensor if tensor.device == other.device else tensor.to(other.device)
