"""Most of the evidence does not bear on the claim, and the claim's attention soon shows which does.

So at a few layers the rest is dropped, and the upper layers do a fraction of the work. The adapters are trained so:
other cuts would need a new version of the weights' file.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from inside_ray.taggers.grounded.batch import Tokens
from inside_ray.taggers.grounded.pairs import Pair

# By a backbone's layers and vocabulary: the layers that read less, and how many tokens of evidence, on top of the
# claim's own number. Each follows a layer at which the claim attends sharply to the words that match it. Only the
# base English backbone has them. They cost the large one 2.3 points, and the multilingual one has no such early layer.
CUTS = {(12, 128_100): {2: 160, 5: 96, 8: 48}}
DECAY = 0.7  # of the attention that was paid, from one layer to the next
NEIGHBOURS = 3  # on each side
NEIGHBOUR_WEIGHT = 2.0


def with_attention(attention: Tensor, weights: Tensor, tokens: Tokens, front: int) -> Tensor:
    """The [pairs, tokens] attention that the claim has paid lately, after a layer with these weights."""
    # Squared, so that a head which picks one word counts for more than one which spreads over all.
    sharp = weights[:, :, :front].detach().square().sum(1)
    return DECAY * attention + (sharp * tokens.is_real[:, :front, None]).sum(1)


def most_attended(
    pairs: Sequence[Pair], tokens: Tokens, front: int, attention: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """The [pairs, some] tokens that go on, in their order, and which of them are no padding.

    All but the evidence go on. Of that, a token counts with its neighbours, so that phrases stay whole.
    """
    is_real = tokens.is_real[:, front:]
    is_evidence = tokens.is_evidence[:, front:] & is_real
    own = (attention[:, front:] * is_evidence).sqrt()
    around = avg_pool1d(own[:, None], 2 * NEIGHBOURS + 1, stride=1, padding=NEIGHBOURS)[:, 0]
    worth = torch.where(is_evidence, own + NEIGHBOUR_WEIGHT * around, torch.inf).masked_fill(~is_real, -torch.inf)
    counts = [_behind_the_claim(pair, most) for pair in pairs]
    best = worth.topk(max(counts)).indices
    columns = torch.arange(front + max(counts), device=best.device)
    is_kept = columns[: max(counts)] < torch.tensor(counts).to(best.device, non_blocking=True)[:, None]
    best = torch.where(is_kept, best, worth.shape[1] - 1).sort().values
    chosen = torch.cat([columns[:front].expand(len(pairs), -1), front + best], dim=1)
    return chosen, torch.cat([tokens.is_real[:, :front], is_kept], dim=1)


def _behind_the_claim(pair: Pair, most: int) -> int:
    others = len(pair.tokens) - 1 - pair.claim_tokens - pair.evidence_tokens
    return others + min(pair.evidence_tokens, most + pair.claim_tokens)
