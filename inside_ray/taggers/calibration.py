"""Turns a tagger's raw log-odds into probabilities, and chooses its cutoffs on held-out rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field, TypeAdapter
from scipy.special import logsumexp

from inside_ray.components import Fingerprint
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.metrics.logistic import Logistic, platt
from inside_ray.records import Floats
from inside_ray.stores import file_digest
from inside_ray.taggers.judgement import Cutoffs, Judgement

CALIBRATION_FILE = "thresholds.json"
PROBE_FILE = "word_probe.json"  # a joint BART's
# Version 1 does not say what it is for: the word probe, if one lies beside it, and else the tag head.
CALIBRATION_VERSIONS = (1, 2)
FOLDS = 5
Stored = TypeVar("Stored")
Labelled = Sequence[tuple[float, bool]]


@dataclass(frozen=True)
class Calibration:
    word: Logistic = Logistic()
    summary: Logistic = Logistic()
    missing: Logistic | None = None  # None for a tagger that never learned M
    cutoffs: Annotated[Cutoffs, Field(alias="thresholds")] = Cutoffs()  # its name in the stored file

    def judgement(self, odds: Floats, kinds: Floats, missing_odds: float = 0.0) -> Judgement:
        wrong = self.word(odds)
        # The two fits are apart, but some word is wrong at least as often as the likeliest one.
        risk = max(float(self.summary(logsumexp(odds))), float(wrong.max()))
        return Judgement(wrong, kinds, risk, None if self.missing is None else float(self.missing(missing_odds)))


@dataclass(frozen=True)
class StoredCalibration:
    without_reference: Calibration
    with_reference: Calibration
    word_probe: str | None = None  # the digest of the probe whose odds they are for
    format_version: int = CALIBRATION_VERSIONS[-1]

    def save(self, folder: Path) -> None:
        (folder / CALIBRATION_FILE).write_bytes(TypeAdapter(StoredCalibration).dump_json(self, indent=2, by_alias=True))

    @classmethod
    def read(cls, folder: Path) -> "StoredCalibration":
        stored = read_stored(cls, folder / CALIBRATION_FILE, *CALIBRATION_VERSIONS)
        if stored.format_version > 1 and stored.word_probe != probe_digest(folder):
            raise InsideRayError(
                f"{folder / PROBE_FILE} is missing, or is not the one that {CALIBRATION_FILE} was made with. "
                "Copy the whole folder of `train joint`"
            )
        return stored


def probe_digest(folder: Path) -> str | None:
    path = folder / PROBE_FILE
    return file_digest(path) if path.is_file() else None


def calibration_fingerprint(folder: Path, owner: str) -> Fingerprint:
    """Of all in a trained model's folder that turns its logits into tags."""
    digests = {
        f"{owner}'s calibration": file_digest(folder / CALIBRATION_FILE),
        f"{owner}'s word probe": probe_digest(folder) or "none",
    }
    return Fingerprint(digests=digests)


def read_stored(kind: type[Stored], path: Path, *versions: int) -> Stored:
    """A dataclass from its JSON file, which may have any of these versions. The newest comes last."""
    try:
        stored = json.loads(path.read_bytes())
        if stored.get("format_version") not in versions:
            check_version(str(path), stored.get("format_version"), versions[-1])
        return TypeAdapter(kind).validate_python(stored)
    except (OSError, ValueError, AttributeError) as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


@dataclass(frozen=True)
class Observation:
    """A summary's raw log-odds beside its gold labels, where they are known."""

    odds: Floats
    wrong: Sequence[bool] | None
    faulty: bool | None
    missing_odds: float = 0.0
    missing: bool | None = None


def calibrate(seen: Sequence[Observation], *, learned_missing: bool) -> Calibration:
    word_scaling, word_cutoff = _word_calibration(_words(seen))
    summaries = [(logsumexp(s.odds), s.faulty) for s in seen if s.faulty is not None]
    omissions = [(s.missing_odds, s.missing) for s in seen if s.missing is not None]
    fitted = Calibration(word_scaling, _fit(summaries), _fit(omissions) if learned_missing else None)
    risks = [(fitted.judgement(s.odds, s.odds).risk, s.faulty) for s in seen if s.faulty is not None]
    cutoffs = Cutoffs(
        word=word_cutoff,
        summary=_best_balance(risks),
        missing=_best_balance([(float(_fit(omissions)(odds)), gold) for odds, gold in omissions]),
    )
    return Calibration(fitted.word, fitted.summary, fitted.missing, cutoffs)


def cross_fitted_word_f1(by_dialogue: Sequence[Sequence[Observation]]) -> float | None:
    """Each dialogue's words are marked by a cutoff that was chosen on other dialogues. It takes two."""
    from sklearn.metrics import f1_score

    each = [_words(own) for own in by_dialogue]
    dialogues = [words for words in each if words]
    if len(dialogues) < 2:
        return None
    gold: list[bool] = []
    marked: list[bool] = []
    for fold in range(min(FOLDS, len(dialogues))):
        others = [word for at, words in enumerate(dialogues) if at % FOLDS != fold for word in words]
        scaling, cutoff = _word_calibration(others)
        for odds, wrong in (word for words in dialogues[fold::FOLDS] for word in words):
            gold.append(wrong)
            marked.append(bool(scaling(odds) >= cutoff))
    return float(f1_score(gold, marked, zero_division=0))


def _words(seen: Sequence[Observation]) -> Labelled:
    return [pair for s in seen if s.wrong is not None for pair in zip(s.odds, s.wrong, strict=True)]


def _word_calibration(words: Labelled) -> tuple[Logistic, float]:
    scaling = _fit(words)
    return scaling, _best_f1([(float(scaling(odds)), wrong) for odds, wrong in words])


def _both_classes(pairs: Labelled) -> bool:
    return len({label for _, label in pairs}) == 2


def _fit(pairs: Labelled) -> Logistic:
    """With too little to go on, or labels that run against them, the model's own odds stand."""
    if not _both_classes(pairs):
        return Logistic()
    odds, labels = map(np.array, zip(*pairs, strict=True))
    scaling = platt(odds, labels)
    return scaling if scaling.slope > 0 else Logistic()


def _best_f1(pairs: Labelled) -> float:
    from sklearn.metrics import precision_recall_curve

    if not _both_classes(pairs):
        return 0.5
    precision, recall, cuts = precision_recall_curve([label for _, label in pairs], [p for p, _ in pairs])
    return _just_below(cuts[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])], pairs)


def _best_balance(pairs: Labelled) -> float:
    from sklearn.metrics import roc_curve

    if not _both_classes(pairs):
        return 0.5
    false, true, cuts = roc_curve([label for _, label in pairs], [p for p, _ in pairs])
    return _just_below(cuts[1:][np.argmax((true - false)[1:])], pairs)


def _just_below(cut: float, pairs: Labelled) -> float:
    """Halfway to the next lower value, so that rounding does not turn the row at the cut."""
    return float(cut + max((p for p, _ in pairs if p < cut), default=0.0)) / 2
