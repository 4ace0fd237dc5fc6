"""The Python API: detectors and taggers in your own process, with no Ray."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache, partial
from os import PathLike, fspath
from typing import Any
from weakref import WeakKeyDictionary

from inside_ray.config.load import Settings, build_config, flatten, upgraded
from inside_ray.config.schema import MOST_SAMPLES, NO_MODEL, Config
from inside_ray.data.summaries import source_fields
from inside_ray.detectors.acceptance import Acceptance, cautions_of, with_its_settings
from inside_ray.detectors.scorer import Scorer
from inside_ray.detectors.words import word_scores
from inside_ray.errors import InsideRayError
from inside_ray.plugins import load_plugins
from inside_ray.records import QARow, TextRow, Unscored
from inside_ray.results import Check, Results, Tagged
from inside_ray.sampling.request import Answered
from inside_ray.taggers.judgement import Cutoffs, Judgement, WordJudge, judge_rows
from inside_ray.taggers.verdicts import conclude
from inside_ray.tasks.answers.build import answers_tagger, build_answers, scorer_part, with_detectors
from inside_ray.tasks.tagging.build import build_tagger
from inside_ray.text.words import WORD

Texts = str | Sequence[str]
Passages = str | Sequence[str | Sequence[str] | None]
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
        if config.clipping.source == "bank":
            raise InsideRayError("here clipping.source is current, or precomputed with the clipping.path of a run")
        self._asked = {"detectors": config.detectors, "sentence_detectors": config.sentence_detectors}
        self._most_given = config.sampling.k if "k" in config.sampling.model_fields_set else MOST_SAMPLES
        loaded = None if named else (model, tokenizer)
        self._config, self._parts = build_answers(config, given_answers=is_for_given_answers(config), loaded=loaded)
        for caution in cautions_of(config.thresholds):
            warnings.warn(caution, stacklevel=2)
        self._helpers = self._parts.scorer.helpers()
        resolved = self._config
        self._tagger: Callable[[], WordJudge] = cache(lambda: answers_tagger(resolved).load())
        self._scorers: dict[tuple[bool, bool], Scorer] = {}  # by whether the answers, and the samples, are given
        self._users_model = None if named else model
        with self._lock():
            self._backend = self._parts.backend.load()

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
        if not self._parts.backend.writes and (answers is None or samples is None):
            raise InsideRayError("with no model, check needs answers and samples")
        asked = _texts("questions", questions)
        given = _beside("answers", answers, len(asked), optional=False)
        passages = _parts_beside(
            "contexts",
            [contexts] if isinstance(questions, str) and _is_flat(contexts) else contexts,
            len(asked),
            optional=True,
        )
        others = _samples([samples] if isinstance(questions, str) and _is_flat(samples) else samples, len(asked))
        rows = [
            QARow(
                question=question.strip(),
                answer=answer and answer.strip(),
                context="\n\n".join(context or ()).strip() or None,
                nothing_retrieved=context == (),
                samples=own,
            )
            for question, answer, context, own in zip(asked, given, passages, others, strict=True)
        ]
        results, parts = Results[Check](), self._parts
        for at in range(0, len(rows), parts.batch_rows):
            batch = rows[at : at + parts.batch_rows]
            with self._lock():
                scorer = self._scorer(answers is not None, samples is not None)
                answered = self._backend.answer(batch, parts.bounds, self_check=parts.self_check)
                results += map(partial(_check, scorer), batch, answered)
        return results

    def _lock(self) -> threading.RLock:
        """Detectors around the same loaded model share one."""
        return _LOCKS.setdefault(self if self._users_model is None else self._users_model, threading.RLock())

    def _scorer(self, given: bool, given_samples: bool) -> Scorer:
        """The default detectors are not the same for given answers as for the model's own."""
        if (given, given_samples) not in self._scorers:
            config = with_detectors(self._config.replace(**self._asked), self._parts.backend, given_answers=given)
            part = replace(scorer_part(config), k=self._most_given if given_samples else config.sampling.k)
            self._scorers[given, given_samples] = part.load(helpers=self._helpers, tagger=self._tagger)
        return self._scorers[given, given_samples]


class Tagger:
    """Which words of this text are wrong, given its source?

    `name` is a tagger's name or a trained one's folder. `settings` takes any key of the command line.
    """

    def __init__(self, name: str | PathLike[str] = "grounded", *, settings: Mapping[str, Any] | None = None) -> None:
        self._tagger = build_tagger(_config(settings, {"tagger.name": fspath(name)})).load()

    def tag(self, sources: Passages, texts: Texts, questions: Texts | None = None) -> Results[Tagged]:
        """One result for each text. A source is a text or a list of passages; a lone one serves every text.

        An empty list, from a retriever that found nothing, supports no claim. A source that is None is unscored.
        """
        summaries = _texts("texts", texts)
        if isinstance(texts, str) and _is_flat(sources):
            sources = [sources]  # type: ignore[list-item]
        passages = _parts_beside("sources", sources, len(summaries), optional=True)
        asked = _beside("questions", questions, len(summaries), optional=True)
        rows = [
            TextRow(text=summary, question=question, **source_fields(source))
            for source, summary, question in zip(passages, summaries, asked, strict=True)
        ]
        return Results(map(partial(_tagged, self._tagger.cutoffs), rows, judge_rows(self._tagger, rows)))


def share_tagger(detector: Detector, tagger: Tagger) -> None:
    """For two that were made from the same settings, and that one thread calls."""
    detector._tagger = lambda: tagger._tagger


def is_for_given_answers(config: Config) -> bool:
    """Thresholds hold for given answers or for the model's own. With none, a detector takes either."""
    return bool(config.thresholds and Acceptance.read(config.thresholds).given_answers)


def _tagged(cutoffs: Cutoffs, row: TextRow, judgement: Judgement | Unscored) -> Tagged:
    words = tuple(WORD.findall(row.text))
    if isinstance(judgement, Unscored):
        return Tagged(row.text, words, unscored=judgement.reason, passages=row.passages)
    found = conclude(row, judgement, cutoffs)
    return Tagged(
        row.text,
        words,
        tuple(found.tags),
        tuple(judgement.wrong.tolist()),
        found.spans,
        judgement.risk,
        found.flagged,
        sentences=found.sentences,
        passages=row.passages,
        missing_risk=judgement.missing,
        missing=found.missing,
    )


def _check(scorer: Scorer, row: QARow, answered: Answered | Unscored) -> Check:
    if isinstance(answered, Unscored):
        return Check(row.question, row.answer, unscored=answered.reason)
    generation = answered.generation
    found = scorer(row, generation)
    return Check(
        row.question,
        generation.answer.text,
        {name: None if isinstance(score, Unscored) else score for name, score in found.scores.items()},
        {name: score.reason for name, score in found.scores.items() if isinstance(score, Unscored)},
        tuple(sample.text for sample in generation.samples),
        word_scores(generation.answer),
        found.sentences,
        found.probability,
        found.accepted,
        cut_off=generation.answer.cut_off,
        no_verdict=found.no_verdict.reason if found.no_verdict else None,
    )


def _config(settings: Mapping[str, Any] | None, arguments: Settings) -> Config:
    """Its plug-ins are loaded."""
    given = upgraded(flatten(settings or {})) | {key: one for key, one in arguments.items() if one is not None}
    config = build_config(with_its_settings(given) if given.get("thresholds") else given)
    load_plugins(config.plugins)
    return config


def _is_flat(values: Any) -> bool:
    """Beside a lone text, a list of texts is its passages."""
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)


def _samples(values: Any, count: int) -> list[tuple[str, ...] | None]:
    if values is None:
        return [None] * count
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InsideRayError("samples should hold a list of texts for each question")
    found: list[tuple[str, ...] | None] = []
    for at, own in enumerate(values):
        if isinstance(own, str):
            raise InsideRayError(f"samples[{at}] should be a list of texts, not one text")
        texts = [] if own is None else _texts(f"samples[{at}]", own)
        if len(texts) > MOST_SAMPLES:
            raise InsideRayError(f"samples[{at}] is past the limit of {MOST_SAMPLES:,} samples")
        found.append(tuple(text.strip() for text in texts))
    if len(found) != count:
        raise InsideRayError(f"samples has {len(found)} items, but {count} are needed: one for each row")
    return found


def _texts(name: str, values: Any) -> list[str]:
    return [text or "" for text in _beside(name, values, 1 if isinstance(values, str) else None, optional=False)]


def _beside(name: str, values: Any, count: int | None, *, optional: bool) -> list[str | None]:
    found = _parts_beside(name, values, count, optional=optional)
    return [None if parts is None else "\n\n".join(parts) for parts in found]


def _parts_beside(name: str, values: Any, count: int | None, *, optional: bool) -> list[tuple[str, ...] | None]:
    """A lone text stands for all rows; where it is `optional`, a value may be None or a list of passages."""
    if count is not None and (values is None or isinstance(values, str)):
        return [None if values is None else (values,)] * count
    if not isinstance(values, Iterable) or isinstance(values, Mapping | bytes | Set):
        raise InsideRayError(f"{name} should be a text or a list of texts, not {type(values).__name__}")
    found = []
    for at, value in enumerate(values):
        parts = value if optional and isinstance(value, list | tuple) else [value]
        if not (optional and value is None) and not all(isinstance(part, str) for part in parts):
            raise InsideRayError(f"{name}[{at}] should be text, not {type(value).__name__}")
        found.append(None if value is None else tuple(parts))
    if count is not None and len(found) != count:
        raise InsideRayError(f"{name} has {len(found)} items, but {count} are needed: one for each row")
    return found
