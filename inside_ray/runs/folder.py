"""The run folder: who may write it, what it holds, and files that appear whole or not at all."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from upath import UPath

from inside_ray.components import Fingerprint
from inside_ray.config.load import Settings, nest, public_settings, without_stored_secrets
from inside_ray.config.schema import Config
from inside_ray.config.upgrade import lost_choices, upgrade
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.runs.locks import LOCK, holding
from inside_ray.stores import Location, is_empty_file, located, write_whole

FORMAT_VERSION = 1
ANSWERS, SUMMARIES, SIGNALS = "answers", "summaries", "signals"  # tables, with a file a batch
CHECKPOINTS = "checkpoints"
CONFIG = "config.yaml"
SUMMARY = "summary.json"
MANIFEST = "run.json"
SPARE_MANIFEST = ".run.json.spare"  # without the data's digest, no stored row could be trusted
LOG = "run.log"
REPORT = "report.html"
SWEEP_RESULTS = "sweep.json"
CLIPPING_BOUNDS = "thresholds.safetensors"
EMPTY_FILE = "empty.parquet"
_BATCH_FILE = re.compile(r"part-(\d+(?:-\d+)?|held-out)\.parquet")  # not a file manager's copy
_RESULTS = (
    *("*/part-*.parquet", f"{CHECKPOINTS}/*/*/*.safetensors", SUMMARY, CLIPPING_BOUNDS),
    *("points/*/*/part-*.parquet", "passes/*/*/part-*.parquet"),  # of a sweep
)
_OUR_NAMES = (
    *(ANSWERS, SUMMARIES, SIGNALS, CHECKPOINTS, CONFIG, SUMMARY, LOG, REPORT, SWEEP_RESULTS),
    *("thresholds.*", "probe.safetensors", "config.json", "*model*.safetensors"),
    *("adapter_config.json", "README.md", "tokenizer*.json"),
)
# What a model and its tokenizer are saved as differs among their families.
_TRAINED_NAMES = (
    *("*config.json", "*.safetensors", "*.safetensors.index.json", "word_probe.json"),
    *("trained_on.json", "*token*.json", "chat_template.*", "vocab.*", "merges.txt", "*.model"),
)
# These change how a run is carried out, and none of its results.
OPERATIONAL = (
    *("executor", "workers", "max_workers", "batch_size", "fail_above", "sampling.cache_gb"),
    *("model.device", "model.gpus", "model.shards", "model.gpu_gb", "model.cpu_gb"),
    *("api.timeout", "api.retries", "api.concurrency", "api.key_variable"),
    *("train.checkpoint_steps", "tracking.", "review.", "calibrate.", "serve."),
)
_NO_COST: dict[str, float] = {"seconds": 0, "sampling_seconds": 0, "tokens_forwarded": 0}


@dataclass
class Manifest:
    """What a run is, and what it has cost so far."""

    command: str
    settings: Settings
    inputs: dict[str, str]  # digests of what the settings only point to
    cost: dict[str, float] = field(default_factory=_NO_COST.copy)
    notes: list[str] = field(default_factory=list)
    mlflow_run: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # by role, the name of the data's column
    format_version: int = FORMAT_VERSION

    @property
    def fingerprint(self) -> Fingerprint:
        results = {key: value for key, value in self.settings.items() if not key.startswith(OPERATIONAL)}
        return Fingerprint(results, self.inputs)

    def difference(self, other: "Manifest") -> str | None:
        if self.command != other.command:
            return f"it was made by `{self.command}`"
        if key := self.fingerprint.differing_setting(other.fingerprint):
            return f"its {key} is {self.settings[key]!r}, not {other.settings[key]!r}"
        name = self.fingerprint.differing_digest(other.fingerprint)
        return name and f"the {name} has changed"


class RunFolder:
    def __init__(self, path: str | Location) -> None:
        self.path = located(path)
        self._check_held: Callable[[], None] | None = None

    def manifest(self) -> Manifest | None:
        if (stored := self._stored_manifest()) is None:
            return None
        try:
            stored["settings"] = without_stored_secrets(upgrade(stored["settings"]))
            return Manifest(**stored)
        except (AttributeError, KeyError, TypeError) as error:
            raise InsideRayError(f"cannot read {self.path / MANIFEST}: {first_line(error)}") from error

    def _stored_manifest(self) -> dict[str, Any] | None:
        """One that is empty or cut short is read from its spare."""
        try:
            return self.read_json(MANIFEST)
        except InsideRayError as error:
            if isinstance(error.__cause__, ValueError) and (spare := self.read_json(SPARE_MANIFEST)):
                return spare
            if not is_empty_file(path := self.path / MANIFEST):
                raise
            if self.has_results():
                raise InsideRayError(f"{path} is empty, so nothing says what data the run's rows came from") from error
            return None

    def begun(self) -> Manifest | None:
        """The run that this folder has results of."""
        return self._manifest_to_go_on() if self.has_results() else None

    def _manifest_to_go_on(self) -> Manifest | None:
        try:
            return self.manifest()
        except InsideRayError as error:
            raise InsideRayError(f"{error}. Choose another --out") from error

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
        """Holds the folder for a new run, or for the rest of the same one."""
        self._continued(wanted)  # a refusal leaves no lock file behind
        with holding(self.path) as self._check_held:
            manifest = self._continued(wanted)
            self.save(manifest)
            yield manifest

    def _continued(self, wanted: Manifest) -> Manifest:
        # On an object store, a name can be a file and a folder at once.
        for path in () if isinstance(self.path, UPath) else (self.path, *self.path.parents):
            if os.path.isfile(path):
                raise InsideRayError(f"{path} is a file, and a run needs a folder. Choose another --out")
        stored = self._manifest_to_go_on()
        trained = _TRAINED_NAMES if wanted.command.startswith("train") else ()
        if stored is None:
            self._check_free((*_OUR_NAMES, *trained, LOCK))
            return wanted
        if not self.has_results():  # a failed attempt has nothing to lose
            self._check_free(() if stored.command.startswith("train") else trained)
            return wanted
        lost = lost_choices((self._stored_manifest() or {})["settings"])
        if difference := f"it was begun with {lost[0]}" if lost else stored.difference(wanted):
            raise InsideRayError(f"{self.path} holds another run: {difference}. Choose another --out")
        stored.columns = stored.columns or wanted.columns
        if wanted.settings.get("tracking.texts") and stored.settings.get("tracking.texts") is False:
            stored.settings["tracking.texts"] = True
            stored.mlflow_run = None  # it is logged anew, with them
        return stored

    def _check_free(self, names: Iterable[str]) -> None:
        for path in (path for name in names for path in self.path.glob(name)):
            if path.name != LOCK or not is_empty_file(path):  # our own lock is empty
                raise InsideRayError(f"{self.path} already holds {path.name}. Choose another --out")

    def has_results(self) -> bool:
        return any(next(self.path.glob(pattern), None) for pattern in _RESULTS)

    def save(self, manifest: Manifest) -> None:
        self.write_json(MANIFEST, asdict(manifest))
        if not isinstance(self.path, UPath):  # an upload appears whole
            self.write_json(SPARE_MANIFEST, asdict(manifest))
        self.save_config(manifest.settings)

    def save_config(self, settings: Settings) -> None:
        self.write_text(CONFIG, yaml.safe_dump(nest(settings), sort_keys=False, allow_unicode=True))

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write_text(name, json.dumps(content, indent=2, allow_nan=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        self.write(name, lambda path: path.write_text(text, encoding="utf-8"))

    def write(self, name: str, writer: Callable[[Path], object]) -> None:
        if self._check_held:
            self._check_held()
        try:
            write_whole(self.path / name, writer)
        except OSError as error:
            raise InsideRayError(
                f"cannot write {self.path / name}: {error.strerror or first_line(error)}. "
                f"Mend that, and run the same command with --out {self.path}"
            ) from error

    def start_table(self, table: str, schema: pa.Schema) -> None:
        """An empty first file gives readers the columns before any batch ends."""
        self.write(f"{table}/{EMPTY_FILE}", partial(pq.write_table, schema.empty_table()))

    def write_batch(self, table: str, name: str, rows: pa.Table) -> None:
        writer = partial(pq.write_table, rows, write_page_checksum=True)
        self.write(f"{table}/part-{name}.parquet", writer)

    def batch_files(self, table: str) -> dict[str, Location]:
        """By each batch's name."""
        paths: list[Location] = sorted((self.path / table).glob("part-*.parquet"), key=str)
        return {match[1]: path for path in paths if (match := _BATCH_FILE.fullmatch(path.name))}

    def files(self, table: str) -> list[Location]:
        """A table's own, without any strangers beside them. The first gives it its columns."""
        batches = list(self.batch_files(table).values())
        with suppress(InsideRayError):
            read_parquet(empty := self.path / table / EMPTY_FILE)
            return [empty, *batches]
        return batches

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """In the data's order, whatever order the batches ended in."""
        columns = columns and list(dict.fromkeys(["dataset", "position", *columns]))
        rows = _read_files(self.files(table), columns)
        return rows.sort_by([("dataset", "ascending"), ("position", "ascending")])

    def done(self, table: str) -> set[tuple[str, int]]:
        if not self.batch_files(table):
            return set()
        rows = self.read(table, ["dataset", "position"]).to_pydict()
        return set(zip(rows["dataset"], rows["position"], strict=True))


def read_parquet(path: Location, columns: list[str] | None = None) -> pa.Table:
    return _read_files([path], columns)


def _read_files(paths: list[Location], columns: list[str] | None) -> pa.Table:
    store = paths[0].fs if isinstance(paths[0], UPath) else None
    names = [path.path if isinstance(path, UPath) else str(path) for path in paths]
    try:
        return pq.read_table(
            names, columns=columns, filesystem=store, partitioning=None, page_checksum_verification=True
        )
    except (pa.ArrowException, OSError) as error:
        for path in paths if len(paths) > 1 else ():  # to name the one at fault
            _read_files([path], None)
        raise InsideRayError(
            f"{paths[-1]} is damaged ({first_line(error)[:200]}). Run its command again to make the lost rows"
        ) from error


def new_manifest(command: str, config: Config, inputs: Mapping[str, str]) -> Manifest:
    return Manifest(command, public_settings(config), dict(inputs))
