"""A joint BART's word probe: one linear score of a word's states, its surprise, and how much of it the source has.

A few thousand labelled texts are too few for gradient steps to find this, and enough for a ridge fit.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from inside_ray.records import Floats
from inside_ray.taggers.calibration import PROBE_FILE, read_stored
from inside_ray.taggers.frozen_head.overlap import FEATURES, overlap_features
from inside_ray.taggers.readers.base import LABELS, Reading, error_odds
from inside_ray.taggers.readers.joint import SURPRISES, JointBart, JointReader, Rows
from inside_ray.text.overlap import index_of
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import WORD, find_words

PROBE_VERSION = 1
REACHES = (0, 1, 4)  # a cue is also averaged over this many words on each side
CUES = len(REACHES) * (SURPRISES + FEATURES + 4)


class FeatureReader(JointReader):
    """Its rows hold `JointBart.follow`'s features after their six logits."""

    def _follow(self, sources: Rows, targets: Rows) -> list[torch.Tensor]:
        return self.model.follow(sources, targets)


def word_features(source: str, text: str, rows: torch.Tensor) -> Floats:
    """From a `FeatureReader`'s rows, [words, CUES + the states' size]. The text has a word."""
    surprises, states = np.hsplit(rows[:-1, len(LABELS) :].float().cpu().numpy(), [SURPRISES])
    cues = np.hstack([surprises, _text_cues(source, text)])
    near = [cues[max(at - reach, 0) : at + reach + 1].mean(0) for at in range(len(cues)) for reach in REACHES]
    return np.hstack([np.reshape(near, (len(cues), CUES)), states], dtype=np.float32)


def _text_cues(source: str, text: str) -> Floats:
    """[words, FEATURES + 4]: each word's overlap with the source, its place, and the source's length."""
    index = index_of((source,))
    length = np.log1p(len(WORD.findall(source)))
    starts = [start for start, _ in trimmed_sentences(text)]
    sentences = groupby(find_words(text), lambda word: bisect_right(starts, word.start))
    cues = []
    for number, (_, group) in enumerate(sentences):
        words = list(group)
        overlap = overlap_features(index, None, text[words[0].start : words[-1].end])
        cues += [[*row, at / len(words), at == 0, min(number, 3), length] for at, row in enumerate(overlap)]
    return np.array(cues)


@dataclass(frozen=True)
class WordProbe:
    weights: tuple[float, ...]  # of `word_features`, for the log-odds of an error
    bias: float
    format_version: int = PROBE_VERSION

    def logits(self, source: str, text: str, rows: torch.Tensor) -> torch.Tensor:
        """[words + 1, 6]. The probe says whether a word is wrong; its kind, and M, stay the tag head's."""
        logits = rows[:, : len(LABELS)].float().clone()
        if len(rows) > 1:
            odds = logits.new_tensor(word_features(source, text, rows) @ self.weights + self.bias)
            logits[:-1, 0] += error_odds(logits)[:-1] - odds
        return logits

    def save(self, folder: Path) -> None:
        (folder / PROBE_FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "WordProbe | None":
        """None for a joint BART that tags by its tag head alone."""
        path = folder / PROBE_FILE
        return read_stored(cls, path, PROBE_VERSION) if path.exists() else None


class ProbedReader(FeatureReader):
    def __init__(self, model: JointBart, tokenizer: object, probe: WordProbe) -> None:
        super().__init__(model, tokenizer)
        self._probe = probe

    def logits(self, readings: Sequence[Reading]) -> Iterator[list[torch.Tensor]]:
        for (source, texts), outputs in zip(readings, super().logits(readings), strict=True):
            yield [self._probe.logits(source, text, rows) for text, rows in zip(texts, outputs, strict=True)]
