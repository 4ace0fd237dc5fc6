"""What only RAUQ and CCP read of an answer: attention to the previous token, and each step's other likely tokens."""

import math
from collections import defaultdict

import numpy as np
import torch

from inside_ray.records import Alternative, Floats
from inside_ray.sampling.arrays import Ints, to_device
from inside_ray.sampling.vocabulary import Vocabulary

LIKELIEST = 10


def middle_layers(count: int) -> range:
    """As LM-Polygraph takes them for RAUQ."""
    return range(count // 3, min(math.ceil(count / 3 * 2) + 1, count))


def strongest_heads(weights: Floats) -> Floats:
    """[steps, layers, heads] to [layers, steps], by each layer's head with the most weight in all."""
    heads = weights.sum(0).argmax(-1)
    return weights[:, np.arange(len(heads)), heads].T.copy()


class Alternatives:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        # For each sequence and step: log-probabilities by token, the taken one first.
        self._steps: dict[int, list[dict[int, float]]] = defaultdict(list)

    def add(self, sequences: Ints, rows: Ints, tokens: Ints, logits: torch.Tensor) -> None:
        """They took these tokens, from these rows of `logits`."""
        logprobs = logits[to_device(rows, logits.device)].float().log_softmax(-1)
        likeliest = logprobs.topk(min(LIKELIEST, logprobs.shape[1])).indices
        kept = torch.cat([to_device(tokens, logits.device)[:, None], likeliest], 1)
        kept_logprobs = logprobs.gather(1, kept).tolist()
        for sequence, ids, values in zip(sequences.tolist(), kept.tolist(), kept_logprobs, strict=True):
            self._steps[sequence].append(dict(zip(ids, values, strict=True)))

    def of(self, sequence: int) -> tuple[tuple[Alternative, ...], ...] | None:
        if sequence not in self._steps:
            return None
        return tuple(
            tuple(map(Alternative, self._vocabulary.decode([[token] for token in step], special=True), step.values()))
            for step in self._steps[sequence]
        )
