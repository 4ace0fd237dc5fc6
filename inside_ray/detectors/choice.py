"""Which detectors a job runs: those that were asked for, those that they read, and only what its back end serves."""

from collections.abc import Sequence, Set

from inside_ray.backends import BackendPart
from inside_ray.components import Signal
from inside_ray.config.schema import DEFAULT_DETECTORS, DEFAULT_SENTENCE_DETECTORS
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.doubt import DOUBT
from inside_ray.detectors.registry import find_detector
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.sentences.registry import find_sentence_detector
from inside_ray.detectors.votes import SELF_CONSISTENCY
from inside_ray.errors import InsideRayError
from inside_ray.models.linear_probe import Probe

LEARNED = ("probe", "combination")
SENTENCE_BASELINES = ("sentence_length", "position")
# They take the mean disagreement with the answer, which is what stopping early waits for.
_WITH_FEWER_SAMPLES = (DOUBT, "answer_overlap", SELF_CONSISTENCY)
_FROM_SCORER = {Signal.NLI, Signal.SIMILARITY, Signal.SCORES}  # whatever the back end is


def default_detectors(backend: BackendPart, *, given_answers: bool, sentences: bool) -> tuple[str, ...]:
    names = list(DEFAULT_DETECTORS)
    if given_answers:  # a likelihood follows a given answer's length and style more than its truth
        names = ["answer_overlap", "sequence_nll", *(name for name in names if name != DOUBT)]
    elif backend.settings.sampling.stop_early:
        names = [DOUBT, "answer_overlap", *filter(_can_stop_early, names)]
    if given_answers and not sentences:  # those have a verdict of their own
        names.insert(0, RISK)
    return tuple(name for name in names if _serves(backend, find_detector(name).needs, given_answers))


def default_sentence_detectors(backend: BackendPart, *, given_answers: bool) -> tuple[str, ...]:
    names = DEFAULT_SENTENCE_DETECTORS
    return tuple(name for name in names if _serves(backend, find_sentence_detector(name).needs, given_answers))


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
    for name in names:
        _check_served(name, find_detector(name).needs, backend, given_answers)
    if backend.settings.sampling.stop_early:
        _check_stopping_early(names, backend, given_answers)
    return tuple(dict.fromkeys(names))


def _can_stop_early(name: str) -> bool:
    return name in _WITH_FEWER_SAMPLES or Signal.SAMPLES not in find_detector(name).needs


def _check_stopping_early(names: Sequence[str], backend: BackendPart, given_answers: bool) -> None:
    if given_answers:
        raise InsideRayError("sampling.stop_early is for the model's own answers. For given ones, lower sampling.k")
    if backend.settings.clipping.source != "off":
        raise InsideRayError("clipping needs all the samples. Leave out sampling.stop_early, or clipping.source")
    if others := [name for name in names if not _can_stop_early(name)]:
        raise InsideRayError(
            f"{others[0]} needs all the samples. Leave out sampling.stop_early, or take {DOUBT} as the detector"
        )


def choose_sentence_detectors(
    asked: Sequence[str], backend: BackendPart, *, given_answers: bool, thresholds: str | None
) -> tuple[str, ...]:
    """The trivial baselines are always there."""
    if backend.settings.sampling.stop_early:
        raise InsideRayError("sentences need all the samples. Leave out sampling.stop_early")
    names = [*asked, *SENTENCE_BASELINES]
    if thresholds and (acceptance := Acceptance.read(thresholds)).for_sentences:
        names.append(acceptance.detector)
    for name in names:
        _check_served(name, find_sentence_detector(name).needs, backend, given_answers)
    return tuple(dict.fromkeys(names))


def _check_served(name: str, needs: Set[Signal], backend: BackendPart, given_answers: bool) -> None:
    if not _serves(backend, needs, given_answers):
        raise InsideRayError(f"{name} needs a local model: {backend.title} does not give what it reads")


def _serves(backend: BackendPart, needs: Set[Signal], given_answers: bool) -> bool:
    if given_answers and {Signal.ANSWER, Signal.LOGPROBS} <= needs and not backend.reads_given_answers:
        return False
    return needs <= backend.gives | _FROM_SCORER
