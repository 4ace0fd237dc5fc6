"""Tries a small tree against plain forward passes, so that an unknown architecture is never silently wrong."""

from typing import Any

import numpy as np
import torch

from inside_ray.errors import first_line, is_out_of_memory
from inside_ray.models.loading import input_device
from inside_ray.records import Floats
from inside_ray.sampling.attention import Unsupported, attending_by
from inside_ray.sampling.request import Engine, Request, Walk

PROMPT = (5, 9, 7)
BRANCHES = ((8, 6, 4, 11, 15, 12), (3, 9, 6, 14, 10, 7), (8, 6, 13, 5, 12, 9), (12, 4, 15, 8, 3, 11))
FLOAT32_TOLERANCE = 2e-3
MARGIN = 4  # in 16 bits, the tree may differ by this many times the model's own rounding


@torch.inference_mode()
def measured_obstacle(model: Any, engine: Engine) -> str | None:
    request = Request(PROMPT, tuple(Walk(forced=branch) for branch in BRANCHES), 1, embed=False)
    try:
        ((_, result),) = engine.run([request])
    except (Unsupported, RuntimeError, TypeError, ValueError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        return first_line(error)
    expected, scale = _plain_pass(model, BRANCHES)
    errors = np.abs([completion.logprobs for completion in result.completions] - expected)
    if model.dtype == torch.float32:
        agrees = errors.max() <= FLOAT32_TOLERANCE
    else:  # means, since rounding may send a single token to another expert
        agrees = errors.mean() <= MARGIN * _own_rounding(model, expected, scale)
    return None if agrees else "a tree of tokens gave it other probabilities"


def _own_rounding(model: Any, first: Floats, scale: float) -> float:
    """The mean difference from a second plain pass, which takes each text alone, with eager attention.

    Two passes can agree to the bit, so it is no less than the mean error of rounding a logit of this scale.
    """
    with attending_by(model, "eager"):
        second = np.concatenate([_plain_pass(model, (branch,))[0] for branch in BRANCHES])
    return max(float(np.abs(first - second).mean()), scale * torch.finfo(model.dtype).eps / 4)


def _plain_pass(model: Any, branches: tuple[tuple[int, ...], ...]) -> tuple[Floats, float]:
    """The branches' log-probabilities [branches, tokens], and the mean size of their rows' largest logits."""
    ids = torch.tensor([PROMPT + branch for branch in branches], device=input_device(model))
    logits = model(ids).logits[:, len(PROMPT) - 1 : -1].float()
    logprobs = logits.log_softmax(-1).gather(-1, ids[:, len(PROMPT) :, None].to(logits.device))
    return logprobs[..., 0].cpu().numpy(), float(logits.nan_to_num(neginf=0).abs().amax(-1).mean())
