"""A detector's or tagger's calibrated threshold, with the model and settings that it holds for."""

import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from inside_ray.components import Fingerprint
from inside_ray.config.load import Settings
from inside_ray.config.schema import Calibrate
from inside_ray.config.upgrade import upgrade
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.metrics.budget import Promise
from inside_ray.metrics.calibration import Calibration
from inside_ray.metrics.logistic import Logistic
from inside_ray.metrics.thresholds import Aimed
from inside_ray.stores import downloaded

BUDGET_VERSION = 1
AIM_VERSION = 2  # only for a threshold with an aim, or for sentences, which the first release would misread
TAGGER_VERSION = 3  # only for a tagger's, likewise
# What a file may set for the run that uses it. Never code to run, nor an address to send texts and keys to.
_SUPPLIED_KEYS = ("model.name", "model.revision", "model.quantization", "tagger.name", "tagger.use_reference")
_SUPPLIED_SECTIONS = ("prompt.", "sampling.", "embedding.", "eigenscore.", "scoring.")


@dataclass(frozen=True)
class Acceptance:
    detector: str
    rule: str
    probability: Logistic  # from a score to the chance that the answer is wrong
    budget: float | None  # this and the next two are None where the threshold has an aim in their place
    confidence: float | None
    promise: Promise | None  # also None where no threshold keeps the budget
    rows: int
    given_answers: bool  # whether it was made from answers that the user gave, not the model's own
    holds_for: Settings
    digests: dict[str, str] = field(default_factory=dict)
    format_version: int = BUDGET_VERSION
    aimed: Aimed | None = None
    beats_chance: bool | None = None  # None where the rows were too few to tell
    probe: str | None = None  # the folder of a learned detector
    for_sentences: bool = False  # whether `detector` is a sentence detector
    # For `risk`, which scores the two kinds of row in different ways: whether all its rows had a context, or none.
    with_context: bool | None = None

    @classmethod
    def of(cls, calibration: Calibration, settings: Calibrate, **about: Any) -> Self:
        kind = calibration.finding.kind
        return cls(
            probability=calibration.probability,
            budget=None if calibration.aimed else settings.budget,
            confidence=None if calibration.aimed else settings.confidence,
            promise=calibration.promise,
            rows=calibration.rows,
            aimed=calibration.aimed,
            beats_chance=None if kind == "too_few" else kind == "leads",
            **about,
        )

    @property
    def for_tagger(self) -> bool:
        return self.format_version == TAGGER_VERSION

    @property
    def threshold(self) -> float:
        """Scores below it are accepted."""
        if not (chosen := self.aimed or self.promise):
            return -math.inf
        return math.inf if chosen.threshold is None else chosen.threshold

    @property
    def fingerprint(self) -> Fingerprint:
        all_samples = {} if self.for_tagger else {"sampling.stop_early": False}  # for earlier releases' files
        return Fingerprint(all_samples | self.holds_for, self.digests)

    def check_answers(self, path: str, *, given_answers: bool) -> None:
        """A model scores its own answers far lower than another's, so no figure holds for the other kind."""
        if self.for_tagger:
            raise InsideRayError(f"{path} is a tagger's threshold, for `tag`. Calibrate a run of `score` or `eval`")
        if self.given_answers and not given_answers:
            raise InsideRayError(
                f"{path} holds for given answers, not for the model's own. "
                "Give the answers, or calibrate a run of `eval`"
            )
        if given_answers and not self.given_answers:
            raise InsideRayError(
                f"{path} holds for the model's own answers, not for given ones. Calibrate a labelled run of `score`"
            )

    def accepts(self, score: float) -> bool:
        return score < self.threshold

    def chance_wrong(self, score: float) -> float | None:
        """None from an old file whose probability falls as the score rises."""
        return None if self.probability.slope < 0 else float(self.probability(score))

    @property
    def accepts_nothing(self) -> bool:
        """Of the rows that it was made from."""
        chosen = self.aimed or self.promise
        return chosen is None or not chosen.accepted

    def to_json(self) -> bytes:
        return TypeAdapter(Acceptance).dump_json(self, indent=2)

    @classmethod
    def read(cls, path: str) -> "Acceptance":
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored.get("format_version") not in (BUDGET_VERSION, AIM_VERSION):
                check_version(path, stored.get("format_version"), TAGGER_VERSION)
            acceptance = TypeAdapter(cls).validate_python(stored)
        except (OSError, ValueError, AttributeError) as error:
            raise InsideRayError(f"cannot read the thresholds {path}: {first_line(error)}") from error
        return replace(acceptance, holds_for=upgrade(acceptance.holds_for))


def with_its_settings(settings: Settings) -> Settings:
    """Whatever the user left unset is taken from their file of `thresholds`."""
    path = str(settings["thresholds"])
    acceptance = Acceptance.read(downloaded(path) if "://" in path else path)
    allowed = _SUPPLIED_KEYS + _SUPPLIED_SECTIONS
    supplied = {key: value for key, value in acceptance.holds_for.items() if key.startswith(allowed)}
    supplied |= {"scoring.probe": acceptance.probe} if acceptance.probe else {}
    if not acceptance.for_tagger:
        supplied.setdefault("prompt.kind", "short")  # earlier releases knew no other
    supplied |= {"sentences": True} if acceptance.for_sentences else {}
    if settings.get("model.name", supplied.get("model.name")) != supplied.get("model.name"):
        supplied.pop("model.revision", None)  # it is no revision of a copy, or of another model
    return supplied | settings


def cautions_of(path: str | None) -> list[str]:
    """What whoever uses a file of thresholds must be told."""
    if not path:
        return []
    acceptance = Acceptance.read(path)
    name = Path(path).name
    cautions = []
    if acceptance.accepts_nothing:
        cautions.append(f"{name} accepts nothing, so it flags right answers too. Calibrate again, with another aim.")
    if acceptance.beats_chance is False and not acceptance.promise:  # a promise holds whatever the detector
        detector = acceptance.detector
        cautions.append(f"{name} is for {detector}, which was no better than chance on the rows behind it.")
    if acceptance.for_tagger and acceptance.threshold == math.inf:
        cautions.append(f"{name} flags nothing, as its budget is kept without. Calibrate again, with a lower one.")
    if acceptance.probability.slope < 0:
        cautions.append(f"{name} has a probability that falls as the score rises, so none is given. Calibrate again.")
    return cautions
