"""The columns of a run's Parquet tables, and the way from typed records to their rows and back."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from inside_ray.config.schema import Config
from inside_ray.detectors.scorer import Scores, methods_of
from inside_ray.faithfulness.tagger import Judgement, Thresholds, decide
from inside_ray.faithfulness.words import WORD, gold_tags
from inside_ray.metrics.rouge import ROUGE_KINDS
from inside_ray.records import Completion, Generation, QARow, Row, SummaryRow, Unscored, Written

R = TypeVar("R", bound=Row)
Values = dict[str, Any]
_JSON: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (QARow, SummaryRow)}
_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
_TEXTS = pa.list_(_TEXT)
_IDENTITY = [("id", _TEXT), ("dataset", _TEXT), ("position", pa.int64())]
_STEPS = ("logprobs", "entropy", "energy")
_COMPLETION = pa.struct(
    [
        *[("text", _TEXT), ("token_ids", pa.list_(pa.int32())), ("length", pa.int32())],
        ("ends", pa.list_(pa.int32())),
        *[(name, pa.list_(pa.float32())) for name in _STEPS],
        ("embeddings", pa.map_(_TEXT, pa.binary())),  # little-endian float32
    ]
)
_SPAN = pa.struct([("start", pa.int64()), ("end", pa.int64()), ("tag", _TEXT), ("probability", _NUMBER)])
_SENTENCE = pa.struct(
    [("text", _TEXT), ("start", pa.int64()), ("end", pa.int64()), ("surprise", _NUMBER), ("disagreement", _NUMBER)]
)

# Rows on their way to an actor. `row` is the whole record as JSON.
ROWS = pa.schema([*_IDENTITY, ("row", _TEXT), ("unscored", _TEXT)])
SIGNALS = pa.schema(
    [
        *ROWS,
        ("greedy", _COMPLETION),
        ("sampled", pa.list_(_COMPLETION)),
        ("clipped", pa.list_(_COMPLETION)),
        ("p_true", _NUMBER),
    ]
)
TAGGED = pa.schema(
    [
        *_IDENTITY,
        *[
            ("dialogue", _TEXT),
            ("summary", _TEXT),
            ("words", _TEXTS),
            ("tags", _TEXTS),
            ("spans", pa.list_(_SPAN)),
        ],
        *[("risk", _NUMBER), ("unscored", _TEXT), ("flagged", _FLAG), ("probabilities", pa.list_(_NUMBER))],
        *[
            ("missing_risk", _NUMBER),
            ("reference_summary", _TEXT),
            ("gold_tags", _TEXTS),
            ("gold_kinds", _TEXTS),
        ],
        *[("gold_faulty", _FLAG), ("gold_missing", _FLAG)],
    ]
)
WRITTEN = pa.schema(
    [("output", _TEXT), ("cut_off", _FLAG), ("well_formed", _FLAG), ("own_tags", _TEXTS), ("explanation", _TEXT)]
)
_AT_TIMES = ("output", "accepted")  # columns whose presence says what kind of run it is
ROUGE = pa.schema([(kind, _NUMBER) for kind in ROUGE_KINDS])


def answers_schema(config: Config, methods: Iterable[str] = ()) -> pa.Schema:
    clipped = [("clipped_samples", _TEXTS)] if config.clipping.source != "off" else []
    return pa.schema(
        [
            *_IDENTITY,
            *[
                ("question", _TEXT),
                ("context", _TEXT),
                ("references", _TEXTS),
                ("answer", _TEXT),
                ("samples", _TEXTS),
            ],
            *clipped,
            *([("sentences", pa.list_(_SENTENCE))] if config.sentences else []),
            *([("probability", _NUMBER), ("accepted", _FLAG)] if config.thresholds else []),
            *[(f"score_{method}", _NUMBER) for method in methods or methods_of(config)],
            *[(f"match_{rule}", _NUMBER) for rule in dict.fromkeys(config.rules)],
            *[(f"correct_{rule}", _FLAG) for rule in dict.fromkeys(config.rules)],
            *[("unscored", _TEXT), ("reasons", _TEXTS), ("passage", _TEXT)],
        ]
    )


def finished(batch: pa.Table, schema: pa.Schema, extra: Sequence[str]) -> pa.Table:
    """The columns of `schema`, then the user's own. One whose name could be taken for ours gets `input_` before it."""
    table = batch.select(schema.names)
    values = [dict(json.loads(row)["extra"]) for row in batch["row"].to_pylist()] if extra else []
    for key in extra:
        name = key
        while name in (*table.column_names, *_AT_TIMES) or name.startswith(("score_", "match_", "correct_")):
            name = f"input_{name}"
        table = table.append_column(name, pa.array([own.get(key) for own in values], _TEXT))
    return table


def empty(schema: pa.Schema, extra: Sequence[str]) -> pa.Schema:
    """The columns that `finished` gives."""
    return finished(schema.append(ROWS.field("row")).empty_table(), schema, extra).schema


def table_of(rows: Iterable[Values], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema)


def _identity(row: Row) -> Values:
    return {"id": row.id, "dataset": row.dataset, "position": row.position}


def row_values(row: Row, unscored: Unscored | None = None) -> Values:
    return _identity(row) | {
        "row": _JSON[type(row)].dump_json(row).decode(),
        "unscored": unscored and unscored.reason,
    }


def rows_of(table: pa.Table, kind: type[R]) -> list[R]:
    return [_JSON[kind].validate_json(text) for text in table["row"].to_pylist()]


def signal_values(row: QARow, generation: Generation | Unscored) -> Values:
    if isinstance(generation, Unscored):
        return row_values(row, generation)

    def stored(completion: Completion) -> Values:
        embeddings = [(name, vector.astype("<f4").tobytes()) for name, vector in completion.embeddings.items()]
        return vars(completion) | {"embeddings": embeddings}

    sampled, clipped = (list(map(stored, group)) for group in (generation.samples, generation.clipped))
    return row_values(row) | {
        "greedy": stored(generation.answer),
        "sampled": sampled,
        "clipped": clipped,
        "p_true": generation.p_true,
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

    return [
        Unscored(row["unscored"])
        if row["unscored"]
        else Generation(completion(row["greedy"]), many(row["sampled"]), many(row["clipped"]), row["p_true"])
        for row in table.select(["unscored", "greedy", "sampled", "clipped", "p_true"]).to_pylist()
    ]


def question_values(row: QARow) -> Values:
    passage = row.context and hashlib.sha256(row.context.encode()).hexdigest()[:16]
    own = {"question": row.question, "context": row.context, "references": row.references, "answer": row.answer}
    return _identity(row) | own | {"passage": passage, "reasons": []}


def score_values(generation: Generation, scores: Scores, k: int) -> Values:
    def texts(completions: Sequence[Completion]) -> list[str]:
        return [completion.text for completion in completions[:k]]

    return {
        "answer": generation.answer.text,
        "samples": texts(generation.samples),
        "sentences": list(map(vars, scores.sentences)),
        "probability": scores.probability,
        "accepted": scores.accepted,
        "clipped_samples": texts(generation.clipped),
        **{f"score_{name}": score for name, score in scores.scores.items() if not isinstance(score, Unscored)},
        **{f"match_{rule}": match for rule, match in scores.matches.items()},
        **{f"correct_{rule}": correct for rule, correct in scores.correct.items()},
        "reasons": [f"{name}: {score.reason}" for name, score in scores.scores.items() if isinstance(score, Unscored)],
    }


def written_values(row: SummaryRow, written: Written | Unscored) -> Values:
    if isinstance(written, Unscored):
        return row_values(row, written)
    return row_values(replace(row, summary=written.summary)) | vars(written)


def tagged_values(row: SummaryRow, judgement: Judgement | Unscored, thresholds: Thresholds) -> Values:
    values = _identity(row) | {
        "dialogue": row.dialogue,
        "summary": row.summary,
        "words": WORD.findall(row.summary),
        "reference_summary": row.reference,
        "gold_tags": gold_tags(row),
        "gold_kinds": row.kinds,
        "gold_faulty": row.faulty,
        "gold_missing": row.missing,
    }
    if isinstance(judgement, Unscored):
        return values | {"unscored": judgement.reason}
    tags, spans = decide(row.summary, judgement, thresholds)
    return values | {
        "tags": tags,
        "spans": list(map(vars, spans)),
        "risk": judgement.risk,
        "flagged": judgement.risk >= thresholds.summary,
        "probabilities": judgement.wrong.tolist(),
        "missing_risk": judgement.missing,
    }
