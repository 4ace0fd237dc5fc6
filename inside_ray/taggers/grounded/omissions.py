"""What a summary leaves out: the units of its source that matter most, and whose words it lacks."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import TypeAdapter
from scipy.special import expit

from inside_ray.records import Floats, SourceSpan
from inside_ray.taggers.grounded.file import SHIPPED_OMISSIONS
from inside_ray.taggers.grounded.salience import SourceWords
from inside_ray.text.overlap import content_stems
from inside_ray.text.words import WORD

MAIN_UNITS = 8  # only these count, so that a long source is not always found wanting
COVERED_FROM = 0.5  # the share of a unit's weight at which a summary has it whole
MOST_SPANS = 3


@dataclass(frozen=True)
class Omissions:
    priors: dict[str, float]  # by stem
    salience: tuple[float, ...]  # weights of `SourceWords.with_priors`, and a bias
    weights: tuple[float, float, float]  # of the share that is left out, of the compression, and a bias
    usual_compression: float  # among the dialogues that those were fitted on
    fitted_on: tuple[str, ...]
    format_version: int = 1

    def left_out(self, source: SourceWords, summary: str) -> tuple[float, Floats]:
        """The share of the main units' weight that the summary lacks, and [units] what it lacks of each."""
        chances = expit(source.with_priors(self.priors) @ self.salience[:-1] + self.salience[-1])
        weight, kept, said = np.zeros(len(source.units)), np.zeros(len(source.units)), content_stems(summary)
        for one, holders, chance in zip(source.stems, source.holders, chances, strict=True):
            weight[holders] += chance / len(holders)
            kept[holders] += chance / len(holders) * (one in said)
        weight[np.argsort(-weight, kind="stable")[MAIN_UNITS:]] = 0
        lacking = np.maximum(weight - kept / COVERED_FROM, 0)
        return float(lacking.sum() / max(weight.sum(), 1e-9)), lacking

    def judge(self, source: SourceWords, summary: str, *, is_dialogue: bool) -> tuple[float, tuple[SourceSpan, ...]]:
        """The chance that something is missing, and the likeliest parts. Prose is summarised far more briefly than
        dialogues are, so there the lengths play no part."""
        share, lacking = self.left_out(source, summary)
        briefness = compression(source, summary) if is_dialogue else self.usual_compression
        most = [at for at in np.argsort(-lacking, kind="stable")[:MOST_SPANS] if lacking[at] > lacking.max() / 2]
        chance = float(expit(np.dot(self.weights, [share, briefness, 1]))) if most else 0.0
        return chance, tuple(source.units[at] for at in sorted(most))


def compression(source: SourceWords, summary: str) -> float:
    return float(np.log(max(source.words, 1) / max(len(WORD.findall(summary)), 1)))


@cache
def shipped_omissions() -> Omissions:
    return TypeAdapter(Omissions).validate_json(SHIPPED_OMISSIONS.read_bytes())
