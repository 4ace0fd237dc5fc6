"""From logits to each sequence's next token, on the device, a piece of the rows at a time."""

import math
from dataclasses import dataclass

import torch

from inside_ray.config.schema import Sampling
from inside_ray.sampling.arrays import Ints, to_device
from inside_ray.sampling.draws import draw

GPU_PIECES = 8  # a fixed number, so that more rows take no more calls
CPU_PIECE = 2**18  # logits that stay in a core's cache, with their temporaries
NARROW = 256  # up to this top-k, a row's candidates are found once for all its sequences
WIDE_DRAWS = 2**21  # bounds the noise's memory where they are not
STRIPE = 128


@dataclass(frozen=True)
class SamplingInputs:
    """The sequences that take a token in this pass. Each is greedy, unless it is forced or it draws."""

    rows: Ints  # [sequences]: its row of the logits
    forced: Ints  # [sequences]: the token that it must take, or -1
    drawing: Ints  # [draws]: indices into the sequences
    keys: Ints  # [draws]


def choose(logits: torch.Tensor, inputs: SamplingInputs, settings: Sampling, *, fixed_calls: bool) -> torch.Tensor:
    """[sequences, 4]: the token, its log-probability, entropy and energy. Nothing waits for the device."""
    rows, forced, drawing, keys = (to_device(array, logits.device) for array in vars(inputs).values())
    vocabulary = logits.shape[1]
    narrow = 0 < settings.top_k <= NARROW
    top_k = min(settings.top_k, vocabulary) if narrow and len(keys) else 1
    size = math.ceil(len(logits) / GPU_PIECES) if fixed_calls else max(1, CPU_PIECE // vocabulary)
    pieces = [_summary(piece.float(), top_k) for piece in logits.split(size)]
    scores, candidates, total, entropy = map(torch.cat, zip(*pieces, strict=True))
    # Among equals the greedy answer takes the first token, as argmax does.
    greedy = candidates.masked_fill(scores < scores[:, :1], vocabulary).amin(-1)
    tokens = torch.where(forced < 0, greedy[rows], forced)
    if len(keys) and narrow:
        at = rows[drawing]
        tokens.index_copy_(0, drawing, draw(scores[at], candidates[at], keys, settings))
    elif len(keys):
        size = max(1, WIDE_DRAWS // vocabulary)
        for some, their_keys in zip(drawing.split(size), keys.split(size), strict=True):
            tokens.index_copy_(0, some, draw(logits[rows[some]].float(), None, their_keys, settings))
    logprobs = (logits[rows, tokens].float() - total[rows]).clamp_(min=-1e30)
    return torch.stack([tokens.float(), logprobs, entropy[rows], -total[rows]], dim=1)  # ids below 2^24 are exact


def _summary(logits: torch.Tensor, top_k: int) -> tuple[torch.Tensor, ...]:
    """Of each row [rows, vocabulary]: its best scores and their tokens, its logsumexp, and its entropy."""
    scores, tokens = _best(logits, top_k)
    shifted = (logits - scores[:, :1]).clamp_(min=-80)  # below that, exp gives denormal numbers, which are slow
    weights = shifted.exp()
    mass = weights.sum(-1)
    entropy = mass.log() - weights.mul_(shifted).sum(-1) / mass
    return scores, tokens, mass.log() + scores[:, 0], entropy


def _best(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """`topk`. The best tokens lie in the stripes with the best maxima, which are several times faster to find."""
    stripes, rest = divmod(logits.shape[1], STRIPE)
    if count == 1:
        return logits.max(-1, keepdim=True)
    if stripes < 8 * count:
        return logits.topk(count)
    whole = stripes * STRIPE
    chosen = logits[:, :whole].unflatten(1, (stripes, STRIPE)).amax(-1).topk(count).indices
    within = (chosen[..., None] * STRIPE + torch.arange(STRIPE, device=logits.device)).flatten(1)
    beyond = torch.arange(whole, whole + rest, device=logits.device).expand(len(logits), rest)
    tokens = torch.cat([within, beyond], dim=1)
    scores, places = logits.gather(1, tokens).topk(count)
    return scores, tokens.gather(1, places)
