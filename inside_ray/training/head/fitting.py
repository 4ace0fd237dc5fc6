"""Fits a head. Each of its networks, like each set of probes, is fitted without one fold of the sources."""

from collections.abc import Sequence
from copy import deepcopy
from random import Random

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from inside_ray.records import Tag
from inside_ray.taggers.grounded.head import MEMBERS, Head, Network, Predicted, Probed, padded, predict
from inside_ray.training.head.corpus import Example
from inside_ray.training.head.probes import adapt_probes, fit_probes

WORD_WEIGHT = 0.3  # of a word's label, beside a sentence's
PLANTED_WEIGHT = 0.5  # of a sentence with planted errors, beside one that people labelled
WEIGHT_DECAY = 0.1
Lesson = tuple[Example, Probed]


def fit_head(
    examples: Sequence[Example], epochs: int, rate: float, batch_size: int, seed: int, start: Head | None = None
) -> tuple[Head, list[Predicted]]:
    """Also predicts each example, by the probes and the network that did not see its source."""
    probes, outputs = adapt_probes(start.probes, examples) if start else fit_probes(examples)
    lessons = [(one, Probed(own, one.overlap)) for one, own in zip(examples, outputs, strict=True)]
    networks = []
    for fold in range(MEMBERS):
        torch.manual_seed(seed * MEMBERS + fold)
        seen = [lesson for lesson in lessons if lesson[0].fold != fold]
        network = deepcopy(start.networks[fold]) if start else Network()
        networks.append(_fit_network(network.train(), seen, epochs, rate, batch_size, Random(seed * MEMBERS + fold)))
    return Head(probes, networks), [predict([networks[one.fold]], [probed])[0] for one, probed in lessons]


def _fit_network(
    network: Network, lessons: Sequence[Lesson], epochs: int, rate: float, batch_size: int, random: Random
) -> Network:
    starts = range(0, len(lessons), batch_size)
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, epochs * len(starts))
    for _ in range(epochs):
        order = random.sample(lessons, len(lessons))
        for start in starts:
            optimizer.zero_grad()
            (_loss(network, order[start : start + batch_size]) / batch_size).backward()
            optimizer.step()
            schedule.step()
    return network.eval()


def _loss(network: Network, lessons: Sequence[Lesson]) -> torch.Tensor:
    examples, (features, real) = [one for one, _ in lessons], padded([probed for _, probed in lessons])
    sentences, words = network(features, real)
    labels = [torch.tensor([float(tag is not Tag.O) for tag in one.labelled.tags]) for one in examples]
    wrong = pad_sequence(labels, batch_first=True)
    weights = torch.tensor([PLANTED_WEIGHT if one.group == "planted" else 1.0 for one in examples])
    loss = binary_cross_entropy_with_logits(sentences, wrong.amax(1), weights, reduction="sum")
    return loss + WORD_WEIGHT * binary_cross_entropy_with_logits(words, wrong, weights[:, None] * real, reduction="sum")
