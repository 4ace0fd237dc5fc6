"""What a run's figures leave out, because the model that they measure has already seen it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.metrics.bootstrap import Metric
from inside_ray.metrics.rouge import ROUGE_KINDS
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.taggers.registry import trained_on
from inside_ray.taggers.trained_on import TrainedOn, source_digest

TRAINED_ON = "trained_on"  # in summary.json: by data set, the positions of such rows
_OF_THE_TAGGER = ("flagged_summaries", "flagged_words", "mean_risk")  # measures that read no labels
_CHOSE_THEM = "the tagger chose these summaries among the candidates"
_GOLD = ("gold_tags", "gold_kinds", "gold_faulty", "gold_missing", "gold_spans")
Positions = Mapping[str, Sequence[int]]


def tagger_chose(run: StoredRun) -> bool:
    """It kept the summaries that it finds safest, so its share of flags says nothing about them."""
    settings = run.config.summarize
    has_own_chooser = settings.chooser not in (None, run.config.tagger.name)
    return _wrote(run) and settings.candidates > 1 and not has_own_chooser


def rows_trained_on(run: StoredRun) -> Positions:
    """Those with labels that the tagger was fitted on, or with a reference that the summariser was.

    A finished run remembers them, so it is measured the same once the model has gone.
    """
    if run.summary:
        return run.summary.get(TRAINED_ON, {})
    seen: Collection[str] = ()
    if _wrote(run):
        seen = TrainedOn.read(Path(run.config.model.name)).weights
    elif _command(run) == "tag":
        fitted = trained_on(run.config.tagger.name)
        seen = fitted.weights | fitted.thresholds
    positions: dict[str, list[int]] = {}
    if seen:
        rows = run.folder.read(SUMMARIES)
        gold = _gold_columns(run, rows)
        for row in rows.select(["dataset", "position", "dialogue", *gold]).to_pylist():
            if any(row[name] is not None for name in gold) and source_digest(row["dialogue"]) in seen:
                positions.setdefault(row["dataset"], []).append(row["position"])
    return positions


def fair_rows(run: StoredRun) -> pa.Table:
    """The run's table, with nulls for what no figure may rest on."""
    rows = run.folder.read(SUMMARIES)
    if positions := rows_trained_on(run):
        keys = {(dataset, at) for dataset in positions for at in positions[dataset]}
        identities = zip(rows["dataset"].to_pylist(), rows["position"].to_pylist(), strict=True)
        rows = _blanked(rows, _gold_columns(run, rows), np.array([key in keys for key in identities]))
    if tagger_chose(run):
        rows = _blanked(rows, ("tags", "risk", "flagged"), np.ones(len(rows), bool))
    return rows


def with_reason(metric: Metric) -> Metric:
    """Of a run whose tagger chose: why the tagger's own measures have no value."""
    return replace(metric, reason=_CHOSE_THEM) if metric.metric in _OF_THE_TAGGER else metric


def notes(run: StoredRun) -> Iterator[str]:
    if count := sum(map(len, run.summary.get(TRAINED_ON, {}).values())):
        model, figures = ("model", "ROUGE") if _wrote(run) else ("tagger", "every figure that reads labels")
        yield f"The {model} was trained on the sources of {count:,} of the rows. Those are left out of {figures}."
    if tagger_chose(run):
        yield f"No share of flags is given, as {_CHOSE_THEM}. For one, let another choose: summarize.chooser=NAME."


def _command(run: StoredRun) -> str | None:
    manifest = run.folder.manifest()
    return manifest.command if manifest else run.summary.get("command")


def _wrote(run: StoredRun) -> bool:
    return _command(run) in ("summarize", "eval")


def _gold_columns(run: StoredRun, rows: pa.Table) -> list[str]:
    return [name for name in (ROUGE_KINDS if _wrote(run) else _GOLD) if name in rows.column_names]


def _blanked(rows: pa.Table, columns: Sequence[str], hidden: np.ndarray) -> pa.Table:
    places = pa.array(np.arange(len(rows)), mask=hidden)
    for name in columns:
        rows = rows.set_column(rows.column_names.index(name), name, pc.take(rows[name], places))
    return rows
