"""Brings a model or file on the driver's disk to a worker that has another disk."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from inside_ray.config.load import changed, flatten
from inside_ray.config.paths import FILES, MODELS
from inside_ray.config.schema import Config
from inside_ray.stores import cached_copy, files_of

CHUNK_BYTES = 2**26
Stamps = tuple[tuple[str, int, int], ...]  # each file's name, size and time; a lone file's name is empty


@dataclass(frozen=True)
class Parcel:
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


def parcels_of(config: Config) -> dict[str, Parcel]:
    """On the driver: a parcel for each setting that names something on its disk."""
    settings, node = flatten(config.model_dump(mode="json")), ray.get_runtime_context().get_node_id()
    paths = {key: Path(settings[key]) for key in (*MODELS, *FILES) if os.path.isabs(settings[key] or "")}
    return {key: Parcel(path, _stamps(path), node) for key, path in paths.items() if path.exists()}


def delivered(config: Config, parcels: Mapping[str, Parcel], wanted: tuple[str, ...]) -> Config:
    """On a worker: the config, with its own paths for the settings that start with one of `wanted`."""
    return changed(config, {key: str(parcel.here()) for key, parcel in parcels.items() if key.startswith(wanted)})
