"""Steps of AdamW on the adapters and heads. What is kept is a running mean of the weights, so it may stop anywhere."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from inside_ray.models.batches import limits_for
from inside_ray.taggers.grounded.batch import passes
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.pairs import Pair, PairMaker
from inside_ray.taggers.grounded.retrieval import Source
from inside_ray.training.grounded.examples import LabelledClaim

WARM_STEPS = 20
MEAN_STEPS = 100  # about how many steps the running mean is over
HEAD_RATE = 2  # times that of the adapters
NOISE = 0.03  # the share of labels that are taken to be wrong, so that no one label can pull far
FAITHFUL_WORDS = 0.3  # the weight of the words' loss in a faithful sentence


class Fitting:
    def __init__(self, checker: Checker, rate: float, two_languages: float = 0) -> None:
        """`two_languages` is the share of claims that get no cues on wording, as one in another language gets none."""
        self.step = 0
        self._network = checker.network
        self._evidence_tokens = checker.first_tokens
        self._two_languages = two_languages
        self._weights = checker.network.own_weights()
        self.mean = {name: weight.detach().clone() for name, weight in self._weights.items()}
        self._maker = lru_cache(512)(
            lambda passages, titles: PairMaker(checker.tokenizer, Source(passages, checker.embed, titles))
        )
        adapters = [weight for name, weight in self._weights.items() if name.startswith("model.")]
        heads = [weight for name, weight in self._weights.items() if not name.startswith("model.")]
        self._rates = rate, HEAD_RATE * rate
        self._optimizer = torch.optim.AdamW([{"params": adapters}, {"params": heads}], betas=(0.9, 0.99))

    def learn(self, claims: Sequence[LabelledClaim]) -> list[float]:
        """One step. Returns each claim's sentence loss before it; a claim that is read in parts has none."""
        random = Random(self.step)
        read: list[tuple[LabelledClaim, Pair]] = []
        for claim in claims:
            one_language = random.random() >= self._two_languages
            maker = self._maker(claim.passages, claim.titles)
            pairs = maker.pairs(claim.claim, self._evidence_tokens, one_language=one_language)
            if len(pairs) == 1:
                read.append((claim, pairs[0]))
        losses: dict[int, float] = {}
        for numbers in passes([pair for _, pair in read], limits_for(self._network)):
            some = [read[at] for at in numbers]
            outputs = self._network([pair for _, pair in some])
            results = list(zip(some, outputs.sentence, outputs.words, strict=True))
            sentences = torch.stack([_sentence_loss(claim, logits) for (claim, _), logits, _ in results])
            words = sum(_word_loss(claim, pair, logits) for (claim, pair), _, logits in results)
            ((sentences.sum() + words) / len(claims)).backward()
            losses.update(zip(numbers, sentences.tolist(), strict=True))
        self._update()
        return [losses[at] for at in range(len(read))]

    def _update(self) -> None:
        self.step += 1
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(self.step / WARM_STEPS, 1)
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 2.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        for name, weight in self._weights.items():
            self.mean[name].lerp_(weight.detach(), 1 / min(1 + self.step / 5, MEAN_STEPS))

    def state(self) -> dict[str, Any]:
        weights = {name: weight.detach() for name, weight in self._weights.items()}
        return {"step": self.step, "weights": weights, "mean": self.mean, "optimizer": self._optimizer.state_dict()}

    def resume(self, state: Mapping[str, Any]) -> None:
        self.step = state["step"]
        self.mean = dict(state["mean"])
        self._network.take(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])


def _sentence_loss(claim: LabelledClaim, logits: Tensor) -> Tensor:
    chance = logits.softmax(0)[list(claim.classes)].sum()
    return -torch.log(chance * (1 - NOISE) + NOISE / 4)


def _word_loss(claim: LabelledClaim, pair: Pair, logits: Tensor) -> Tensor:
    if claim.wrong_words is None or not pair.words:
        return logits.sum() * 0
    wanted = logits.new_tensor([claim.wrong_words[word] for word in pair.words])
    losses = binary_cross_entropy_with_logits(logits[: len(wanted)], wanted, reduction="sum") / len(wanted) ** 0.5
    return losses * (0.4 if claim.is_wrong else 0.4 * FAITHFUL_WORDS)
