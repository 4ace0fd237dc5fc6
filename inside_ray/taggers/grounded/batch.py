"""Pairs as padded tensors. What is read at the end, [CLS] and the claim, comes first in each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from inside_ray.models.batches import ONE_AT_A_TIME, Limits, batches
from inside_ray.taggers.grounded.pairs import CUES, Pair

# By device. One pair nearly fills a CPU's kernels, and alone it gets the same 8-bit roundings whatever else is asked.
LIMITS = {"cpu": ONE_AT_A_TIME, "cuda": Limits(tokens=32_768, rows=512, padding=1024)}


class Tokens(NamedTuple):
    """Each is [pairs, tokens, ...]. The model knows only relative positions, so their order here is free."""

    ids: Tensor
    places: Tensor  # in the pair's own text
    is_real: Tensor
    is_evidence: Tensor
    cues: Tensor

    def at(self, chosen: Tensor) -> "Tokens":
        return Tokens(*(taken(own, chosen) for own in self))


@dataclass(frozen=True)
class Batch:
    tokens: Tokens
    front: int  # the columns of [CLS] and the claims
    longest: int  # of the pairs, in tokens
    words: Tensor  # [pairs, words, front - 1]: each word's mean over its tokens

    @classmethod
    def of(cls, pairs: Sequence[Pair], device: torch.device) -> Self:
        front = 1 + max(pair.claim_tokens for pair in pairs)
        rest = max(len(pair.tokens) - pair.claim_tokens - 1 for pair in pairs)
        shape = len(pairs), front + rest
        ids, places = np.zeros((2, *shape), np.int64)
        is_real, is_evidence = np.zeros((2, *shape), bool)
        cues = np.zeros((*shape, CUES), np.float32)
        words = np.zeros((len(pairs), max(len(pair.words) for pair in pairs), front - 1), np.float32)
        for row, pair in enumerate(pairs):
            order = np.r_[0, pair.claim, 1 : pair.claim.start, len(pair.tokens) - 1]
            columns = np.r_[: 1 + pair.claim_tokens, front : front + len(order) - 1 - pair.claim_tokens]
            ids[row, columns] = np.array(pair.tokens)[order]
            places[row, columns] = order
            is_real[row, columns] = True
            is_evidence[row, front : front + pair.evidence_tokens] = True
            cues[row, columns] = pair.cues[order]
            for word, own in enumerate(pair.words.values()):
                words[row, word, own] = 1 / len(own)
        tokens = Tokens(*(torch.from_numpy(own).to(device) for own in (ids, places, is_real, is_evidence, cues)))
        return cls(tokens, front, max(len(pair.tokens) for pair in pairs), torch.from_numpy(words).to(device))


def taken(values: Tensor, chosen: Tensor) -> Tensor:
    """Of [pairs, tokens, ...], the [pairs, some] chosen tokens."""
    return values[torch.arange(len(values), device=values.device)[:, None], chosen]


def passes(pairs: Sequence[Pair], limits: Limits) -> list[list[int]]:
    """The pairs' numbers."""
    return batches(range(len(pairs)), lambda at: len(pairs[at].tokens), limits)
