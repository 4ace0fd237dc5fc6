"""Held-out rows, read once: they give the calibration, and verdicts that it was not chosen on."""

from inside_ray.data.splits import source_key
from inside_ray.records import TextRow, Unscored
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.tagger import Checked, GroundedTagger, judgement_of
from inside_ray.taggers.grounded.weights import Calibration, Kind
from inside_ray.taggers.judgement import Judgement
from inside_ray.text.context import Claim, claims_of
from inside_ray.training.grounded.calibrating import HeldRow, calibration_on
from inside_ray.training.grounded.examples import claims_of_row
from inside_ray.training.grounded.selection import kind_for


class HeldOut:
    def __init__(self, checker: Checker, kind: Kind) -> None:
        self._tagger = GroundedTagger(lambda _kind: checker)
        self._kind = kind
        self._rows: list[HeldRow] = []
        self._results: dict[TextRow, dict[Claim, Checked | Unscored]] = {}

    def read(self, row: TextRow) -> None:
        """The multilingual checker reads English too, so it is calibrated on all rows."""
        if self._kind not in ("multilingual", kind_for(row)):
            return
        claims = [claim for claim in claims_of(row) if claim.text]
        results = dict(zip(claims, self._tagger.check(row.passages, claims, row.titles), strict=True))
        readings = {claim: result.reading for claim, result in results.items() if isinstance(result, Checked)}
        labels = {labelled.claim: labelled.is_wrong for labelled in claims_of_row(row)}
        self._rows.append(HeldRow(row, list(readings.values()), list(map(labels.get, readings))))
        self._results[row] = results

    def calibration(self, without_half: int | None = None) -> Calibration | None:
        return calibration_on([held for held in self._rows if _half(held.row) != without_half])

    def judgements(self, start: Calibration) -> dict[TextRow, Judgement | Unscored]:
        """Of the rows that are this checker's to tag, each by the calibration on the other half of the sources.

        `start` holds where that half is too small.
        """
        calibrations = [self.calibration(without_half=half) or start for half in (0, 1)]
        judgements = {}
        for row, results in self._results.items():
            if kind_for(row) == self._kind:
                claims = claims_of(row)
                judged = [_recalibrated(results.get(claim), calibrations[_half(row)]) for claim in claims]
                judgements[row] = judgement_of(row, claims, judged)
        return judgements


def _half(row: TextRow) -> int:
    return int(source_key(row.source)[-1], 16) % 2


def _recalibrated(result: Checked | Unscored | None, calibration: Calibration) -> Checked | Unscored | None:
    if not isinstance(result, Checked):
        return result
    probability = result.reading.probability(calibration)
    return result._replace(probability=probability, flagged=probability >= calibration.threshold)
