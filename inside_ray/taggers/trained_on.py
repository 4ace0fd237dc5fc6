"""The sources that a model was fitted on, as digests beside its weights. It is not measured on those."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from inside_ray.data.splits import source_key
from inside_ray.taggers.calibration import read_stored

TRAINED_ON_FILE = "trained_on.json"
TRAINED_ON_VERSION = 1


def source_digest(source: str) -> str:
    return source_key(source)[:12]


@dataclass(frozen=True)
class TrainedOn:
    weights: frozenset[str] = frozenset()  # the sources that its weights learned from
    thresholds: frozenset[str] = frozenset()  # those that were held out to choose its thresholds

    @classmethod
    def of(cls, weights: Iterable[str], thresholds: Iterable[str] = ()) -> "TrainedOn":
        """From the sources' texts."""
        return cls(frozenset(map(source_digest, weights)), frozenset(map(source_digest, thresholds)))

    def after(self, start: "TrainedOn") -> "TrainedOn":
        """A model keeps the weights of the one that it starts from, but not the thresholds."""
        return TrainedOn(self.weights | start.weights, self.thresholds)

    def save(self, path: Path) -> None:
        digests = {"weights": sorted(self.weights), "thresholds": sorted(self.thresholds)}
        path.write_text(json.dumps({"format_version": TRAINED_ON_VERSION, **digests}))

    @classmethod
    def read(cls, folder: Path) -> "TrainedOn":
        """Nothing is known of a model that has no such file."""
        path = folder / TRAINED_ON_FILE
        return read_stored(cls, path, TRAINED_ON_VERSION) if path.is_file() else cls()
