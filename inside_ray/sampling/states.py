"""Hidden states, which stay on the device until their answers have ended."""

from collections.abc import Sequence

import numpy as np
import torch

from inside_ray.models.shards import of_all_heads
from inside_ray.records import Floats
from inside_ray.sampling.arrays import Ints, ranges, to_device
from inside_ray.sampling.details import strongest_heads
from inside_ray.sampling.request import Result
from inside_ray.sampling.sequences import Sequences


class States:
    """For each slot, its token's state at each wanted layer, and the features that clipping acts on."""

    def __init__(self, sequences: Sequences, slots: int) -> None:
        self._sequences = sequences
        self._slots = slots
        layers = len(sequences.rules.embedding_names)
        self._layers = range(layers if sequences.embed.any() else 0)
        self._kept = [*self._layers, layers] if sequences.gathers.any() else list(self._layers)
        self._tables: dict[int, torch.Tensor] = {}  # [slots, d], each on its own layer's device
        self._embeddings: list[tuple[Ints, list[torch.Tensor]]] = []  # sequences, and [sequences, d] for each layer
        self._activations: list[tuple[Ints, torch.Tensor]] = []  # sequences, and [all their steps, d]
        self._self_weights: torch.Tensor | None = None  # [slots, middle layers, heads]
        self._attention: dict[int, Floats] = {}  # by sequence

    def store(self, slots: Ints, states: Sequence[torch.Tensor]) -> None:
        """Takes [rows, d] for each layer, and then the features."""
        for at in self._kept:
            if at not in self._tables:
                self._tables[at] = states[at].new_empty(self._slots, states[at].shape[1])
            self._tables[at].index_copy_(0, to_device(slots, states[at].device), states[at])

    def store_attention(self, slots: Ints, layers: Sequence[torch.Tensor]) -> None:
        """Takes [rows, heads] for each middle layer: the weight that a row's token gives itself."""
        weights = of_all_heads(torch.stack([layer.float().to(layers[0].device) for layer in layers], dim=1))
        if self._self_weights is None:
            self._self_weights = weights.new_empty(self._slots, *weights.shape[1:])
        self._self_weights.index_copy_(0, to_device(slots, weights.device), weights)

    def collect(self, ended: Ints) -> None:
        """Takes what these sequences need out of their slots, which can then be used again."""
        sequences = self._sequences
        if len(embedded := ended[sequences.embed[ended]]):
            pooled = [self._pooled(embedded, self._tables[at]) for at in self._layers]
            self._embeddings.append((embedded, pooled))
        if len(gathering := ended[sequences.gathers[ended]]):
            # The features that each generated token was chosen from, the stop token's too.
            steps = sequences.steps[gathering]
            features = self._along(gathering, np.zeros_like(steps), steps, self._tables[self._kept[-1]])
            self._activations.append((gathering, features.to("cpu", non_blocking=True)))
        if self._self_weights is not None and len(attending := ended[sequences.attends[ended]]):
            # The step that chooses a token is the forward pass of the token before it.
            counts = np.maximum(sequences.length[attending] - 1, 0)
            weights = self._along(attending, np.ones_like(counts), counts, self._self_weights).cpu().numpy()
            each = map(strongest_heads, np.split(weights, counts.cumsum()[:-1]))
            self._attention.update(zip(attending.tolist(), each, strict=True))

    def results(self) -> list[Result]:
        """One for each request, once all sequences are done."""
        sequences = self._sequences
        for device in {table.device for table in self._tables.values() if table.is_cuda}:
            torch.cuda.synchronize(device)  # `collect` only queued its copies
        embeddings: dict[int, list[Floats]] = {}
        for which, layers in self._embeddings:
            for at, *vectors in zip(which.tolist(), *map(_floats, layers), strict=True):
                embeddings[at] = vectors
        activations: dict[int, Floats] = {}
        for which, features in self._activations:
            each = np.split(_floats(features), sequences.steps[which].cumsum()[:-1])
            activations.update(zip(which.tolist(), each, strict=True))

        completions = sequences.completions(embeddings, self._attention)
        results = []
        stop = 0
        for request in sequences.requests:
            start, stop = stop, stop + len(request.decodings)
            gathered = [activations[at] for at in range(start, stop) if at in activations]
            joined = np.concatenate(gathered) if gathered else None
            results.append(Result(tuple(completions[start:stop]), joined))
        return results

    def _along(self, which: Ints, first: Ints, counts: Ints, table: torch.Tensor) -> torch.Tensor:
        """[all the counts, d]: the states along a stretch of each sequence."""
        slots = self._sequences.slot_table[np.repeat(which, counts), ranges(first, counts)]
        return table.index_select(0, to_device(slots, table.device)).float()

    def _pooled(self, which: Ints, table: torch.Tensor) -> torch.Tensor:
        """An empty answer has the state at the prompt's last token."""
        length = self._sequences.length[which]
        mean = self._sequences.rules.pooling == "mean"
        first = np.minimum(length, 1) if mean else length
        counts = length + 1 - first
        states = self._along(which, first, counts, table)
        if mean:
            owners = to_device(np.repeat(np.arange(len(which)), counts), table.device)
            sums = states.new_zeros(len(which), states.shape[1]).index_add_(0, owners, states)
            states = sums / to_device(counts, table.device)[:, None]
        return states.to("cpu", non_blocking=True)


def _floats(tensor: torch.Tensor) -> Floats:
    """A copy, since what came from a GPU lies in page-locked memory."""
    return tensor.numpy().copy()
