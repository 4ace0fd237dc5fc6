"""The table `summaries/`: each text's tags, spans and risk, beside its gold labels."""

from dataclasses import asdict

import pyarrow as pa

from inside_ray.records import TextRow, Unscored
from inside_ray.results import Tagged
from inside_ray.runs.tables import FLAG, IDENTITY, NUMBER, TEXT, TEXTS, Values, identity_values
from inside_ray.taggers.judgement import Cutoffs, Judgement
from inside_ray.text.words import gold_tags

_SPAN = pa.struct([("start", pa.int64()), ("end", pa.int64()), ("tag", TEXT), ("probability", NUMBER)])
_ORIGIN = pa.struct([(name, TEXT) for name in ("id", "title", "url")])
_EVIDENCE = pa.struct([*[(name, pa.int64()) for name in ("passage", "start", "end")], *_ORIGIN])
_SENTENCE = pa.struct(
    [
        *[("start", pa.int64()), ("end", pa.int64()), ("text", TEXT)],
        *[("verdict", TEXT), ("probability", NUMBER), ("evidence", _EVIDENCE)],
        ("more_evidence", pa.list_(_EVIDENCE)),
    ]
)
TAGGED = pa.schema(
    [
        *IDENTITY,
        *[("dialogue", TEXT), ("summary", TEXT), ("words", TEXTS), ("tags", TEXTS), ("spans", pa.list_(_SPAN))],
        *[("risk", NUMBER), ("unscored", TEXT), ("flagged", FLAG), ("probabilities", pa.list_(NUMBER))],
        *[("missing_risk", NUMBER), ("reference_summary", TEXT), ("gold_tags", TEXTS), ("gold_kinds", TEXTS)],
        *[("gold_faulty", FLAG), ("gold_missing", FLAG), ("gold_spans", pa.list_(_SPAN))],
        *[("sentences", pa.list_(_SENTENCE)), ("passages", TEXTS), ("missing", pa.list_(_EVIDENCE))],
        *[("origins", pa.list_(_ORIGIN)), ("turn", pa.int64())],
    ]
)


def tagged_values(row: TextRow, judgement: Judgement | Unscored, cutoffs: Cutoffs) -> Values:
    """The result, with the row's source and labels."""
    tagged = Tagged.of(row, judgement, cutoffs)
    values = identity_values(row) | {
        "dialogue": row.source,
        "summary": tagged.text,
        "words": tagged.words,
        "unscored": tagged.unscored,
        "reference_summary": row.reference,
        "gold_tags": gold_tags(row),
        "passages": tagged.passages,
        "origins": list(map(vars, row.origins)) or None,
        "turn": row.turn,
        "gold_spans": None if row.spans is None else list(map(vars, row.spans)),
        "gold_kinds": row.kinds,
        "gold_faulty": row.faulty,
        "gold_missing": row.missing,
    }
    if tagged.unscored:
        return values
    return values | {
        "tags": tagged.tags,
        "spans": list(map(vars, tagged.spans)),
        "sentences": list(map(asdict, tagged.sentences)),
        "risk": tagged.risk,
        "flagged": tagged.flagged,
        "probabilities": tagged.probabilities,
        "missing_risk": tagged.missing_risk,
        "missing": list(map(vars, tagged.missing)),
    }
