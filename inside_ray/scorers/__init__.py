"""Scorers for `mlflow.genai.evaluate`: `Faithfulness` around a `Tagger`, and `Hallucination` around a `Detector`."""

import os
import threading
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from typing import Any

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # read as mlflow is imported

from mlflow.entities import AssessmentError, AssessmentSource, Feedback, Trace
from mlflow.genai.scorers import Scorer
from pydantic import PrivateAttr

from inside_ray.api import Detector, Tagger
from inside_ray.errors import InsideRayError
from inside_ray.records import Verdict
from inside_ray.results import Check, Tagged
from inside_ray.scorers.rows import PASSAGES, read_row

__all__ = ["Faithfulness", "Hallucination"]

SURPRISING_WORDS = 3


class Faithfulness(Scorer):
    """True where the answer says only what its passages do. `tagger` is a `Tagger`, or a name or folder for one."""

    _tagger: Tagger = PrivateAttr()
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, tagger: Tagger | str | PathLike[str] = "grounded", *, name: str = "faithfulness") -> None:
        super().__init__(name=name, timeout=0)  # MLflow's threads take turns, and its limit would count their wait
        self._tagger = tagger if isinstance(tagger, Tagger) else Tagger(tagger)

    def __call__(self, *, inputs: Any = None, outputs: Any = None, trace: Trace | None = None) -> Feedback:
        try:
            row = read_row(inputs, outputs, trace)
        except InsideRayError as error:
            return _unscored(self.name, str(error))
        if row.passages is None:
            names = ", ".join(PASSAGES)
            return _unscored(self.name, f"there is no retriever span, nor a source's text in a field such as: {names}")
        with self._lock:
            (tagged,) = self._tagger.tag(row.passages, row.answer, row.question)
        if tagged.unscored or tagged.flagged is None:
            return _unscored(self.name, tagged.unscored or "the tagger gave no verdict")
        return _feedback(self.name, not tagged.flagged, _evidence(tagged), {"risk": tagged.risk})


class Hallucination(Scorer):
    """Higher where the answer is more likely made up. `detector` is a `Detector`, or a model's name or folder.

    The value is the probability that the answer is wrong if the detector has thresholds, else its first score.
    """

    _detector: Detector = PrivateAttr()

    def __init__(self, detector: Detector | str | PathLike[str] | None, *, name: str = "hallucination") -> None:
        super().__init__(name=name, timeout=0)
        self._detector = detector if isinstance(detector, Detector) else Detector(detector)

    def __call__(self, *, inputs: Any = None, outputs: Any = None, trace: Trace | None = None) -> Feedback:
        try:
            row = read_row(inputs, outputs, trace)
            (check,) = self._detector.check(row.question or "", row.answer, row.passages, samples=row.samples)
        except InsideRayError as error:
            return _unscored(self.name, str(error))
        if reason := check.unscored or check.no_verdict:
            return _unscored(self.name, reason)
        # The value is of one kind on every row: a row that lacks it does not get another detector's.
        first = next(iter(check.scores))
        value = check.probability if self._detector.plan.config.thresholds else check.scores[first]
        if value is None:
            return _unscored(self.name, "; ".join(f"{name}: {reason}" for name, reason in check.reasons.items()))
        details = {name: score for name, score in check.scores.items() if score is not None}
        details |= {} if check.accepted is None else {"accepted": check.accepted}
        return _feedback(self.name, value, _grounds(check), details)


def _evidence(tagged: Tagged) -> str:
    """Each sentence that makes a claim, the wrong ones first."""
    lines = []
    starts, ends = [span.start for span in tagged.spans], [span.end for span in tagged.spans]
    for sentence in sorted(tagged.sentences, key=lambda sentence: sentence.verdict is Verdict.SUPPORTED):
        if sentence.verdict is Verdict.NO_CLAIM:
            continue
        spans = tagged.spans[bisect_right(ends, sentence.start) : bisect_left(starts, sentence.end)]
        marked = ", ".join(f'"{tagged.text[span.start : span.end]}" ({span.tag})' for span in spans)
        place = sentence.evidence
        source = f'Passage {place.passage + 1}: "{tagged.evidence(sentence)}"' if place else "No passage bears on it."
        lines.append(f'{sentence.verdict.capitalize()}: "{sentence.text}"{marked and f" Marked: {marked}."} {source}')
    return "\n\n".join(lines) or "The answer makes no claim."


def _grounds(check: Check) -> str:
    lines = [", ".join(f"{name} {score:.3g}" for name, score in check.scores.items() if score is not None) + "."]
    if check.probability is not None:
        lines.insert(0, f"{'Accepted' if check.accepted else 'Not accepted'}: {check.probability:.0%} likely wrong.")
    counts = (f'{count}× "{text}"' for text, count in Counter(check.samples).items())
    lines.append(f"Samples: {', '.join(counts)}.")
    if words := sorted(check.words, key=lambda word: -word.surprise)[:SURPRISING_WORDS]:
        shown = (f'"{word.text}" ({word.surprise:.1f})' for word in words)
        lines.append(f"Most surprising words: {', '.join(shown)}.")
    return "\n\n".join(lines)


def _feedback(name: str, value: bool | float, rationale: str, details: Mapping[str, Any]) -> Feedback:
    source = AssessmentSource("CODE", "inside-ray")
    metadata = {key: str(detail) for key, detail in details.items()}
    return Feedback(name=name, value=value, rationale=rationale, source=source, metadata=metadata)


def _unscored(name: str, reason: str) -> Feedback:
    return Feedback(name=name, error=AssessmentError("UNSCORED", reason), source=AssessmentSource("CODE", "inside-ray"))
