"""A run that is under way: where it writes, what it has cost, and whom it tells."""

import time
from dataclasses import dataclass
from typing import Protocol

from inside_ray.runs.folder import Manifest, RunFolder


class Progress(Protocol):
    def update(self, activity: str, done: float, total: int) -> None:
        """A row that is under way counts in part. With a `total` of 0, there is nothing to count."""


@dataclass
class Run:
    folder: RunFolder
    manifest: Manifest
    progress: Progress
    _counted: float

    def note(self, text: str) -> None:
        if text not in self.manifest.notes:
            self.manifest.notes.append(text)

    def spend(self, **costs: float) -> None:
        """Adds to the stored cost, with the time since the last call, so that it adds up over resumes."""
        now = time.monotonic()
        for name, amount in {**costs, "seconds": now - self._counted}.items():
            self.manifest.cost[name] = self.manifest.cost.get(name, 0) + amount
        self._counted = now
        self.folder.save(self.manifest)
