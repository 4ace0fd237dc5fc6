"""Which rows of two runs fail, by one standard for both. A row with no score has not passed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from inside_ray.components import Fingerprint
from inside_ray.records import Floats
from inside_ray.report.view import Outcome, View
from inside_ray.runs.stored import StoredRun

_RISKIEST = 0.25  # the share of rows that fail, where a score has no threshold


@dataclass(frozen=True)
class Failures:
    name: str
    before: Floats  # 1 for a row that fails, 0 for one that passes, NaN for one with no label
    after: Floats
    judged_apart: str | None = None  # how the runs' judges differ. Only unscored rows fail then
    covers: Sequence[str] = ()  # measures that would say the same again


def failures_of(view: View, base: StoredRun, other: StoredRun, left: pa.Table, right: pa.Table) -> Failures:
    """By the first outcome that is known of most rows in both runs."""
    theirs = {outcome.name: outcome for outcome in view.outcomes(other, right)}
    for ours in view.outcomes(base, left):
        if ours.name in theirs and _are_known(ours.values, theirs[ours.name].values):
            return _failures(ours, theirs[ours.name], base.name, other.name)
    return Failures("", np.full(len(left), np.nan), np.full(len(right), np.nan))


def _are_known(before: Floats, after: Floats) -> bool:
    has_any = np.isfinite(before).any() or np.isfinite(after).any()
    return bool(has_any and max(np.isnan(before).mean(), np.isnan(after).mean()) <= 0.5)


def _failures(ours: Outcome, theirs: Outcome, base: str, other: str) -> Failures:
    if apart := _difference(ours.judge, theirs.judge, base, other):
        return Failures("unscored", np.isinf(ours.values) * 1.0, np.isinf(theirs.values) * 1.0, apart)
    name, cut = ours.name, 1.0
    if ours.is_score:
        cut = _cut(np.concatenate([ours.values, theirs.values]))
        name = f"at {name} {cut:.3g} or more,"
    before, after = (np.where(np.isnan(side.values), np.nan, side.values >= cut) for side in (ours, theirs))
    return Failures(f"{name} or unscored", before, after, covers=ours.covers)


def _cut(scores: Floats) -> float:
    """From both runs' scores alike, so it favours neither. Ties stay on one side of it."""
    values, counts = np.unique(scores[np.isfinite(scores)], return_counts=True)
    shares = counts[::-1].cumsum()[::-1] / counts.sum()
    distances = np.where(shares < 1, np.abs(shares - _RISKIEST), np.inf)
    return float(values[distances.argmin()] + (len(values) == 1))


def _difference(ours: Fingerprint, theirs: Fingerprint, base: str, other: str) -> str | None:
    if key := ours.differing_setting(theirs):
        first, second = ("unset" if side.settings[key] is None else side.settings[key] for side in (ours, theirs))
        return f"{key} is {first} in {base}, and {second} in {other}"
    name = ours.differing_digest(theirs)
    return name and f"the {name} has changed"
