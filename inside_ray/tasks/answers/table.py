"""The table `answers/`: each question's answer, scores and verdicts."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict

import pyarrow as pa

from inside_ray.detectors.scorer import ScorerPart, Scores
from inside_ray.records import Completion, Generation, QARow, Unscored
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
    columns += [("answer", TEXT), ("cut_off", FLAG), ("samples", TEXTS)]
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
    passage = row.context and hashlib.sha256(row.context.encode()).hexdigest()[:16]
    context = "" if row.nothing_retrieved else row.context
    own = {"question": row.question, "context": context, "references": row.references, "answer": row.answer}
    return identity_values(row) | own | {"passage": passage, "reasons": []}


def score_values(row: QARow, generation: Generation, scores: Scores, k: int) -> Values:
    def texts(completions: Sequence[Completion]) -> list[str]:
        return [completion.text for completion in completions[:k]]

    labels = row.sentence_labels or [None] * len(scores.sentences)
    unscored = {name: score for name, score in scores.scores.items() if isinstance(score, Unscored)}
    if scores.no_verdict and scores.no_verdict not in unscored.values():
        unscored["verdict"] = scores.no_verdict
    return {
        "cut_off": generation.answer.cut_off,
        "answer": generation.answer.text if row.answer is None or not scores.sentences else row.answer,
        "samples": texts(generation.samples),
        "sentences": [asdict(one) | {"made_up": label} for one, label in zip(scores.sentences, labels, strict=False)],
        "probability": scores.probability,
        "accepted": scores.accepted,
        "clipped_samples": texts(generation.clipped),
        **{f"score_{name}": score for name, score in scores.scores.items() if not isinstance(score, Unscored)},
        **{f"match_{rule}": match for rule, match in scores.matches.items()},
        **{f"correct_{rule}": correct for rule, correct in scores.correct.items()},
        "reasons": [f"{name}: {score.reason}" for name, score in unscored.items()],
    }
