"""The table `summaries/`: each text's tags, spans and risk, beside its gold labels."""

from dataclasses import asdict

import pyarrow as pa

from inside_ray.records import TextRow, Unscored
from inside_ray.runs.tables import FLAG, IDENTITY, NUMBER, TEXT, TEXTS, Values, identity_values
from inside_ray.taggers.judgement import Cutoffs, Judgement
from inside_ray.taggers.verdicts import conclude
from inside_ray.text.words import WORD, gold_tags

_SPAN = pa.struct([("start", pa.int64()), ("end", pa.int64()), ("tag", TEXT), ("probability", NUMBER)])
_EVIDENCE = pa.struct([(name, pa.int64()) for name in ("passage", "start", "end")])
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
    ]
)


def tagged_values(row: TextRow, judgement: Judgement | Unscored, cutoffs: Cutoffs) -> Values:
    values = identity_values(row) | {
        "dialogue": row.source,
        "summary": row.text,
        "words": WORD.findall(row.text),
        "reference_summary": row.reference,
        "gold_tags": gold_tags(row),
        "passages": row.passages,
        "gold_spans": None if row.spans is None else list(map(vars, row.spans)),
        "gold_kinds": row.kinds,
        "gold_faulty": row.faulty,
        "gold_missing": row.missing,
    }
    if isinstance(judgement, Unscored):
        return values | {"unscored": judgement.reason}
    found = conclude(row, judgement, cutoffs)
    return values | {
        "tags": found.tags,
        "spans": list(map(vars, found.spans)),
        "sentences": list(map(asdict, found.sentences)),
        "risk": judgement.risk,
        "flagged": found.flagged,
        "probabilities": judgement.wrong.tolist(),
        "missing_risk": judgement.missing,
        "missing": list(map(vars, found.missing)),
    }
