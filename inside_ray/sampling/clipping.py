"""Bounds for feature clipping: the memory bank that they come from, and their file. No PyTorch here."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from inside_ray.components import Fingerprint
from inside_ray.config.upgrade import upgrade
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.records import Floats
from inside_ray.sampling.request import Bounds

BOUNDS_VERSION = "1"
REMEMBERED_ROWS = 50_000  # far more than are ever in flight
RowKey = tuple[str, int]


def percentile_bounds(activations: Floats, percentile: float) -> Bounds:
    low, high = np.percentile(activations, [percentile, 100 - percentile], axis=0).astype(np.float32)
    return Bounds(low, high)


class MemoryBank:
    """The last `size` token activations.

    A frozen bank orders them by their rows' identities, so it ends the same whichever worker pushes
    first; a rolling one by arrival.
    """

    def __init__(self, size: int, percentile: float, rolling: bool) -> None:
        self._size = size
        self._percentile = percentile
        self._rolling = rolling
        self._held: dict[RowKey, Floats] = {}
        self._seen: dict[RowKey, None] = {}

    def push(self, activations: dict[RowKey, Floats]) -> None:
        """Ray replays the batch of a dead worker, so a row that was seen before is ignored."""
        self._held |= {key: rows for key, rows in activations.items() if key not in self._seen}
        self._seen = dict.fromkeys([*self._seen, *activations][-REMEMBERED_ROWS:])
        if not self._rolling:
            self._held = dict(sorted(self._held.items(), key=lambda item: _shuffled(item[0])))
        extra = sum(map(len, self._held.values())) - self._size
        while self._held and len(self._held[oldest := next(iter(self._held))]) <= extra:
            extra -= len(self._held.pop(oldest))

    def save(self, path: Path) -> None:
        keys = json.dumps({"held": list(self._held), "seen": list(self._seen)})
        save_file({str(at): rows for at, rows in enumerate(self._held.values())}, path, {"keys": keys})

    def restore(self, path: Path) -> None:
        with safe_open(path, "np") as file:
            keys = json.loads(file.metadata()["keys"])
            self._held = {tuple(key): file.get_tensor(str(at)) for at, key in enumerate(keys["held"])}
            self._seen = dict.fromkeys(map(tuple, keys["seen"]))

    def count(self) -> int:
        return min(self._size, sum(map(len, self._held.values())))

    def bounds(self) -> Bounds | None:
        """None while there is nothing to go on: a rolling bank clips nothing until it is full."""
        if self.count() < (self._size if self._rolling else 1):
            return None
        return percentile_bounds(np.concatenate(list(self._held.values()))[-self._size :], self._percentile)


def _shuffled(key: RowKey) -> bytes:
    """An order that favours no data set."""
    return hashlib.sha256(repr(key).encode()).digest()


def save_bounds(bounds: Bounds, holds_for: Fingerprint, path: Path) -> None:
    """`holds_for` is the fingerprint of the back end whose activations they come from."""
    metadata = {**_as_stored(holds_for).settings, "digests": json.dumps(holds_for.digests)}
    save_file({"low": bounds.low, "high": bounds.high}, path, {"format_version": BOUNDS_VERSION, **metadata})


def read_bounds(path: Path, wanted: Fingerprint) -> Bounds:
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            check_version(str(path), metadata.pop("format_version", None), BOUNDS_VERSION)
            digests = json.loads(metadata.pop("digests", "{}"))
            bounds = Bounds(file.get_tensor("low"), file.get_tensor("high"))
    except (OSError, ValueError, SafetensorError) as error:
        raise InsideRayError(f"cannot read the clipping bounds {path}: {first_line(error)}") from error
    Fingerprint(upgrade(metadata), digests).check(str(path), _as_stored(wanted))
    return bounds


def _as_stored(fingerprint: Fingerprint) -> Fingerprint:
    """A file's metadata is all text."""
    settings = {key: value for key, value in fingerprint.settings.items() if key != "model.revision" or value}
    return Fingerprint({key: str(value) for key, value in settings.items()}, fingerprint.digests)
