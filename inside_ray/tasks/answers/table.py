"""The table `answers/`: each question's answer, scores and verdicts."""

import hashlib
from dataclasses import asdict

import pyarrow as pa

from inside_ray.detectors.scorer import ScorerPart, Scores
from inside_ray.metrics.rules import FINAL_ANSWER
from inside_ray.records import Generation, QARow
from inside_ray.results import Check
from inside_ray.runs.tables import FLAG, IDENTITY, NUMBER, TEXT, TEXTS, Values, identity_values

_PLACE = [("start", pa.int64()), ("end", pa.int64())]
_SENTENCE = pa.struct(
    [
        *[("text", TEXT), *_PLACE, ("surprise", NUMBER), ("disagreement", NUMBER), ("probability", NUMBER)],
        ("blamed", pa.list_(pa.struct([*_PLACE, ("text", TEXT)]))),
        ("evidence", pa.struct([("sample", pa.int64()), *_PLACE, ("text", TEXT)])),
        *[("by_sample", pa.list_(NUMBER)), ("scores", pa.map_(TEXT, NUMBER)), ("reasons", TEXTS)],
        *[("accepted", FLAG), ("made_up", FLAG)],  # the last is the user's label
    ]
)


def answers_schema(scorer: ScorerPart) -> pa.Schema:
    columns = [*IDENTITY, ("question", TEXT), ("context", TEXT), ("references", TEXTS)]
    columns += [("answer", TEXT), ("cut_off", FLAG), ("abstained", FLAG), ("samples", TEXTS)]
    if FINAL_ANSWER in scorer.rules:
        columns.append((FINAL_ANSWER, TEXT))
    if scorer.clipped:
        columns.append(("clipped_samples", TEXTS))
    if scorer.sentences:
        columns.append(("sentences", pa.list_(_SENTENCE)))
    if scorer.thresholds:
        columns += [("probability", NUMBER), ("accepted", FLAG)]
    columns += [(f"score_{method}", NUMBER) for method in scorer.methods]
    columns += [(f"match_{rule}", NUMBER) for rule in scorer.rules]
    columns += [(f"correct_{rule}", FLAG) for rule in scorer.rules]
    return pa.schema([*columns, ("unscored", TEXT), ("reasons", TEXTS), ("passage", TEXT)])


def question_values(row: QARow) -> Values:
    return identity_values(row) | {
        "question": row.question,
        "context": "" if row.nothing_retrieved else row.context,
        "references": row.references,
        "answer": row.answer,
        "passage": row.context and hashlib.sha256(row.context.encode()).hexdigest()[:16],
        "reasons": [],
    }


def score_values(row: QARow, generation: Generation, scores: Scores, k: int) -> Values:
    """The result, with what the rules and the row's labels say of it."""
    check = Check.of(row, generation, scores)
    labels = row.sentence_labels or [None] * len(check.sentences)
    reasons = dict(check.reasons)
    if check.no_verdict and check.no_verdict not in reasons.values():
        reasons["verdict"] = check.no_verdict
    reasons |= {f"rule {name}": why.reason for name, why in scores.unjudged.items()}
    labelled = zip(check.sentences, labels, strict=False)
    return {
        "answer": check.answer if row.answer is None or not check.sentences else row.answer,
        "cut_off": check.cut_off,
        "abstained": check.abstained,
        FINAL_ANSWER: check.final_answer,
        "samples": check.samples[:k],
        "clipped_samples": [sample.text for sample in generation.clipped[:k]],
        "sentences": [asdict(sentence) | {"made_up": label} for sentence, label in labelled],
        "probability": check.probability,
        "accepted": check.accepted,
        **{f"score_{name}": score for name, score in check.scores.items()},
        **{f"match_{rule}": match for rule, match in scores.matches.items()},
        **{f"correct_{rule}": correct for rule, correct in scores.correct.items()},
        "reasons": [f"{name}: {reason}" for name, reason in reasons.items()],
    }
