"""A `Tagger` and a `Detector`, on the rows of many requests at once."""

import logging
import traceback
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from inside_ray.api import Detector, Tagger
from inside_ray.components import Locate
from inside_ray.errors import InsideRayError
from inside_ray.planning.plan import Plan
from inside_ray.results import Check
from inside_ray.serving.messages import CheckRequest, Failure, FieldRule, ReadAhead, Reply, Row, TagReply, TagRequest

_JSON: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (TagReply, Check)}
_FIRST_TAG = TagRequest(source="The shop opens at nine.", text="The shop opens at ten.")
# It brings its samples, so no endpoint is asked.
_FIRST_CHECK = CheckRequest(question="When does the shop open?", answer="At ten", samples=["At nine", "At ten"])


class Models:
    def __init__(self, plan: Plan, locate: Locate = str) -> None:
        """From a placed plan. A first row of each kind brings in what loads on first use."""
        self._tagger = Tagger.from_plan(plan, locate) if plan.tagging else None
        self._detector = Detector.from_plan(plan, locate, self._tagger) if plan.checking else None
        if plan.tagging and not (plan.tagging.tagger.asks_language_model and plan.config.api.base_url):
            self.results([_FIRST_TAG])
        if plan.checking and not any(rule.refuses(_FIRST_CHECK) for rule in field_rules(plan)):
            self.results([_FIRST_CHECK])

    def replies(self, requests: Sequence[Sequence[Row]]) -> list[Reply]:
        """If they fail together, each is tried alone, so that a request fails for its own fault only."""
        try:
            results = iter(self.results([row for rows in requests for row in rows]))
        except Exception as error:
            if len(requests) > 1:
                return [reply for rows in requests for reply in self.replies([rows])]
            return [_failure(error)]
        return [[next(results) for _ in rows] for rows in requests]

    def results(self, rows: Sequence[Row]) -> list[bytes]:
        """One call of the library for each kind of row."""
        kinds: dict[tuple[bool, ...], list[int]] = {}
        replies = {}
        for at, row in enumerate(rows):
            if isinstance(row, ReadAhead):
                assert self._tagger
                self._tagger.prepare(row.source)
                replies[at] = b"null"
                continue
            kind: tuple[bool, ...] = () if isinstance(row, TagRequest) else (row.answer is None, row.samples is None)
            kinds.setdefault(kind, []).append(at)
        for kind, places in kinds.items():
            alike: list[Any] = [rows[at] for at in places]
            for at, result in zip(places, self._check(alike) if kind else self._tag(alike), strict=True):
                replies[at] = _JSON[type(result)].dump_json(result)
        return [replies[at] for at in range(len(rows))]

    def _tag(self, rows: list[TagRequest]) -> list[TagReply]:
        assert self._tagger
        questions: list[Any] = [row.question for row in rows]
        found = self._tagger.tag([row.source for row in rows], [row.text for row in rows], questions)
        return [TagReply.of_result(tagged) for tagged in found]

    def _check(self, rows: list[CheckRequest]) -> list[Check]:
        assert self._detector
        answers = None if rows[0].answer is None else [row.answer or "" for row in rows]
        samples = None if rows[0].samples is None else [row.samples or [] for row in rows]
        questions, contexts = [row.question for row in rows], [row.context for row in rows]
        return self._detector.check(questions, answers, contexts, samples=samples)


def _failure(error: Exception) -> Failure:
    """An error's message may quote the user's text, so only its kind and its place are logged."""
    if isinstance(error, InsideRayError):  # such as an endpoint that is down
        return Failure(503, str(error))
    places = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("A request failed with %s, at:\n%s", type(error).__name__, places)
    return Failure(500, f"the models failed on this request ({type(error).__name__})")


def field_rules(plan: Plan) -> list[FieldRule]:
    """For the rows to check."""
    if not (job := plan.checking):
        return []
    if not job.answering.backend.writes:
        return [FieldRule(name, True, "Field required: the server has no model") for name in ("answer", "samples")]
    if False in job.refusals:
        return [FieldRule("answer", True, "Field required: the server's thresholds hold for given answers")]
    if True in job.refusals:
        return [FieldRule("answer", False, f"On a given answer, {job.refusals[True]}")]
    return []
