"""Brings a model or file on the driver's disk to a worker that has another disk."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from inside_ray.stores import cached_copy, files_of

CHUNK_BYTES = 2**26
Stamps = tuple[tuple[str, int, int], ...]  # each file's name, size and time; a lone file's name is empty


@dataclass(frozen=True)
class DriverFile:
    path: Path
    stamps: Stamps
    node: str  # the driver's

    def here(self) -> Path:
        if self.node == ray.get_runtime_context().get_node_id() or _stamps(self.path) == self.stamps:
            return self.path
        return self.fetched()

    def fetched(self) -> Path:
        files = {name: partial(self._fetch, name, size) for name, size, _ in self.stamps}
        return cached_copy(self.path.name, (self.path, self.stamps), files)  # type: ignore[arg-type]

    def _fetch(self, name: str, size: int, copy: Path) -> None:
        read = ray.remote(_read).options(
            num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(self.node, False)
        )
        with copy.open("wb") as file:
            for start in range(0, size, CHUNK_BYTES):
                file.write(ray.get(read.remote(self.path / name, start)))


def _read(path: Path, start: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(CHUNK_BYTES)


def _stamps(path: Path) -> Stamps:
    files = files_of(path) if os.path.exists(path) else []
    return tuple(("" if file == path else file.name, file.stat().st_size, int(file.stat().st_mtime)) for file in files)


class DriverFiles:
    """Made on the driver, of the names that a component opens; those that are no path on its disk are left alone."""

    def __init__(self, names: Iterable[str]) -> None:
        node = ray.get_runtime_context().get_node_id()
        paths = [name for name in names if os.path.isabs(name) and os.path.exists(name)]
        self.files = {name: DriverFile(Path(name), _stamps(Path(name)), node) for name in paths}

    def locate(self, name: str) -> str:
        """On a worker: its own path for the name."""
        return str(self.files[name].here()) if name in self.files else name
