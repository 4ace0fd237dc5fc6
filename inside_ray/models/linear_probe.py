"""A fitted probe and combination, and the file that stores them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from inside_ray.components import Fingerprint
from inside_ray.config.upgrade import upgrade
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.records import Floats

PROBE_VERSION = "1"
PROBE_FILE = "probe.safetensors"


def question_digest(question: str, context: str | None) -> int:
    text = " ".join(f"{context or ''} {question}".casefold().split())
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7])


@dataclass(frozen=True)
class Linear:
    weights: Floats  # the bias comes last

    def __call__(self, features: Floats) -> Floats:
        """The log-odds that an answer is wrong."""
        return features @ self.weights[:-1] + self.weights[-1]


@dataclass(frozen=True)
class Probe:
    probe: Linear  # on the answer's embedding
    combination: Linear  # on the scores of `detectors`, then the probe's log-odds
    detectors: tuple[str, ...]
    holds_for: Fingerprint
    questions: frozenset[int]  # digests of those that it was fitted on

    def saw(self, question: str, context: str | None) -> bool:
        return question_digest(question, context) in self.questions

    def save(self, path: Path) -> None:
        about = {"detectors": self.detectors, "holds_for": self.holds_for.settings, "digests": self.holds_for.digests}
        tensors = {"probe": self.probe.weights, "combination": self.combination.weights}
        tensors["questions"] = np.array(sorted(self.questions), np.int64)
        save_file(tensors, path, {"format_version": PROBE_VERSION, "about": json.dumps(about)})

    @classmethod
    def read(cls, folder: str) -> "Probe":
        path = Path(folder, PROBE_FILE)
        try:
            with safe_open(path, "np") as file:
                metadata = file.metadata() or {}
                check_version(str(path), metadata.get("format_version"), PROBE_VERSION)
                about = json.loads(metadata["about"])
                seen = frozenset(file.get_tensor("questions").tolist())
                probe, combination = (Linear(file.get_tensor(name)) for name in ("probe", "combination"))
        except (OSError, SafetensorError) as error:
            raise InsideRayError(f"{folder} is no folder of `train probe`: {first_line(error)}") from error
        holds_for = Fingerprint(upgrade(about["holds_for"]), about.get("digests", {}))
        return cls(probe, combination, tuple(about["detectors"]), holds_for, seen)
