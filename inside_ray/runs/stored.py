"""A finished run, opened for reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from inside_ray.config.load import build_config
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.metrics.finding import ScoreTable
from inside_ray.runs.damage import check_whole
from inside_ray.runs.folder import SUMMARY, Manifest, RunFolder
from inside_ray.stores import Location


@dataclass(frozen=True)
class StoredRun:
    name: str
    folder: RunFolder
    config: Config
    summary: dict[str, Any]
    score_tables: Sequence[ScoreTable] | None = None  # from a store that has no tables

    @classmethod
    def open(cls, path: str | Location) -> "StoredRun":
        folder = RunFolder(path)
        if (manifest := folder.manifest()) is None:
            raise InsideRayError(f"{path} is no run folder")
        if manifest.command == "sweep":
            raise InsideRayError(f"{path} is a sweep. Name the runs in it, such as {folder.path / 'points' / '000'}")
        if (summary := folder.read_json(SUMMARY)) is None:
            raise InsideRayError(f"{path} is not finished. Run its command again first")
        check_whole(folder, manifest, summary)
        return cls(folder.path.resolve().name, folder, build_config(manifest.settings), summary)

    @classmethod
    def unfinished(cls, folder: RunFolder, manifest: Manifest) -> "StoredRun":
        """One whose tables are whole, and whose summary is still to be made from them."""
        return cls(folder.path.name, folder, build_config(manifest.settings), {})

    def table(self, name: str) -> pa.Table | None:
        return self.folder.read(name) if self.folder.batch_files(name) else None
