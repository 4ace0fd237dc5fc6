"""A run without its texts, as any MLflow store but the default one gets it.

What goes is named here, so whatever a run comes to hold later stays at home.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inside_ray.config.grid import SWEEP
from inside_ray.config.load import WITHHELD, Settings
from inside_ray.data.ragtruth import TASK
from inside_ray.metrics.answers import passage_groups
from inside_ray.metrics.finding import Nouns, ScoreTable
from inside_ray.metrics.groups import independent_groups, source_groups
from inside_ray.metrics.labels import group_numbers
from inside_ray.runs.folder import (
    ANSWERS,
    FORMAT_VERSION,
    SUMMARIES,
    SUMMARY,
    SWEEP_RESULTS,
    Manifest,
    RunFolder,
    read_parquet,
)

SCORE_TABLES = "score_tables.json"
SCORES = "scores"  # the folder of its tables
GROUP = "group"  # their column that numbers the rows that depend on each other
Json = dict[str, Any]
_PROMPT_OPTIONS = ("prompt.kind", "prompt.style", "prompt.stop")  # the rest of `prompt` is text
_SUMMARY_KEYS = (
    *("format_version", "command", "date", "versions", "model_revision", "rows", "verdicts"),
    *("cost", "findings", "sample_counts", "confusion", "detectors", "sentence_detectors", "history"),
    *("true_rate", "wording"),
)
_RAGTRUTH_TASKS = {"QA", "Summary", "Data2txt"}


def copy_scores(source: RunFolder, manifest: Manifest, score_tables: list[Json], copy: RunFolder) -> None:
    copy.save_config(settings_without_texts(manifest.settings))
    if summary := source.read_json(SUMMARY):
        copy.write_json(SUMMARY, summary_without_texts(summary, source))
        copy.write_json(SCORE_TABLES, {"format_version": FORMAT_VERSION, "score_tables": score_tables})
    if results := source.read_json(SWEEP_RESULTS):
        copy.write_json(SWEEP_RESULTS, results | {"points": list(map(_point, results["points"]))})
    for table in filter(source.batch_files, (ANSWERS, SUMMARIES)):
        rows = source.read(table)
        groups = independent_groups(rows, source_groups(rows) if table == SUMMARIES else passage_groups(rows))
        scores = _scores(rows).append_column(GROUP, pa.array(group_numbers(groups)))
        copy.write(f"{SCORES}/{table}.parquet", partial(pq.write_table, scores))


def stored_scores(copy: RunFolder, table: str) -> pa.Table | None:
    """What `copy_scores` wrote of a table. Earlier releases wrote no groups, which a comparison needs."""
    path = copy.path / SCORES / f"{table}.parquet"
    if not path.is_file() or GROUP not in (scores := read_parquet(path)).column_names:
        return None
    return scores.append_column("unscored", pc.if_else(scores["scored"], pa.scalar(None, pa.string()), "withheld"))


def settings_without_texts(settings: Settings) -> Settings:
    """A prompt's texts become digests, which still show where two runs differ."""

    def is_text(key: str) -> bool:
        return key.startswith("prompt.") and key not in _PROMPT_OPTIONS

    return {key: _withheld(value) if is_text(key.removeprefix(SWEEP)) else value for key, value in settings.items()}


def _withheld(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _withheld(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_withheld, value))
    if not isinstance(value, str):
        return value
    return WITHHELD + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:8]


def summary_without_texts(summary: Json, source: RunFolder) -> Json:
    """A metric that is split by a carried column has that column's value in its name."""
    rows = source.read(SUMMARIES) if source.batch_files(SUMMARIES) else pa.table({})
    private = set(rows[TASK].to_pylist() if TASK in rows.column_names else ()) - _RAGTRUTH_TASKS

    def renamed(entry: Json) -> Json:
        name, _, task = entry["metric"].partition(", ")
        return entry | {"metric": f"{name}, {_withheld(task)}"} if task and task in private else entry

    kept = {key: summary[key] for key in _SUMMARY_KEYS if key in summary}
    return kept | {"metrics": list(map(renamed, summary["metrics"])), "notes": []}


def _point(point: Json) -> Json:
    """An error may quote a row."""
    values = settings_without_texts(point["values"])
    return point | {"values": values, "error": point["error"] and "see the sweep's own sweep.json"}


def _scores(rows: pa.Table) -> pa.Table:
    """Numbers and verdicts. Ids, reasons and carried columns are text, so rows go by position."""

    def is_score(kind: pa.DataType) -> bool:
        return pa.types.is_primitive(kind.value_type if pa.types.is_list(kind) else kind)

    scores = rows.select(["dataset", *(field.name for field in rows.schema if is_score(field.type))])
    return scores.append_column("scored", rows["unscored"].is_null())


def score_table_to_json(score_table: ScoreTable) -> Json:
    """With the baselines and groups that were found from the texts, which `table` needs to rank."""
    return {
        "dataset": score_table.dataset,
        "rule": score_table.rule,
        "scores": {method: scores.tolist() for method, scores in score_table.scores.items()},
        "wrong": score_table.wrong.tolist(),
        "groups": score_table.labels.group_of.tolist(),
        "baselines": sorted(score_table.baselines),
        "nouns": asdict(score_table.nouns),
    }


def score_tables_from_json(entries: Iterable[Json]) -> list[ScoreTable]:
    return [
        ScoreTable(
            entry["dataset"],
            entry["rule"],
            {method: np.array(scores, float) for method, scores in entry["scores"].items()},
            np.array(entry["wrong"], bool),
            entry["groups"],
            entry["baselines"],
            Nouns(**entry["nouns"]),
        )
        for entry in entries
    ]
