"""From one method's labelled scores to a probability and a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from inside_ray.config.schema import Calibrate
from inside_ray.errors import InsideRayError
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.budget import Promise, best_promise, promises
from inside_ray.metrics.finding import Finding, ScoreTable, rank
from inside_ray.metrics.logistic import Logistic, rising_platt
from inside_ray.metrics.thresholds import Aim, Aimed, Step, aim_at, coverage
from inside_ray.records import Floats


@dataclass(frozen=True)
class Calibration:
    finding: Finding  # of the method alone
    probability: Logistic
    steps: list[Step]
    rows: int  # that the threshold was chosen on
    aimed: Aimed | None = None  # with an aim, in place of the next two
    candidates: Sequence[Promise] = ()
    promise: Promise | None = None


def calibration_of(
    table: ScoreTable, settings: Calibrate, resampling: Resampling, weights: Floats | None = None
) -> Calibration:
    """The table has one method, and rows of both classes. A weight is one over a row's chance to be labelled."""
    (scores,) = table.scores.values()
    wrong, groups = table.wrong, table.groups
    steps = coverage(scores, wrong, groups, resampling, weights)
    calibration = Calibration(rank(table), rising_platt(scores, wrong), steps, len(scores))
    if aim := aim_of(settings):
        if table.labels.groups < 2:
            raise InsideRayError(f"cross-validation needs rows on at least two {table.nouns.groups}")
        return replace(calibration, aimed=aim_at(aim, scores, wrong, groups, resampling, weights))
    # The bound needs independent rows that were all as likely to be drawn. So those that were
    # likelier are thinned out, by rejection, and one is drawn from each group.
    random = Random(resampling.seed)
    shuffled = random.sample(range(len(scores)), len(scores))
    if weights is not None:
        kept_shares = weights / weights.max()
        shuffled = [at for at in shuffled if random.random() < kept_shares[at]]
    drawn = list({groups[at]: at for at in shuffled}.values())
    candidates = promises(scores[drawn], wrong[drawn], settings.confidence)
    promise = best_promise(candidates, settings.budget)
    return replace(calibration, rows=len(drawn), candidates=candidates, promise=promise)


def aim_of(settings: Calibrate) -> Aim | None:
    aims = [Aim("f1")] if settings.f1 else []
    aims += [Aim("recall", settings.recall)] if settings.recall else []
    aims += [Aim("flag", settings.flag)] if settings.flag else []
    if len(aims) + ("budget" in settings.model_fields_set) > 1:
        raise InsideRayError("a threshold has one aim. Give just one of --budget, --f1, --recall and --flag")
    return aims[0] if aims else None
