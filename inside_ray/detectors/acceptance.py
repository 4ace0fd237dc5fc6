"""A detector's calibrated probability and threshold, with the model and settings that they hold for."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from inside_ray.components import Fingerprint
from inside_ray.config.load import Settings
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.metrics.budget import Promise
from inside_ray.metrics.logistic import Logistic

ACCEPTANCE_VERSION = 1


@dataclass(frozen=True)
class Acceptance:
    detector: str
    rule: str
    probability: Logistic  # from a score to the chance that the answer is wrong
    budget: float
    confidence: float
    promise: Promise | None  # None where no threshold keeps the budget
    rows: int
    given_answers: bool  # whether it was made from answers that the user gave, not the model's own
    holds_for: Settings
    digests: dict[str, str] = field(default_factory=dict)
    format_version: int = ACCEPTANCE_VERSION

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.holds_for, self.digests)

    def accepts(self, score: float) -> bool:
        return self.promise is not None and (self.promise.threshold is None or score < self.promise.threshold)

    def to_json(self) -> bytes:
        return TypeAdapter(Acceptance).dump_json(self, indent=2)

    @classmethod
    def read(cls, path: str) -> "Acceptance":
        try:
            stored = json.loads(Path(path).read_bytes())
            check_version(path, stored.get("format_version"), ACCEPTANCE_VERSION)
            return TypeAdapter(cls).validate_python(stored)
        except (OSError, ValueError, AttributeError) as error:
            raise InsideRayError(f"cannot read the thresholds {path}: {first_line(error)}") from error
