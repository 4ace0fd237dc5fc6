"""The head: from a sentence's backbone states and word overlap to the chance that it, and each word, is wrong.

Linear probes turn each word's states into a few scores, and small networks weigh those in their context. There are
too few labels for a network to learn from the states themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn.functional import gelu
from torch.nn.utils.rnn import pad_sequence

from inside_ray.records import Floats
from inside_ray.taggers.frozen_head.overlap import FEATURES

# The probes' outputs: scores of a word being wrong, one for each of ERROR_TAGS, and the chance of a contradiction.
SCORES, KINDS, CONFLICT, OUTPUTS = slice(0, 8), slice(8, 12), 12, 13
MEMBERS, HIDDEN, CONTEXT_WORDS = 4, 24, 5


@dataclass(frozen=True)
class Probed:
    """A sentence as the networks take it."""

    outputs: Floats  # [words, OUTPUTS]
    overlap: Floats  # [words, FEATURES]


@dataclass(frozen=True)
class Predicted:
    wrong: float  # the chance that something in the sentence is
    words: Floats  # [words] that each is
    kinds: Floats  # [words, 4] scores of ERROR_TAGS, if it is
    conflicts: Floats  # [words] about the chance that the source contradicts it, if it is

    @property
    def contradicted(self) -> bool:
        """If it is wrong; by its likeliest words."""
        return bool(np.average(self.conflicts, weights=self.words**2 + 1e-12) > 0.5)


def padded(sentences: Sequence[Probed]) -> tuple[torch.Tensor, torch.Tensor]:
    """Their features [sentences, words, features], and which words are real [sentences, words]."""
    features = [torch.from_numpy(np.hstack([one.outputs[:, SCORES], one.overlap])).float() for one in sentences]
    real = [torch.ones(len(one), dtype=torch.bool) for one in features]
    return pad_sequence(features, batch_first=True), pad_sequence(real, batch_first=True)


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        inputs = SCORES.stop + FEATURES
        self.mix = torch.nn.Linear(inputs, HIDDEN)
        self.context = torch.nn.Conv1d(HIDDEN, HIDDEN, CONTEXT_WORDS, padding="same")
        self.word = torch.nn.Linear(2 * HIDDEN + inputs, 1)
        self.sentence = torch.nn.Linear(2 * HIDDEN, 1)

    def forward(self, features: torch.Tensor, real: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Log-odds of each sentence [sentences], and of each word [sentences, words]."""
        inside = real[..., None]
        states = gelu(self.mix(features)) * inside
        states = (states + gelu(self.context(states.mT).mT)) * inside
        mean, highest = states.sum(1) / inside.sum(1), states.masked_fill(~inside, -torch.inf).amax(1)
        words = self.word(torch.cat([states, mean[:, None].expand_as(states), features], 2))[..., 0]
        likeliest = words.masked_fill(~real, -torch.inf).amax(1)
        return self.sentence(torch.cat([highest, mean], 1))[:, 0] + likeliest, words


class Head(torch.nn.Module):
    def __init__(self, probes: torch.Tensor, networks: Sequence[Network]) -> None:
        """`probes` is [layers * d + 1, OUTPUTS], with the biases last."""
        super().__init__()
        self.probes: torch.Tensor
        self.register_buffer("probes", probes)
        self.networks = torch.nn.ModuleList(networks)

    @classmethod
    def read(cls, path: Path) -> "Head":
        weights = load_file(path)
        with torch.device("meta"):
            head = cls(weights["probes"], [Network() for _ in range(MEMBERS)])
        head.load_state_dict(weights, assign=True)
        return head.eval()


def probe(probes: torch.Tensor, states: Floats) -> Floats:
    """[words, layers, d] to [words, OUTPUTS]."""
    return (torch.from_numpy(states).flatten(1).float() @ probes[:-1] + probes[-1]).numpy()


@torch.inference_mode()
def predict(networks: Sequence[Network], sentences: Sequence[Probed]) -> list[Predicted]:
    """By the mean of the networks' log-odds."""
    if not sentences:
        return []
    each = zip(*(network(*padded(sentences)) for network in networks), strict=True)
    wrong, words = (torch.stack(odds).mean(0).double().sigmoid().numpy() for odds in each)
    return [
        Predicted(float(wrong[at]), words[at, : len(one.outputs)], one.outputs[:, KINDS], one.outputs[:, CONFLICT])
        for at, one in enumerate(sentences)
    ]
