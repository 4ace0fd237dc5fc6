"""Which detectors a job runs: those that were asked for, those that they read, and only what its back end serves."""

from collections.abc import Sequence

from inside_ray.backends import BackendPart
from inside_ray.components import Signal
from inside_ray.config.schema import DEFAULT_DETECTORS
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.registry import find_detector
from inside_ray.errors import InsideRayError
from inside_ray.models.linear_probe import Probe

LEARNED = ("probe", "combination")
_FROM_SCORER = {Signal.NLI, Signal.SIMILARITY, Signal.SCORES}  # whatever the back end is


def suited_defaults(names: Sequence[str], backend: BackendPart, *, given_answers: bool) -> list[str]:
    """The default detectors, suited to the job. Any other choice stays as it is."""
    if tuple(names) != DEFAULT_DETECTORS:
        return list(names)
    first = ["sequence_nll", "answer_overlap"] if given_answers else []
    return [name for name in (*first, *names) if _serves(backend, name, given_answers)]


def choose_detectors(
    asked: Sequence[str], backend: BackendPart, *, given_answers: bool, thresholds: str | None, probe: str | None
) -> tuple[str, ...]:
    names = list(asked)
    if thresholds:
        names.append(Acceptance.read(thresholds).detector)
    if set(LEARNED) & set(names):
        if not probe:
            raise InsideRayError("probe and combination need scoring.probe=DIR, the folder of `train probe`")
        names += Probe.read(probe).detectors if "combination" in names else ()
    if any(Signal.SELF_CHECK in find_detector(name).needs for name in names):
        names.append("p_true")
    if unserved := [name for name in names if not _serves(backend, name, given_answers)]:
        raise InsideRayError(f"{unserved[0]} needs a local model: {backend.title} does not give what it reads")
    return tuple(dict.fromkeys(names))


def _serves(backend: BackendPart, name: str, given_answers: bool) -> bool:
    needs = find_detector(name).needs
    if given_answers and {Signal.ANSWER, Signal.LOGPROBS} <= needs and not backend.reads_given_answers:
        return False
    return needs <= backend.gives | _FROM_SCORER
