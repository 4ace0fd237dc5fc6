"""What `calibrate` says of a threshold."""

import math
from collections.abc import Iterator

from inside_ray.config.schema import Calibrate
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.budget import Promise, least_accepted, rows_to_keep
from inside_ray.metrics.calibration import Calibration
from inside_ray.metrics.finding import Finding, Nouns, about
from inside_ray.metrics.labels import LEAST_OF_EACH
from inside_ray.metrics.thresholds import FOLDS, Aimed
from inside_ray.report.grid import Grid
from inside_ray.report.wording import auroc_of, counts, judged


def coverage_grid(found: Calibration) -> Grid:
    finding, nouns = found.finding, found.finding.nouns
    total = finding.wrong + finding.right
    rows = [
        [
            "any" if step.threshold is None else f"{step.threshold:.4g}",
            f"{step.accepted:,} ({step.accepted / total:.0%})",
            f"{step.errors:,}",
            _percent(step.error),
            f"{1 - step.errors / finding.wrong:.0%}",
        ]
        for step in found.steps
    ]
    header = ["accept below", "accepted", f"{nouns.wrong} among them", "error [95% interval]", "errors caught"]
    return Grid(
        f"{finding.standings[0].method} on {finding.dataset} ({counts(finding)}{judged(finding)})", header, rows
    )


def calibration_lines(found: Calibration, settings: Calibrate) -> Iterator[str]:
    finding = found.finding
    yield _worth(finding)
    method = finding.standings[0].method
    if found.aimed and unfit(found):
        return
    if found.aimed:
        yield from _aimed(found.aimed, method, finding.nouns)
    elif found.promise:
        yield from _promised(found.promise, method, finding.nouns)
        yield f"That is {settings.confidence:.0%} sure, from {found.rows:,} independent rows."
    else:
        yield from _unkept(found, method, settings)


def unfit(found: Calibration) -> str | None:
    """Why there is no threshold to keep, and what to do. A budget that is kept holds whatever the detector."""
    method = found.finding.standings[0].method
    if found.aimed is None:
        return None if found.promise else "no threshold keeps the budget. Raise it, or use --f1, --recall or --flag"
    if found.finding.kind == "too_few":
        return f"there are too few rows to tell whether {method} beats chance. Label more"
    if found.finding.kind == "chance":
        return f"{method} is no better than chance here. Try another --detector or --model, or label more rows"
    if not found.aimed.accepted:
        return "this aim flags every row. Choose another"
    return None


def _worth(finding: Finding) -> str:
    (own,) = finding.standings
    if finding.kind == "too_few":
        return (
            f"There are too few rows to tell whether {own.method} beats chance. That takes {LEAST_OF_EACH} of "
            f"each kind, or about {finding.rows_needed:,} rows."
        )
    if finding.kind == "chance":
        return f"{own.method} is no better than chance on these rows: AUROC {auroc_of(own)}."
    return f"{own.method} beats chance: AUROC {auroc_of(own)}."


def _aimed(aimed: Aimed, method: str, nouns: Nouns) -> Iterator[str]:
    aim, effect, wrong = aimed.aim, aimed.cross_validated, f"{nouns.wrong} {nouns.rows}"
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
    yield from (f"  {name:{width}}  {_percent(own)}" for name, own in figures.items())
    yield "These are estimates, and no guarantee."


def _promised(promise: Promise, method: str, nouns: Nouns) -> Iterator[str]:
    below = "" if promise.threshold is None else f" whose {method} is below {promise.threshold:.6g}"
    share = f"{promise.accepted:.0%} of all"
    yield f"Accept {nouns.rows}{below}: {share}. At most {promise.bound:.1%} of those are {nouns.wrong}."


def _unkept(found: Calibration, method: str, settings: Calibrate) -> Iterator[str]:
    budget, candidates = settings.budget, list(found.candidates)
    yield (
        f"No threshold on {method} is {settings.confidence:.0%} sure to keep errors under {budget:.1%}, "
        f"from {found.rows:,} independent rows."
    )
    needed = rows_to_keep(candidates, found.rows, budget, settings.confidence)
    if needed and found.finding.kind != "chance":
        yield f"If the lowest error rates above hold, it would take about {about(needed):,} rows."
    else:
        least = least_accepted(budget, settings.confidence)
        yield f"It would take at least {least:,} accepted rows with no error. At these rates, more rows may not do."
    lowest = math.ceil(1000 * min(one.bound for one in candidates)) / 1000
    yield f"The lowest budget that these rows can keep is {lowest:.1%}. --f1, --recall and --flag need no budget."


def _percent(estimate: Estimate) -> str:
    if estimate.value is None:
        return "-"
    return f"{estimate.value:.0%}" + ("" if estimate.low is None else f" [{estimate.low:.0%}, {estimate.high:.0%}]")
