"""The Python API: detectors and taggers in your own process, with no Ray."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from os import PathLike, fspath
from typing import Any, Self
from weakref import WeakKeyDictionary

from inside_ray.components import Locate
from inside_ray.config.load import Settings, build_config, given_settings
from inside_ray.config.schema import MOST_SAMPLES, NO_MODEL, Config
from inside_ray.data.kinds import with_kind
from inside_ray.data.passages import Passage, is_passage, text_of
from inside_ray.data.summaries import source_fields
from inside_ray.detectors.acceptance import with_its_settings
from inside_ray.detectors.scorer import Scorer
from inside_ray.errors import InsideRayError
from inside_ray.guard import Chunks, Guard, Guarded, OnFlag
from inside_ray.planning.hardware import ThisMachine
from inside_ray.planning.make import plan_detector, plan_tagger
from inside_ray.planning.placement import place
from inside_ray.planning.plan import Plan
from inside_ray.progress import portion
from inside_ray.records import QARow, TextRow, Unscored
from inside_ray.results import Check, Results, Tagged
from inside_ray.taggers.judgement import WordJudge, judge_rows
from inside_ray.tasks.answers.finals import answer_rows, as_asked

Texts = str | Sequence[str]
Source = Passage | Sequence[Passage] | None
Passages = Passage | Sequence[Source]
# A pass puts its hooks and its cache on the model, so a model serves one thread at a time.
_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


class Detector:
    """Is this answer made up?

    `model` is a name, a folder, or a loaded transformers model with its `tokenizer`; or None, where `check` is
    given the answers and their samples. `thresholds` is a file from `inside-ray calibrate`. `settings` takes any key of
    the command line, such as `{"sampling.k": 5}`. Threads may share one: their calls take turns.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        detectors: Sequence[str] | None = None,
        thresholds: str | PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        model = NO_MODEL if model is None else model
        named = isinstance(model, str | PathLike)
        if named == (tokenizer is not None):
            raise InsideRayError("give a model's name alone, or a loaded model with its tokenizer")
        name = fspath(model) if named else model.config.name_or_path
        config = _config(
            settings, {"model.name": name, "detectors": detectors, "thresholds": thresholds and fspath(thresholds)}
        )
        plan = plan_detector(config, None if named else (model, tokenizer))
        self._lock = threading.RLock() if named else _LOCKS.setdefault(model, threading.RLock())
        self._load(_placed_here(plan), str)

    @classmethod
    def from_plan(cls, plan: Plan, locate: Locate, tagger: "Tagger | None") -> Self:
        """For the server, whose plan is placed. `risk` asks `tagger`, if there is one."""
        detector = cls.__new__(cls)
        detector._lock = threading.RLock()
        detector._load(plan, locate, tagger)
        return detector

    def _load(self, plan: Plan, locate: Locate, shared: "Tagger | None" = None) -> None:
        """Second models wait for the first row that needs them."""
        assert plan.checking
        self.plan = plan
        self._job = job = plan.checking
        helpers = job.answering.scorer.helpers(locate)
        # By whether the answers, and the samples, are given.
        self._scorers: dict[tuple[bool, bool], Scorer] = {}
        for given, part in job.scorers.items():
            tagger: Callable[[], WordJudge] | None = None
            if part.tagger:
                tagger = (lambda: shared._judge) if shared else cache(partial(part.tagger.load, locate))
            self._scorers[given, False] = part.load(locate, helpers, tagger)
            self._scorers[given, True] = replace(part, k=job.most_given_samples).load(locate, helpers, tagger)
        with self._lock:
            self._backend = job.answering.backend.load(locate)

    def check(
        self,
        questions: Texts,
        answers: Texts | None = None,
        contexts: Passages | None = None,
        *,
        samples: Sequence[str] | Sequence[Sequence[str]] | None = None,
    ) -> Results[Check]:
        """One result for each question. With no `answers`, the model's own greedy ones are checked.

        `samples` has, for each question, other answers of the same system, which stand in for the model's own.
        """
        if not self._job.answering.backend.writes and (answers is None or samples is None):
            raise InsideRayError("with no model, check needs answers and samples")
        asked = _texts("questions", questions)
        given = _joined(_passages("answers", answers, len(asked), plain=True))
        is_lone = isinstance(questions, str)
        by_row = [contexts] if is_lone and _is_flat(contexts) else contexts
        passages = _passages("contexts", by_row, len(asked), is_passage)
        sampled = _samples([samples] if is_lone and _is_flat(samples) else samples, len(asked))
        rows = [
            QARow(
                question=question.strip(),
                answer=answer and answer.strip(),
                context="\n\n".join(map(text_of, context or ())).strip() or None,
                nothing_retrieved=context == (),
                samples=others,
            )
            for question, answer, context, others in zip(asked, given, passages, sampled, strict=True)
        ]
        if refusal := self._job.refusals.get(answers is not None):
            raise InsideRayError(refusal)
        scorer = self._scorers[answers is not None, samples is not None]
        size = self._job.answering.batch_rows
        batches = (rows[at : at + size] for at in range(0, len(rows), size))
        return Results(check for batch in batches for check in self._check(scorer, batch))

    def _check(self, scorer: Scorer, rows: Sequence[QARow]) -> list[Check]:
        job = self._job.answering
        rows = [as_asked(with_kind(row), job.backend) for row in rows]
        with self._lock:
            with portion(0, 0.5):
                answered = answer_rows(self._backend, job.backend, rows, job.bounds, self_check=job.self_check)
            results = list(zip(rows, answered, strict=True))
            generated = [(row, result.generation) for row, result in results if not isinstance(result, Unscored)]
            with portion(0.5, 1):
                scores = iter(scorer.batch(generated))
        return [
            Check(row.question, row.answer, unscored=result.reason)
            if isinstance(result, Unscored)
            else Check.of(row, result.generation, next(scores))
            for row, result in results
        ]


class Tagger:
    """Which words of this text are wrong, given its source?

    `name` is a tagger's name or a trained one's folder. `thresholds` is a file from `inside-ray calibrate`. `settings`
    takes any key of the command line. Threads may share one: their calls take turns.
    """

    def __init__(
        self,
        name: str | PathLike[str] | None = None,
        *,
        thresholds: str | PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        given = {"tagger.name": name and fspath(name), "thresholds": thresholds and fspath(thresholds)}
        plan = plan_tagger(_config(settings, given))
        self._load(_placed_here(plan), str)

    @classmethod
    def from_plan(cls, plan: Plan, locate: Locate) -> Self:
        """For the server, whose plan is placed."""
        tagger = cls.__new__(cls)
        tagger._load(plan, locate)
        return tagger

    def _load(self, plan: Plan, locate: Locate) -> None:
        assert plan.tagging
        self.plan = plan
        self._part = plan.tagging.tagger
        self._batch_rows = plan.tagging.batch_rows
        self._judge = self._part.load(locate)
        self._lock = threading.Lock()

    def tag(self, sources: Passages, texts: Texts, questions: Texts | None = None) -> Results[Tagged]:
        """One result for each text. A source is a text or a list of passages; a lone one serves every text.

        An empty list, from a retriever that found nothing, supports no claim. A source that is None is unscored.
        """
        given = _texts("texts", texts)
        is_lone = isinstance(texts, str) and _is_flat(sources)
        passages = _passages("sources", [sources] if is_lone else sources, len(given), is_passage)
        asked = _joined(_passages("questions", questions, len(given)))
        rows = [
            TextRow(text=text, question=question, **source_fields(source))
            for source, text, question in zip(passages, given, asked, strict=True)
        ]
        judgements = []
        for at in range(0, len(rows), self._batch_rows):
            with self._lock:
                judgements += judge_rows(self._judge, rows[at : at + self._batch_rows])
        judged = zip(rows, judgements, strict=True)
        return Results(Tagged.of(row, judgement, self._judge.cutoffs) for row, judgement in judged)

    def guard(
        self, source: Source, chunks: Chunks, question: str | None = None, *, on_flag: OnFlag = "drop"
    ) -> Guarded:
        """Passes on a streamed answer, each sentence once it is judged. Raises where one cannot be.

        A flagged sentence is dropped as in `Tagged.repaired`, or is marked, or stops the stream.
        """
        (passages,) = _passages("source", [source], 1, is_passage)
        guarded = Guarded(Guard(self._part, on_flag), chunks, lambda text: self.tag([passages], [text], question)[0])
        reader = ThreadPoolExecutor(1)
        reader.submit(self.prepare, passages)  # an error in it comes again with the first sentence
        reader.shutdown(wait=False)
        return guarded

    def prepare(self, source: Source) -> None:
        """Reads a source ahead of the texts that will be checked against it."""
        (passages,) = _passages("source", [source], 1, is_passage)
        if passages and hasattr(self._judge, "prepare"):
            with self._lock:
                self._judge.prepare(TextRow(**source_fields(passages)))


def _config(settings: Mapping[str, Any] | None, arguments: Settings) -> Config:
    given = given_settings(settings or {})
    given |= {key: value for key, value in arguments.items() if value is not None}
    return build_config(with_its_settings(given) if given.get("thresholds") else given)


def _placed_here(plan: Plan) -> Plan:
    plan = place(plan, ThisMachine())
    for note in plan.notes:
        warnings.warn(note, stacklevel=3)
    return plan


def _is_flat(values: Any) -> bool:
    """Beside a lone text, a list of texts is its passages."""
    return isinstance(values, list | tuple) and all(map(is_passage, values))


def _samples(values: Any, count: int) -> list[tuple[str, ...] | None]:
    if values is None:
        return [None] * count
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InsideRayError("samples should hold a list of texts for each question")
    rows: list[tuple[str, ...] | None] = []
    for at, samples in enumerate(values):
        if isinstance(samples, str):
            raise InsideRayError(f"samples[{at}] should be a list of texts, not one text")
        texts = [] if samples is None else _texts(f"samples[{at}]", samples)
        if len(texts) > MOST_SAMPLES:
            raise InsideRayError(f"samples[{at}] is past the limit of {MOST_SAMPLES:,} samples")
        rows.append(tuple(text.strip() for text in texts))
    if len(rows) != count:
        raise InsideRayError(f"samples has {len(rows)} items, but {count} are needed: one for each row")
    return rows


def _texts(name: str, values: Any) -> list[str]:
    count = 1 if isinstance(values, str) else None
    return [text or "" for text in _joined(_passages(name, values, count, plain=True))]


def _joined(rows: Iterable[tuple[Any, ...] | None]) -> list[str | None]:
    return [None if passages is None else "\n\n".join(passages) for passages in rows]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _passages(
    name: str, values: Any, count: int | None, fits: Callable[[Any], bool] = _is_text, *, plain: bool = False
) -> list[tuple[Any, ...] | None]:
    """For each row. A lone one stands for all rows. Unless `plain`, a value may be None or a list."""
    if count is not None and (values is None or fits(values)):
        return [None if values is None else (values,)] * count
    if not isinstance(values, Iterable) or isinstance(values, Mapping | bytes | Set):
        raise InsideRayError(f"{name} should be a text or a list of texts, not {type(values).__name__}")
    rows: list[tuple[Any, ...] | None] = []
    for at, value in enumerate(values):
        passages = value if not plain and isinstance(value, list | tuple) else [value]
        if value is None and not plain:
            rows.append(None)
        elif all(map(fits, passages)):
            rows.append(tuple(passages))
        else:
            raise InsideRayError(f"{name}[{at}] should be text, not {type(value).__name__}")
    if count is not None and len(rows) != count:
        raise InsideRayError(f"{name} has {len(rows)} items, but {count} are needed: one for each row")
    return rows
