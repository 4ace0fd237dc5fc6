"""Measures a run from its Parquet tables alone, so a resumed run reports as an unbroken one does."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.config.schema import Config
from inside_ray.detectors.scorer import methods_of
from inside_ray.metrics.answers import answer_metrics
from inside_ray.metrics.bootstrap import Metric
from inside_ray.runs.folder import ANSWERS, SUMMARIES, RunFolder


def measure(folder: RunFolder, config: Config) -> dict[str, Any]:
    metrics: list[Metric] = []
    reasons: list[str | None] = []
    more: dict[str, Any] = {}
    if folder.parts(ANSWERS):
        methods = list(methods_of(config))
        labels = [f"{kind}_{rule}" for kind in ("match", "correct") for rule in dict.fromkeys(config.rules)]
        rows = folder.read(ANSWERS, ["unscored", "passage", *(f"score_{method}" for method in methods), *labels])
        reasons += rows["unscored"].to_pylist()
        metrics += [metric for name, own in _by_dataset(rows) for metric in answer_metrics(name, own, methods, config)]
    if folder.parts(SUMMARIES):
        from inside_ray.metrics.tags import confusion_matrix, tag_metrics  # seqeval brings in scikit-learn

        rows, tagger = folder.read(SUMMARIES), Path(config.tagger.name).name
        reasons += rows["unscored"].to_pylist()
        metrics += [metric for name, own in _by_dataset(rows) for metric in tag_metrics(name, own, tagger, config)]
        more["confusion"] = {name: confusion_matrix(own) for name, own in _by_dataset(rows)}
    causes = Counter(reason.partition(":")[0] for reason in reasons if reason)
    return {
        "rows": {"read": len(reasons), "scored": len(reasons) - causes.total(), "unscored": causes.total()},
        "unscored": dict(causes),
        "metrics": list(map(asdict, metrics)),
        **more,
    }


def _by_dataset(rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    for name in rows["dataset"].unique().to_pylist():
        yield name, rows.filter(pc.field("dataset") == name)
