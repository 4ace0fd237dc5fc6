"""Asks a back end its questions, and marks the final answer of each choice and each worked answer."""

from collections.abc import Sequence
from dataclasses import replace

from inside_ray.backends import Backend, BackendPart
from inside_ray.detectors.doubt import is_settled
from inside_ray.metrics.final_value import same_value
from inside_ray.metrics.rules import final_answer, without_reasoning
from inside_ray.progress import portion
from inside_ray.records import Completion, Generation, QARow, Unscored
from inside_ray.sampling.request import Answered, Bounds

COMPARED_VALUES = 20  # a further one is the same as another only if it is spelt so
WRITING_SHARE = 0.95  # of a batch's progress, where final answers are read after it


def as_asked(row: QARow, part: BackendPart) -> QARow:
    kind = part.settings.prompt.kind
    return row if kind == "auto" else replace(row, kind=kind)


def answer_rows(
    backend: Backend,
    part: BackendPart,
    rows: Sequence[QARow],
    bounds: Bounds | None = None,
    *,
    activations: bool = False,
    self_check: bool = False,
) -> list[Answered | Unscored]:
    """`Backend.answer`, for rows that are `as_asked`.

    A sample's embedding is that of its final answer, read alone after the prompt. Where the sample
    ends, the state tells its wording, and EigenScore would take two ways to one result for doubt.
    """
    with portion(0, 1 if all(row.kind == "short" for row in rows) else WRITING_SHARE):
        results = backend.answer(rows, bounds, activations=activations, self_check=self_check)
    to_read: dict[int, QARow] = {}
    for at, (row, result) in enumerate(zip(rows, results, strict=True)):
        if row.kind == "short" or isinstance(result, Unscored):
            continue
        generation = _marked(row, result.generation)
        results[at] = replace(result, generation=generation)
        samples = (*generation.samples, *generation.clipped)
        finals = tuple(dict.fromkeys(sample.final for sample in samples if sample.final))
        if finals and any(sample.embeddings and sample.compared != sample.text for sample in samples):
            to_read[at] = replace(row, answer=finals[0], samples=finals)
    if to_read and part.reads_given_answers:
        with portion(WRITING_SHARE, 1):
            readings = backend.answer(list(to_read.values()), bounds)
        for (at, row), reading in zip(to_read.items(), readings, strict=True):
            results[at] = _embedded(results[at], row.samples or (), reading)
    return results


def has_enough_samples(row: QARow, generation: Generation) -> bool:
    """For `sampling.stop_early`."""
    if row.kind != "short":
        generation = _marked(row, generation)
    return is_settled(generation.answer, generation.samples)


def _marked(row: QARow, generation: Generation) -> Generation:
    """Values that are the same get the first one's spelling."""
    values: list[str] = []

    def marked(completion: Completion) -> Completion:
        final = None if completion.cut_off else final_answer(row, without_reasoning(completion.text))
        if final and row.kind == "worked" and final not in values:
            final = next((value for value in values[:COMPARED_VALUES] if same_value(value, final)), final)
            values.extend({final} - set(values))
        return completion.with_final(final)

    answer = marked(generation.answer)
    samples = tuple(map(marked, generation.samples))
    return replace(generation, answer=answer, samples=samples, clipped=tuple(map(marked, generation.clipped)))


def _embedded(written: Answered | Unscored, finals: Sequence[str], read: Answered | Unscored) -> Answered | Unscored:
    if isinstance(written, Unscored) or isinstance(read, Unscored):
        return read

    def embedded(samples: Sequence[Completion], readings: Sequence[Completion]) -> tuple[Completion, ...]:
        states = {final: reading.embeddings for final, reading in zip(finals, readings, strict=False)}
        return tuple(replace(own, embeddings=states[own.final]) if own.final else own for own in samples)

    samples = embedded(written.generation.samples, read.generation.samples)
    clipped = embedded(written.generation.clipped, read.generation.clipped)
    return replace(written, generation=replace(written.generation, samples=samples, clipped=clipped))
