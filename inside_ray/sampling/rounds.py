"""Draws each question's samples a few at a time, until they are enough."""

from collections.abc import Callable, Sequence

from inside_ray.progress import portion, report
from inside_ray.records import Completion, Generation, QARow, Unscored
from inside_ray.sampling.request import Answered
from inside_ray.sampling.settings import SamplerSettings

FIRST_SAMPLES = 3
FURTHER_SAMPLES = 2
ROUND_SHARE = 0.7  # of the progress that is left
Written = Sequence[Completion] | Unscored
Write = Callable[[Sequence[QARow], slice], list[Written]]  # that part of each row's answer and samples


def stops_early(rows: Sequence[QARow], settings: SamplerSettings) -> bool:
    """What the rows bring costs nothing, and is all read."""
    return settings.has_enough is not None and all(row.answer is None and row.samples is None for row in rows)


def in_rounds(rows: Sequence[QARow], settings: SamplerSettings, write: Write) -> list[Answered | Unscored]:
    """A row gets the first of the samples that it would get at once."""
    assert settings.has_enough
    results: dict[int, Answered | Unscored] = {}
    unsettled: dict[int, tuple[Completion, ...]] = dict.fromkeys(range(len(rows)), ())
    part = slice(0, 1 + FIRST_SAMPLES)
    left = 1.0
    while places := list(unsettled):
        with portion(1 - left, 1 - left * (1 - ROUND_SHARE)):
            more = write([rows[at] for at in places], part)
        for at, new in zip(places, more, strict=True):
            before = unsettled.pop(at)
            whole = new if isinstance(new, Unscored) else (*before, *new)
            results[at] = result = as_answered(whole)
            may_go_on = part.stop <= settings.sampling.k
            if may_go_on and isinstance(result, Answered) and not settings.has_enough(rows[at], result.generation):
                unsettled[at] = (result.generation.answer, *result.generation.samples)
        part = slice(part.stop, part.stop + FURTHER_SAMPLES)
        left *= 1 - ROUND_SHARE
    report(1)
    return list(results.values())


def as_answered(written: Written) -> Answered | Unscored:
    return written if isinstance(written, Unscored) else Answered(Generation(written[0], tuple(written[1:])))
