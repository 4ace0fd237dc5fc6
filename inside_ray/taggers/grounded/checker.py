"""One backbone with its adapters and its embedder: from claims and a source to logits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit, logsumexp
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load
from inside_ray.records import Floats
from inside_ray.taggers.grounded.batch import LIMITS, passes
from inside_ray.taggers.grounded.embedder import Embedder, widen_all_but_embeddings
from inside_ray.taggers.grounded.network import CONTRADICTED, NO_CLAIM, SUPPORTED, UNSUPPORTED, Network
from inside_ray.taggers.grounded.pairs import EVIDENCE_TOKENS, Pair, PairMaker
from inside_ray.taggers.grounded.retrieval import Embed, Source, embed_together, keys_of, query_for
from inside_ray.taggers.grounded.weights import Calibration, read_about
from inside_ray.text.context import Claim

LARGE_WIDTH = 1024
FIRST_TOKENS = 220  # of evidence, that a large backbone reads first
WHOLE_TOKENS = 330  # a source up to this long costs less to read whole than twice
SURE = 3.0  # of a reading's doubt, either way
NEVER = -20.0  # the logit of a word that the tokenizer drops
MOST_UNKNOWN = 0.3  # the share of a claim's tokens that may be outside the vocabulary


class Asked(NamedTuple):
    source: Source
    claim: Claim
    one_language: bool  # whether the claim is in the source's language


@dataclass(frozen=True)
class Reading:
    """What the network makes of one claim."""

    classes: Floats  # logits, by the network's CLASSES
    words: Floats  # logits that each word of the claim is wrong

    @property
    def log_odds(self) -> float:
        """That it is wrong."""
        return float(
            logsumexp(self.classes[[CONTRADICTED, UNSUPPORTED]]) - logsumexp(self.classes[[SUPPORTED, NO_CLAIM]])
        )

    @property
    def doubt(self) -> float:
        """Before calibration: 0 is about even."""
        return float(self.log_odds + self.words.max())

    @property
    def is_contradicted(self) -> bool:
        """If it is wrong."""
        return bool(self.classes[CONTRADICTED] > self.classes[UNSUPPORTED])

    @property
    def makes_no_claim(self) -> bool:
        return bool(self.classes.argmax() == NO_CLAIM)

    def probability(self, calibration: Calibration) -> float:
        evidence = calibration.sentence * self.log_odds + calibration.word * self.words.max()
        return float(expit(evidence + calibration.bias))


@dataclass(frozen=True)
class Checker:
    network: Network
    tokenizer: Any
    embed: Embed
    calibration: Calibration

    @classmethod
    def untrained(cls, model: Model, backbone: str, embedder: str) -> Self:
        """`model` says where it runs."""
        # The backbones are stored in 16 bits. Loaded in 32, the large one's peak would pass 3 GB.
        loaded, tokenizer = load(AutoModelForSequenceClassification, model.beside(backbone).replace(dtype="float16"))
        widen_all_but_embeddings(loaded)
        return cls(Network(loaded), tokenizer, Embedder(model.beside(embedder)), Calibration())

    @classmethod
    def read(cls, model: Model, path: Path, backbone: str | None = None) -> Self:
        """`backbone` is where its own is to be found, if not under its name."""
        about = read_about(path)
        fresh = cls.untrained(model, backbone or about.backbone, about.embedder)
        try:
            fresh.network.take(load_file(path))
        except (KeyError, RuntimeError) as error:
            raise InsideRayError(f"the weights in {path} are not those of a tagger on {about.backbone}") from error
        return cls(fresh.network, fresh.tokenizer, fresh.embed, about.calibration)

    def can_read(self, text: str) -> bool:
        letters = "".join(character if character.isalpha() else " " for character in text)
        tokens = self.tokenizer(letters, add_special_tokens=False, verbose=False).input_ids
        return tokens.count(self.tokenizer.unk_token_id) <= MOST_UNKNOWN * len(tokens)

    @property
    def batches(self) -> bool:
        """Whether it gains by being asked much at once."""
        return LIMITS[self.network.device.type].rows > 1

    @property
    def first_tokens(self) -> int:
        """Of evidence, in training and in the first reading of a long source."""
        return FIRST_TOKENS if self.network.model.config.hidden_size >= LARGE_WIDTH else EVIDENCE_TOKENS

    @torch.inference_mode()
    def check(self, asked: Sequence[Asked]) -> list[Reading]:
        makers = {source: PairMaker(self.tokenizer, source) for source in dict.fromkeys(own.source for own in asked)}
        embed_together([(source, source.texts) for source in makers])
        readings = self._weigh(asked, makers)
        # An NLI model takes words that come twice for given, so what only the context has is judged without it.
        again = {
            at: own._replace(claim=replace(own.claim, context=""))
            for at, own in enumerate(asked)
            if readings[at].doubt < 0 and not own.source.has_all(keys_of(own.claim.text) & keys_of(own.claim.context))
        }
        for at, alone in zip(again, self._weigh(list(again.values()), makers), strict=True):
            if alone.doubt >= SURE:
                readings[at] = alone
        return readings

    def _weigh(self, asked: Sequence[Asked], makers: Mapping[Source, PairMaker]) -> list[Reading]:
        """What looks wrong may only lack its evidence, so it is read again beside more of the source."""
        embed_together([(own.source, [query_for(own.claim)]) for own in asked])
        is_long = [makers[own.source].source_tokens > WHOLE_TOKENS for own in asked]
        budgets = [self.first_tokens if long else EVIDENCE_TOKENS for long in is_long]
        readings = self._read(asked, budgets, makers)
        again = [at for at, reading in enumerate(readings) if reading.doubt > 0 and budgets[at] < EVIDENCE_TOKENS]
        fuller = self._read([asked[at] for at in again], [EVIDENCE_TOKENS] * len(again), makers)
        for at, reading in zip(again, fuller, strict=True):
            readings[at] = reading
        return readings

    def _read(
        self, asked: Sequence[Asked], budgets: Sequence[int], makers: Mapping[Source, PairMaker]
    ) -> list[Reading]:
        parts = [
            makers[own.source].pairs(own.claim, budget, one_language=own.one_language)
            for own, budget in zip(asked, budgets, strict=True)
        ]
        pairs = [pair for own in parts for pair in own]
        found: dict[int, tuple[Floats, ...]] = {}
        for numbers in passes(pairs, LIMITS[self.network.device.type]):
            outputs = [own.cpu().numpy() for own in self.network([pairs[at] for at in numbers])]
            found.update(zip(numbers, zip(*outputs, strict=True), strict=True))
        in_order = (found[at] for at in range(len(pairs)))
        return [_reading(own.claim, its_pairs, in_order) for own, its_pairs in zip(asked, parts, strict=True)]


def _reading(claim: Claim, pairs: Sequence[Pair], outputs: Iterator[tuple[Floats, ...]]) -> Reading:
    """It takes one output for each pair. A sentence that is read in parts is as wrong as the worst."""
    words = np.full(len(claim.origins), NEVER)
    parts = []
    for pair in pairs:
        classes, word_logits = next(outputs)
        words[list(pair.words)] = word_logits[: len(pair.words)]
        parts.append(Reading(classes, words))
    return max(parts, key=lambda part: part.log_odds)
