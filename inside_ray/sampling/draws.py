"""Draws tokens. A draw depends on the seed, the prompt, the sample's number and the step alone."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from inside_ray.config.schema import Sampling
from inside_ray.sampling.arrays import Ints

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # SplitMix64's constants, as signed integers
_MIX = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))


def prompt_key(seed: int, prompt: Sequence[int]) -> bytes:
    return hashlib.blake2b(repr((seed, tuple(prompt))).encode(), digest_size=16).digest()


def draw_keys(prompts: Iterable[bytes], samples: Ints, steps: Ints) -> Ints:
    """One for each draw, from its `prompt_key`."""
    places = zip(prompts, samples.tolist(), steps.tolist(), strict=True)
    digests = [hashlib.blake2b(b"%d/%d" % (n, step), key=key, digest_size=8).digest() for key, n, step in places]
    return np.frombuffer(b"".join(digests), "<i8")


def _gumbel(keys: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """Noise for each (key, token), from a hash: no generator's state ties a draw to its batch."""
    bits = keys[:, None] + (tokens + 1) * _GOLDEN
    for shift, factor in _MIX:
        bits = (bits ^ ((bits >> shift) & ((1 << (64 - shift)) - 1))) * factor
    uniform = (((bits >> 12) & (2**52 - 1)).double() + 0.5) / 2**52
    return -(-uniform.log()).log()


def draw(scores: torch.Tensor, tokens: torch.Tensor | None, keys: torch.Tensor, settings: Sampling) -> torch.Tensor:
    """A token for each key, from its row of `scores` [draws, candidates].

    `tokens` names the candidates, best first. Without it they are the whole vocabulary.

    The Gumbel-max trick, where an inverse CDF would do: rounding in the logits then turns a token only
    at a near tie between two winners, not wherever a draw falls in the long tail.
    """
    if tokens is None:
        vocabulary = scores.shape[-1]
        if settings.top_k or settings.top_p < 1:
            scores, tokens = scores.topk(min(settings.top_k or vocabulary, vocabulary))
        else:
            tokens = torch.arange(vocabulary, device=scores.device).expand_as(scores)
    scores = scores / settings.temperature
    if settings.top_p < 1:
        shares = scores.softmax(-1)
        scores = scores.masked_fill(shares.cumsum(-1) - shares >= settings.top_p, -torch.inf)
    winners = (scores + _gumbel(keys, tokens)).argmax(-1, keepdim=True)
    return tokens.gather(-1, winners)[:, 0]
