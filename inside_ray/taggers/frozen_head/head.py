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
SCORES = slice(0, 8)
KINDS = slice(8, 12)
CONFLICT = 12
NETWORKS = 4
HIDDEN = 24
CONTEXT_WORDS = 5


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
        mean = states.sum(1) / inside.sum(1)
        highest = states.masked_fill(~inside, -torch.inf).amax(1)
        words = self.word(torch.cat([states, mean[:, None].expand_as(states), features], 2))[..., 0]
        likeliest = words.masked_fill(~real, -torch.inf).amax(1)
        return self.sentence(torch.cat([highest, mean], 1))[:, 0] + likeliest, words


class Head:
    def __init__(self, path: Path) -> None:
        weights = load_file(path)
        self._probes = weights.pop("probes")  # [layers * d + 1, outputs], with the biases last
        with torch.device("meta"):
            self._networks = torch.nn.ModuleList(Network() for _ in range(NETWORKS))
        torch.nn.ModuleDict({"networks": self._networks}).load_state_dict(weights, assign=True)

    @torch.inference_mode()
    def predict(self, states: Sequence[Floats], overlaps: Sequence[Floats]) -> list[Predicted]:
        """From each sentence's [words, layers, d] and [words, FEATURES], by the networks' mean log-odds."""
        probed = list(map(self._probe, states))
        features = [np.hstack([outputs[:, SCORES], overlap]) for outputs, overlap in zip(probed, overlaps, strict=True)]
        padded = pad_sequence(list(map(torch.from_numpy, features)), batch_first=True)
        real = pad_sequence([torch.ones(len(rows), dtype=torch.bool) for rows in features], batch_first=True)
        by_network = zip(*(network(padded, real) for network in self._networks), strict=True)
        wrong, words = (torch.stack(odds).mean(0).double().sigmoid().numpy() for odds in by_network)
        return [
            Predicted(float(wrong[at]), words[at, : len(outputs)], outputs[:, KINDS], outputs[:, CONFLICT])
            for at, outputs in enumerate(probed)
        ]

    def _probe(self, states: Floats) -> Floats:
        return (torch.from_numpy(states).flatten(1).float() @ self._probes[:-1] + self._probes[-1]).numpy()
