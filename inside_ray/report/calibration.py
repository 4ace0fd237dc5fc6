"""What `calibrate` says of a threshold."""

import math
from collections.abc import Iterator

from inside_ray.config.schema import Calibrate
from inside_ray.metrics.budget import least_accepted, rows_to_keep
from inside_ray.metrics.calibration import Calibration
from inside_ray.metrics.finding import Finding, Nouns, about
from inside_ray.metrics.labels import LEAST_OF_EACH
from inside_ray.metrics.thresholds import FOLDS, Aimed, Effect
from inside_ray.report.grid import Grid
from inside_ray.report.wording import counts, figure


def coverage_grid(calibration: Calibration) -> Grid:
    finding = calibration.finding
    title = f"{finding.standings[0].method} on {finding.dataset} ({counts(finding)})"
    wrong = f"{finding.nouns.wrong} among them"
    header = ["accept below", "accepted", wrong, "error [95% interval]", "errors caught"]
    rows = [
        [
            "any" if step.threshold is None else f"{step.threshold:.4g}",
            f"{step.accepted:,} ({1 - (step.effect.flagged.value or 0):.0%})",
            f"{step.errors:,}",
            figure(step.effect.error, ".0%"),
            f"{step.effect.recall.value:.0%}",
        ]
        for step in calibration.steps
    ]
    return Grid(title, header, rows)


def before_line(effect: Effect, calibration: Calibration) -> str:
    """Of the threshold that a run was tagged with."""
    nouns = calibration.finding.nouns
    said = f"The run's own threshold flags {effect.flagged.value:.0%} of the {nouns.rows}"
    said += f", and catches {effect.recall.value:.0%} of the {nouns.wrong} ones: F1 {effect.f1.value:.0%}."
    aimed = calibration.aimed
    if aimed and aimed.aim.goal == "f1" and (aimed.cross_validated.f1.value or 0) <= (effect.f1.value or 0):
        return f"{said} The new one is no better."
    return said


def calibration_lines(calibration: Calibration, settings: Calibrate) -> Iterator[str]:
    finding = calibration.finding
    method, nouns = finding.standings[0].method, finding.nouns
    yield _worth(finding)
    if calibration.aimed:
        if not unfit(calibration):
            yield from _aimed(calibration.aimed, method, nouns)
    elif promise := calibration.promise:
        below = "" if promise.threshold is None else f" whose {method} is below {promise.threshold:.6g}"
        yield (
            f"Accept {nouns.rows}{below}: {promise.accepted:.0%} of all. "
            f"At most {promise.bound:.1%} of those are {nouns.wrong}."
        )
        yield f"That is {settings.confidence:.0%} sure, from {calibration.rows:,} independent rows."
    else:
        yield from _unkept(calibration, method, settings)


def unfit(calibration: Calibration) -> str | None:
    """Why there is no threshold to keep, and what to do. A kept budget holds for any detector."""
    method = calibration.finding.standings[0].method
    if calibration.promise:
        return None
    if calibration.aimed is None:
        return "no threshold keeps the budget. Raise it, or use --f1, --recall or --flag"
    if calibration.finding.kind == "too_few":
        return f"there are too few rows to tell whether {method} beats chance. Label more"
    if calibration.finding.kind == "chance":
        others = "--tagger" if calibration.finding.nouns.method == "tagger" else "--detector or --model"
        return f"{method} is no better than chance here. Try another {others}, or label more rows"
    return None if calibration.aimed.accepted else "this aim flags every row. Choose another"


def _worth(finding: Finding) -> str:
    (only,) = finding.standings
    if finding.kind == "too_few":
        return (
            f"There are too few rows to tell whether {only.method} beats chance. "
            f"That takes {LEAST_OF_EACH} of each kind, or about {finding.rows_needed:,} rows."
        )
    verdict = "is no better than chance on these rows" if finding.kind == "chance" else "beats chance"
    return f"{only.method} {verdict}: AUROC {figure(only.auroc)}."


def _aimed(aimed: Aimed, method: str, nouns: Nouns) -> Iterator[str]:
    aim = aimed.aim
    effect = aimed.cross_validated
    wrong = f"{nouns.wrong} {nouns.rows}"
    purpose = {
        "f1": "For the best F1",
        "recall": f"To catch {aim.target or 0:.0%} of the {wrong}",
        "flag": f"To flag up to {aim.target or 0:.0%} of the {nouns.rows}",
    }[aim.goal]
    yield f"{purpose}, flag those whose {method} is {aimed.threshold:.6g} or more: {1 - aimed.accepted:.0%} of these."
    yield f"Cross-validated in {FOLDS} folds, on rows that the threshold had not seen:"
    figures = {
        f"{nouns.rows} flagged": effect.flagged,
        f"{wrong} caught (recall)": effect.recall,
        f"{nouns.wrong} among the flagged (precision)": effect.precision,
        "F1": effect.f1,
        f"{nouns.wrong} among the accepted": effect.error,
    }
    width = max(map(len, figures))
    yield from (f"  {name:{width}}  {figure(share, '.0%')}" for name, share in figures.items())
    yield "These are estimates, and no guarantee."


def _unkept(calibration: Calibration, method: str, settings: Calibrate) -> Iterator[str]:
    budget = settings.budget
    yield (
        f"No threshold on {method} is {settings.confidence:.0%} sure to keep errors under {budget:.1%}, "
        f"from {calibration.rows:,} independent rows."
    )
    needed = rows_to_keep(calibration.candidates, calibration.rows, budget, settings.confidence)
    if needed and calibration.finding.kind != "chance":
        yield f"If the lowest error rates above hold, it would take about {about(needed):,} rows."
    else:
        least = least_accepted(budget, settings.confidence)
        yield f"It would take at least {least:,} accepted rows with no error. At these rates, more rows may not do."
    lowest = math.ceil(1000 * min(promise.bound for promise in calibration.candidates)) / 1000
    yield f"The lowest budget that these rows can keep is {lowest:.1%}. --f1, --recall and --flag need no budget."
