"""One backbone with its adapters and its embedder: from claims and a source to logits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit, logsumexp
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load
from inside_ray.records import Floats
from inside_ray.taggers.grounded.embedder import Embedder, widen_all_but_embeddings
from inside_ray.taggers.grounded.network import CONTRADICTED, NO_CLAIM, SUPPORTED, UNSUPPORTED, Network
from inside_ray.taggers.grounded.pairs import EVIDENCE_TOKENS, Pair, PairMaker
from inside_ray.taggers.grounded.retrieval import Embed, Source, keys_of
from inside_ray.taggers.grounded.weights import Calibration, read_about
from inside_ray.text.context import Claim

MORE_EVIDENCE_TOKENS = 440
WHOLE_TOKENS = 330  # a source up to this long costs less to read whole than twice
DOUBTFUL = 0.0  # this and the next are of a reading's doubt
SURELY_WRONG = 3.0
# The rows that calibrate have next to no courtesies, whose words all look unsupported. This much off their
# log-odds lets "Enjoy your trip!" pass, and still flags "I have refunded you."
NO_CLAIM_ODDS = 0.85
NEVER = -20.0  # the logit of a word that the tokenizer drops
MOST_UNKNOWN = 0.3  # the share of a claim's tokens that may be outside the vocabulary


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
        return float(expit(evidence + calibration.bias - NO_CLAIM_ODDS * self.makes_no_claim))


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

    @torch.inference_mode()
    def check(self, source: Source, claims: Sequence[Claim], one_language: Sequence[bool]) -> list[Reading]:
        """`one_language` says of each claim whether it is in the source's language."""
        maker = PairMaker(self.tokenizer, source)
        readings = []
        for claim, same in zip(claims, one_language, strict=True):
            reading = self._weigh(maker, claim, same)
            # An NLI model takes words that come twice for given, so what only the context has is judged without it.
            repeated = keys_of(claim.text) & keys_of(claim.context)
            if reading.doubt < 0 and not source.has_all(repeated):
                alone = self._weigh(maker, replace(claim, context=""), same)
                reading = alone if alone.doubt >= SURELY_WRONG else reading
            readings.append(reading)
        return readings

    def _weigh(self, maker: PairMaker, claim: Claim, one_language: bool) -> Reading:
        """What looks wrong may only lack its evidence, so it is read again beside more of the source."""
        if maker.source_tokens > WHOLE_TOKENS:
            reading = self._read(claim, maker.pairs(claim, EVIDENCE_TOKENS, one_language=one_language))
            if reading.doubt <= DOUBTFUL:
                return reading
        return self._read(claim, maker.pairs(claim, MORE_EVIDENCE_TOKENS, one_language=one_language))

    def _read(self, claim: Claim, pairs: Sequence[Pair]) -> Reading:
        """A sentence that is read in parts is as wrong as the worst."""
        words = np.full(len(claim.origins), NEVER)
        parts = []
        for pair in pairs:
            (logits,) = self.network([pair])
            words[list(pair.words)] = logits.words.cpu().numpy()
            parts.append(Reading(logits.sentence.cpu().numpy(), words))
        return max(parts, key=lambda part: part.log_odds)
