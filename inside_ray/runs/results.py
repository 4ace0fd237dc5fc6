"""Measures a run from its Parquet tables alone, so a resumed run reports as an unbroken one does."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.metrics.answers import answer_metrics
from inside_ray.metrics.bootstrap import Metric
from inside_ray.metrics.tags import confusion_matrix, tag_metrics
from inside_ray.runs.costs import detector_costs
from inside_ray.runs.folder import ANSWERS, SUMMARIES, RunFolder, read_parquet

MOST_GROUPS = 50


def measure(folder: RunFolder, config: Config, by: str | None = None) -> dict[str, Any]:
    """`by` names a column, each of whose values is measured apart."""
    metrics: list[Metric] = []
    reasons: list[str | None] = []
    flags: list[bool | None] = []
    more: dict[str, Any] = {}
    if folder.parts(ANSWERS):
        names = read_parquet(next(iter(folder.parts(ANSWERS).values()))).column_names
        needed = [
            n
            for n in names
            if n.startswith(("score_", "match_", "correct_")) or n in ("unscored", "passage", "accepted", by)
        ]
        rows = folder.read(ANSWERS, needed)
        methods = [name.removeprefix("score_") for name in needed if name.startswith("score_")]
        reasons += rows["unscored"].to_pylist()
        metrics += [metric for name, own in _groups(rows, by) for metric in answer_metrics(name, own, methods, config)]
        if by is None and (manifest := folder.manifest()):
            more["detectors"] = detector_costs(config, manifest.cost, len(rows))
        if "accepted" in needed:
            flags += [None if accepted is None else not accepted for accepted in rows["accepted"].to_pylist()]
    if folder.parts(SUMMARIES):
        rows, tagger = folder.read(SUMMARIES), Path(config.tagger.name).name
        reasons += rows["unscored"].to_pylist()
        metrics += [metric for name, own in _groups(rows, by) for metric in tag_metrics(name, own, tagger, config)]
        more["confusion"] = {name: confusion_matrix(own) for name, own in _groups(rows, by)}
        flags += rows["flagged"].to_pylist()
    if flags:
        more["verdicts"] = {"flagged": flags.count(True), "passed": flags.count(False), "unscored": flags.count(None)}
    causes = Counter(reason.partition(":")[0] for reason in reasons if reason)
    return {
        "rows": {"read": len(reasons), "scored": len(reasons) - causes.total(), "unscored": causes.total()},
        "unscored": dict(causes),
        "metrics": list(map(asdict, metrics)),
        **more,
    }


def _groups(rows: pa.Table, by: str | None) -> Iterator[tuple[str, pa.Table]]:
    if by and (by not in rows.column_names or pa.types.is_nested(rows[by].type)):
        raise InsideRayError(f"the run has no column {by!r} of plain values to split by")
    names = rows["dataset"].to_pylist()
    if by:
        values = ("(empty)" if value in (None, "") else value for value in rows[by].to_pylist())
        names = [f"{name}, {by}={value}" for name, value in zip(names, values, strict=True)]
        if len(set(names)) > MOST_GROUPS:
            raise InsideRayError(f"--by {by} makes {len(set(names))} groups, past the limit of {MOST_GROUPS}")
    for name in sorted(set(names)):
        yield name, rows.filter([own == name for own in names])
