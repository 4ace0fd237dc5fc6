"""The run folder: who may write it, what it already holds, and files that appear whole or not at all."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from filelock import FileLock, Timeout

from inside_ray.config.load import Settings, nest, public_settings
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, check_version, first_line

FORMAT_VERSION = 1
ANSWERS, SUMMARIES, SIGNALS, CHECKPOINTS = "answers", "summaries", "signals", "checkpoints"
CONFIG, SUMMARY, MANIFEST, LOG = "config.yaml", "summary.json", "run.json", "run.log"
REPORT = "report.html"
CLIPPING_THRESHOLDS = "thresholds.safetensors"
_RESULTS = ("*/part-*.parquet", f"{CHECKPOINTS}/*/*/*.safetensors", SUMMARY, CLIPPING_THRESHOLDS)
_OUR_NAMES = (
    *(ANSWERS, SUMMARIES, SIGNALS, CHECKPOINTS, CONFIG, SUMMARY, LOG, REPORT),
    *(
        "thresholds.*",
        "probe.safetensors",
        "config.json",
        "*model*.safetensors",
        "adapter_config.json",
        "README.md",
        "tokenizer*.json",
    ),
)
# These change how a run is carried out, and none of its results.
OPERATIONAL = (
    *("workers", "batch_size", "tracking.", "model.device", "sampling.cache_gb", "train.checkpoint_steps"),
    *("review.", "calibrate.", "fail_above"),
    *("api.timeout", "api.retries", "api.concurrency", "api.key_variable"),
)


@dataclass
class Manifest:
    """What a run is, and what it has cost so far."""

    command: str
    settings: Settings
    inputs: dict[str, str]  # digests of what the settings only point to
    cost: dict[str, float] = field(default_factory=lambda: {"seconds": 0, "sampling_seconds": 0, "tokens_forwarded": 0})
    notes: list[str] = field(default_factory=list)
    mlflow_run: str | None = None
    format_version: int = FORMAT_VERSION

    def difference(self, other: "Manifest") -> str | None:
        if self.command != other.command:
            return f"it was made by `{self.command}`"
        for key, value in self.settings.items():
            if not key.startswith(OPERATIONAL) and other.settings.get(key) != value:
                return f"its {key} is {value!r}, not {other.settings.get(key)!r}"
        differing = (name for name, digest in self.inputs.items() if other.inputs.get(name) != digest)
        return next((f"the {name} has changed" for name in differing), None)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def manifest(self) -> Manifest | None:
        stored = self.read_json(MANIFEST)
        return None if stored is None else Manifest(**stored)

    def begun(self) -> Manifest | None:
        """The run that this folder has results of."""
        return self.manifest() if self.has_results() else None

    def read_json(self, name: str) -> dict[str, Any] | None:
        path = self.path / name
        if not path.is_file():
            return None
        try:
            stored = json.loads(path.read_bytes())
            check_version(str(path), stored.get("format_version"), FORMAT_VERSION)
        except (OSError, ValueError, AttributeError) as error:
            raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error
        return stored

    @contextmanager
    def claim(self, wanted: Manifest) -> Iterator[Manifest]:
        """Holds the folder for a new run, or for the rest of the same one. A killed holder's lock dies with it."""
        self._continued(wanted)  # a refusal leaves no lock file behind
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise InsideRayError(f"another run is writing to {self.path} now") from error
        except OSError as error:
            raise InsideRayError(f"cannot write to {self.path}: {error.strerror}") from error
        with held:
            manifest = self._continued(wanted)
            self.save(manifest)
            yield manifest

    def _continued(self, wanted: Manifest) -> Manifest:
        stored = self.manifest()
        if stored is None:
            if found := next((path for name in _OUR_NAMES for path in self.path.glob(name)), None):
                raise InsideRayError(f"{self.path} already holds {found.name}. Choose another --out")
            return wanted
        if not self.has_results():  # an attempt that failed before its first result has nothing to lose
            return wanted
        if difference := stored.difference(wanted):
            raise InsideRayError(f"{self.path} holds another run: {difference}. Choose another --out")
        return stored

    def has_results(self) -> bool:
        return any(next(self.path.glob(pattern), None) for pattern in _RESULTS)

    def save(self, manifest: Manifest) -> None:
        self.write_json(MANIFEST, asdict(manifest))
        self.write_text(CONFIG, yaml.safe_dump(nest(manifest.settings), sort_keys=False, allow_unicode=True))

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write_text(name, json.dumps(content, indent=2, allow_nan=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        self.write(name, lambda path: path.write_text(text, encoding="utf-8"))

    def write(self, name: str, writer: Callable[[Path], object]) -> None:
        """Parquet readers skip names that start with `_`, so a file in the making is never seen."""
        final = self.path / name
        final.parent.mkdir(exist_ok=True)
        draft = final.with_name(f"_{final.name}")
        writer(draft)
        os.replace(draft, final)

    def start_table(self, table: str, schema: pa.Schema) -> None:
        """An empty first part gives readers the columns before any batch ends."""
        self.write(f"{table}/empty.parquet", lambda path: pq.write_table(schema.empty_table(), path))

    def write_part(self, table: str, part: str, rows: pa.Table) -> None:
        self.write(f"{table}/part-{part}.parquet", lambda path: pq.write_table(rows, path))

    def parts(self, table: str) -> dict[str, Path]:
        paths = sorted((self.path / table).glob("part-*.parquet"))
        return {path.stem.removeprefix("part-"): path for path in paths}

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """In the data's order, whatever order the batches ended in."""
        rows = pq.read_table(
            self.path / table, columns=columns and list(dict.fromkeys(["dataset", "position", *columns]))
        )
        return rows.sort_by([("dataset", "ascending"), ("position", "ascending")])

    def done(self, table: str) -> set[tuple[str, int]]:
        rows = pq.read_table(self.path / table, columns=["dataset", "position"]).to_pydict()
        return set(zip(rows["dataset"], rows["position"], strict=True))


def new_manifest(command: str, config: Config, inputs: dict[str, str]) -> Manifest:
    return Manifest(command, public_settings(config), inputs)
