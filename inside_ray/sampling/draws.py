"""Chooses tokens. A draw depends on the seed, the prompt, the sample's number and the step alone."""

import hashlib
from collections.abc import Sequence

import torch

from inside_ray.config.schema import Sampling

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # SplitMix64's constants, as signed integers
_MIX = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))


def prompt_key(seed: int, prompt: Sequence[int]) -> bytes:
    return hashlib.blake2b(repr((seed, tuple(prompt))).encode(), digest_size=16).digest()


def draw_key(prompt: bytes, sample: int, step: int) -> int:
    digest = hashlib.blake2b(f"{sample}/{step}".encode(), key=prompt, digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _gumbel(keys: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """Noise for each (key, token), from a hash: no generator's state ties a draw to its batch."""
    bits = keys[:, None] + (tokens + 1) * _GOLDEN
    for shift, factor in _MIX:
        bits = (bits ^ ((bits >> shift) & ((1 << (64 - shift)) - 1))) * factor
    uniform = (((bits >> 12) & (2**52 - 1)).double() + 0.5) / 2**52
    return -(-uniform.log()).log()


def draw(logits: torch.Tensor, rows: torch.Tensor, keys: torch.Tensor, settings: Sampling) -> torch.Tensor:
    """A token for each key, from its row of `logits` [rows, vocabulary].

    The Gumbel-max trick, where an inverse CDF would do: rounding in the logits then turns a token only
    at a near tie between two winners, not wherever a draw falls in the long tail.
    """
    vocabulary = logits.shape[-1]
    if settings.top_k or settings.top_p < 1:
        scores, tokens = logits.topk(min(settings.top_k or vocabulary, vocabulary))
    else:
        scores, tokens = logits, torch.arange(vocabulary, device=logits.device).expand_as(logits)
    scores = scores / settings.temperature
    if settings.top_p < 1:
        shares = scores.softmax(-1)
        scores = scores.masked_fill(shares.cumsum(-1) - shares >= settings.top_p, -torch.inf)
    chunk = max(1, 2**21 // scores.shape[-1])  # bounds the noise's memory where every token is a candidate
    chosen = []
    for some_rows, some_keys in zip(rows.split(chunk), keys.split(chunk), strict=True):
        candidates = tokens[some_rows]
        winners = (scores[some_rows] + _gumbel(some_keys, candidates)).argmax(-1, keepdim=True)
        chosen.append(candidates.gather(-1, winners)[:, 0])
    return torch.cat(chosen)
