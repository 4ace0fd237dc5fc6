"""Which detectors a job runs: those that were asked for, those that they read, and only what its back end serves."""

from collections.abc import Sequence, Set

from inside_ray.backends import BackendPart
from inside_ray.components import Signal
from inside_ray.config.schema import DEFAULT_DETECTORS, DEFAULT_SENTENCE_DETECTORS
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.registry import find_detector
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.sentences.registry import find_sentence_detector
from inside_ray.errors import InsideRayError
from inside_ray.models.linear_probe import Probe

LEARNED = ("probe", "combination")
SENTENCE_BASELINES = ("sentence_length", "position")
_FROM_SCORER = {Signal.NLI, Signal.SIMILARITY, Signal.SCORES}  # whatever the back end is


def suited_defaults(names: Sequence[str], backend: BackendPart, *, given_answers: bool, sentences: bool) -> list[str]:
    """The default detectors, suited to the job. Any other choice stays as it is."""
    if tuple(names) != DEFAULT_DETECTORS:
        return list(names)
    # A likelihood follows a given answer's length and style more than its truth: see docs/results.md.
    first = ["answer_overlap", "sequence_nll"] if given_answers else []
    if given_answers and not sentences:  # those have a verdict of their own
        first.insert(0, RISK)
    return [name for name in (*first, *names) if _serves(backend, find_detector(name).needs, given_answers)]


def choose_detectors(
    asked: Sequence[str], backend: BackendPart, *, given_answers: bool, thresholds: str | None, probe: str | None
) -> tuple[str, ...]:
    names = list(asked)
    if thresholds:
        acceptance = Acceptance.read(thresholds)
        acceptance.check_answers(thresholds, given_answers=given_answers)
        names += [] if acceptance.for_sentences else [acceptance.detector]
    if set(LEARNED) & set(names):
        if not probe:
            raise InsideRayError("probe and combination need scoring.probe=DIR, the folder of `train probe`")
        names += Probe.read(probe).detectors if "combination" in names else ()
    if any(Signal.SELF_CHECK in find_detector(name).needs for name in names):
        names.append("p_true")
    if unserved := [name for name in names if not _serves(backend, find_detector(name).needs, given_answers)]:
        raise _unserved(unserved[0], backend)
    return tuple(dict.fromkeys(names))


def choose_sentence_detectors(
    asked: Sequence[str], backend: BackendPart, *, given_answers: bool, thresholds: str | None
) -> tuple[str, ...]:
    """Of the defaults, those that the back end serves. The trivial baselines are always there."""
    unserved = [name for name in asked if not _serves(backend, find_sentence_detector(name).needs, given_answers)]
    if unserved and tuple(asked) != DEFAULT_SENTENCE_DETECTORS:
        raise _unserved(unserved[0], backend)
    names = [name for name in (*asked, *SENTENCE_BASELINES) if name not in unserved]
    if thresholds and (acceptance := Acceptance.read(thresholds)).for_sentences:
        names += choose_sentence_detectors([acceptance.detector], backend, given_answers=given_answers, thresholds=None)
    return tuple(dict.fromkeys(names))


def _unserved(name: str, backend: BackendPart) -> InsideRayError:
    return InsideRayError(f"{name} needs a local model: {backend.title} does not give what it reads")


def _serves(backend: BackendPart, needs: Set[Signal], given_answers: bool) -> bool:
    if given_answers and {Signal.ANSWER, Signal.LOGPROBS} <= needs and not backend.reads_given_answers:
        return False
    return needs <= backend.gives | _FROM_SCORER
