"""A trained tagger's stored calibration: from its raw log-odds to probabilities, and its cutoffs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter
from scipy.special import logsumexp

from inside_ray.components import Fingerprint
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.metrics.logistic import Logistic
from inside_ray.records import Floats
from inside_ray.stores import file_digest
from inside_ray.taggers.judgement import Cutoffs, Judgement

CALIBRATION_FILE = "thresholds.json"
PROBE_FILE = "word_probe.json"  # a joint BART's
# Version 1 does not say what it is for: the word probe, if one lies beside it, and else the tag head.
CALIBRATION_VERSIONS = (1, 2)
Stored = TypeVar("Stored")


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
        missing = None if self.missing is None else float(self.missing(missing_odds))
        return Judgement(wrong, kinds, risk, missing)


@dataclass(frozen=True)
class StoredCalibration:
    without_reference: Calibration
    with_reference: Calibration
    word_probe: str | None = None  # the digest of the probe whose odds they are for
    format_version: int = CALIBRATION_VERSIONS[-1]

    def save(self, folder: Path) -> None:
        stored = TypeAdapter(StoredCalibration).dump_json(self, indent=2, by_alias=True)
        (folder / CALIBRATION_FILE).write_bytes(stored)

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
