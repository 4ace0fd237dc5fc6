"""The table `signals/`: all that the language model gave for each question."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.config.schema import Sampling
from inside_ray.data.prompts import first_try_tokens
from inside_ray.records import Alternative, Completion, Generation, QARow, Unscored
from inside_ray.runs.folder import SIGNALS, RunFolder, read_parquet
from inside_ray.runs.tables import FLAG, NUMBER, ROWS, TEXT, TEXTS, Values, row_values, rows_of

_STEPS = ("logprobs", "entropy", "energy")
_COMPLETION = pa.struct(
    [
        *[("text", TEXT), ("token_ids", pa.list_(pa.int32())), ("length", pa.int32())],
        ("ends", pa.list_(pa.int32())),
        *[(name, pa.list_(pa.float32())) for name in _STEPS],
        ("embeddings", pa.map_(TEXT, pa.binary())),  # little-endian float32
    ]
)
SCHEMA = pa.schema(
    [
        *ROWS,
        ("greedy", _COMPLETION),
        ("sampled", pa.list_(_COMPLETION)),
        ("clipped", pa.list_(_COMPLETION)),
        ("p_true", NUMBER),
        # Of the answer, and null unless a detector asked. A run of release 0.1.0 lacks these columns.
        ("alternatives", pa.list_(pa.list_(pa.struct([("text", TEXT), ("logprob", pa.float32())])))),
        ("attention", pa.list_(pa.list_(pa.float32()))),
        ("cut_off", FLAG),  # of the answer too. For a run that lacks it, see `with_cut_off`
        # With a reader: the answer and then the samples, in the endpoint's tokens where it gave any.
        ("written", pa.list_(_COMPLETION)),
        ("finals", TEXTS),  # of the answer, the samples and the clipped ones; null for a short question
    ]
)


def signal_values(row: QARow, generation: Generation | Unscored) -> Values:
    if isinstance(generation, Unscored):
        return row_values(row, generation)

    def stored(completion: Completion) -> Values:
        embeddings = [(name, vector.astype("<f4").tobytes()) for name, vector in completion.embeddings.items()]
        return vars(completion) | {"embeddings": embeddings}

    attention = generation.answer.attention
    written = [completion.written for completion in (generation.answer, *generation.samples)]
    finals = [completion.final for completion in (generation.answer, *generation.samples, *generation.clipped)]
    return row_values(row) | {
        "greedy": stored(generation.answer),
        "sampled": list(map(stored, generation.samples)),
        "clipped": list(map(stored, generation.clipped)),
        "p_true": generation.p_true,
        "alternatives": generation.answer.alternatives,
        "attention": None if attention is None else attention.tolist(),
        "cut_off": generation.answer.cut_off,
        "written": [own and stored(own) for own in written] if any(written) else None,
        "finals": finals if any(finals) else None,
    }


def generations_of(table: pa.Table) -> list[Generation | Unscored]:
    def completion(values: Values) -> Completion:
        logprobs, entropy, energy = (np.array(values[name], np.float32) for name in _STEPS)
        embeddings: Values = {name: np.frombuffer(data, "<f4") for name, data in values["embeddings"]}
        return Completion(
            values["text"],
            tuple(values["token_ids"]),
            values["length"],
            logprobs,
            entropy,
            energy,
            embeddings,
            tuple(values["ends"]),
        )

    def many(values: list[Values]) -> tuple[Completion, ...]:
        return tuple(map(completion, values))

    def answer(row: Values) -> Completion:
        steps = row.get("alternatives")
        weights = row.get("attention")
        return replace(
            completion(row["greedy"]),
            alternatives=steps and tuple(tuple(Alternative(**token) for token in step) for step in steps),
            attention=None if weights is None else np.array(weights, np.float32),
            cut_off=bool(row.get("cut_off")),
        )

    def generation(row: Values) -> Generation:
        read = [answer(row), *many(row["sampled"]), *many(row["clipped"])]
        for at, written in enumerate(row.get("written") or ()):
            read[at] = replace(read[at], written=written and completion(written))
        for at, final in enumerate(row.get("finals") or ()):
            read[at] = read[at].with_final(final)
        end = 1 + len(row["sampled"])
        return Generation(read[0], tuple(read[1:end]), tuple(read[end:]), row["p_true"])

    rows = signals_of(table).drop_columns("row").to_pylist()
    return [Unscored(row["unscored"]) if row["unscored"] else generation(row) for row in rows]


def with_cut_off(batch: pa.Table, sampling: Sampling) -> pa.Table:
    """Earlier releases did not store it. Their limit was what is now the first try's."""
    if "cut_off" in batch.column_names:
        return batch
    lengths = pc.struct_field(batch["greedy"], "length").to_pylist()
    cut_off = [
        None if length is None else row.answer is None and length >= first_try_tokens(sampling, row)
        for row, length in zip(rows_of(batch, QARow), lengths, strict=True)
    ]
    return batch.append_column("cut_off", pa.array(cut_off, FLAG))


def is_cramped(batch: pa.Table, sampling: Sampling) -> bool:
    """Whether an earlier release wrote it, and cut short an answer that must be whole."""
    if "cut_off" in batch.column_names:
        return False
    for row, generation in zip(rows_of(batch, QARow), generations_of(batch), strict=True):
        if row.needs_whole_answer and isinstance(generation, Generation):
            written = [generation.answer] if row.answer is None else []
            written += generation.samples if row.samples is None else ()
            if any(completion.length >= first_try_tokens(sampling, row) for completion in written):
                return True
    return False


def stored_questions(folder: RunFolder) -> Iterator[QARow]:
    for path in folder.batch_files(SIGNALS).values():
        yield from rows_of(read_parquet(path, ["row"]), QARow)


def signals_of(batch: pa.Table) -> pa.Table:
    return batch.select([name for name in SCHEMA.names if name in batch.column_names])
