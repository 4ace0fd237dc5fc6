"""Tries a small tree against plain forward passes, so that an unknown architecture is never silently wrong."""

from typing import Any

import numpy as np
import torch

from inside_ray.errors import first_line, is_out_of_memory
from inside_ray.models.loading import input_device
from inside_ray.records import Floats
from inside_ray.sampling.attention import Unsupported, attending_by
from inside_ray.sampling.request import Decoding, Request
from inside_ray.sampling.tree import TreeEngine

# Ordinary text: on tokens that a model has seldom seen, rounding alone moves a log-probability by a nat.
PROMPT = "The old mill stood by the river,"
BRANCHES = (
    " and its wheel turned all day long, for it was never still.",
    " and its doors were shut, as no one had lived there for years.",
    " where the road from the town came down to the stone bridge.",
    " not far from the house in which my father was born in May.",
)
BRANCH_TOKENS = 10
FLOAT32_TOLERANCE = 2e-3
MARGIN = 4  # in 16 bits, the tree may differ by this many times the model's own rounding


@torch.inference_mode()
def measured_obstacle(model: Any, tokenizer: Any, engine: TreeEngine) -> str | None:
    prompt, branches = _tokens(tokenizer)
    request = Request(prompt, tuple(Decoding(forced=branch) for branch in branches), 1, embed=False)
    try:
        (result,) = engine.run([request])
    except (Unsupported, RuntimeError, TypeError, ValueError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        return first_line(error)
    ids = torch.tensor([prompt + branch for branch in branches], device=input_device(model))
    expected, scale = _plain_pass(model, ids, len(prompt))
    errors = np.abs([completion.logprobs for completion in result.completions] - expected)
    if model.dtype == torch.float32:
        agrees = errors.max() <= FLOAT32_TOLERANCE
    else:  # means, since rounding may send a single token to another expert
        agrees = errors.mean() <= MARGIN * _own_rounding(model, ids, expected, scale)
    return None if agrees else "a tree of tokens gave it other probabilities"


def _tokens(tokenizer: Any) -> tuple[tuple[int, ...], list[tuple[int, ...]]]:
    """The prompt, and branches of one length."""
    start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
    prompt, *branches = tokenizer([PROMPT, *BRANCHES], add_special_tokens=False).input_ids
    length = min(BRANCH_TOKENS, *map(len, branches))
    return (*start, *prompt[:BRANCH_TOKENS]), [tuple(branch[:length]) for branch in branches]


def _own_rounding(model: Any, ids: torch.Tensor, first: Floats, scale: float) -> float:
    """The mean difference from a second plain pass, which takes each text alone, with eager attention.

    Two passes can agree to the bit, so it is no less than the mean error of rounding a logit of this scale.
    """
    with attending_by(model, "eager"):
        second = np.concatenate([_plain_pass(model, text[None], -first.shape[1])[0] for text in ids])
    return max(float(np.abs(first - second).mean()), scale * torch.finfo(model.dtype).eps / 4)


def _plain_pass(model: Any, ids: torch.Tensor, start: int) -> tuple[Floats, float]:
    """The log-probabilities of `ids` [texts, tokens] from `start` on, and the mean size of their largest logits."""
    logits = model(ids).logits[:, start - 1 : -1].float()
    logprobs = logits.log_softmax(-1).gather(-1, ids[:, start:, None].to(logits.device))
    return logprobs[..., 0].cpu().numpy(), float(logits.nan_to_num(neginf=0).abs().amax(-1).mean())
