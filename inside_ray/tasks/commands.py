"""The edge: here a command's settings are checked, and become jobs. They go no further."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from inside_ray.backends import BackendPart, choose_backend
from inside_ray.components import Fingerprint
from inside_ray.config.schema import Config, Tagging
from inside_ray.data.readout import Readout
from inside_ray.data.scan import Rows, Scan, scan_rows
from inside_ray.data.sources import Reading
from inside_ray.detectors.acceptance import cautions_of
from inside_ray.errors import InsideRayError
from inside_ray.plugins import load_plugins, plugin_fingerprint
from inside_ray.records import QARow
from inside_ray.runs.folder import Manifest, new_manifest
from inside_ray.stores import file_digest
from inside_ray.summarisers.part import SummariserPart
from inside_ray.taggers.registry import choose_tagger
from inside_ray.tasks.answers.build import build_answers, with_given_samples
from inside_ray.tasks.answers.job import AnswersJob
from inside_ray.tasks.answers.rescore import build_rescoring
from inside_ray.tasks.base import Job
from inside_ray.tasks.settings import sampler_settings, with_backend
from inside_ray.tasks.summaries import SummariesJob
from inside_ray.tasks.tagging.build import build_tagger
from inside_ray.tasks.tagging.job import BATCH_ROWS, TaggingJob

FEW_ROWS = 64  # on one machine, Ray's start would be much of such a job's time


@dataclass(frozen=True)
class Work:
    manifest: Manifest
    jobs: Sequence[Job]
    plugins: Sequence[ModuleType]
    is_light: bool = False  # whether it is done as fast, and as safely, in the command's own process
    readouts: Sequence[Readout] = ()


def prepare_eval(config: Config) -> Work:
    return prepare_rescoring(config) if config.from_run else _prepare_answers("eval", config, Reading.ANY)


def prepare_score(config: Config) -> Work:
    if config.fail_above is not None and not config.thresholds:
        raise InsideRayError(
            "--fail-above needs thresholds=FILE, from `inside-ray calibrate`, to say which answers fail"
        )
    return _prepare_answers("score", config, Reading.ANSWERS)


def prepare_rescoring(config: Config, *, keep_signals: bool = True) -> Work:
    plugins = load_plugins(config.plugins)
    config, job = build_rescoring(config, keep_signals=keep_signals)
    fingerprint = job.stored.fingerprint | job.scorer.fingerprint | _thresholds_file(config.thresholds)
    manifest = _manifest(job.stored.command, config, fingerprint, plugins)
    manifest.columns = job.stored.columns
    return Work(manifest, [job], plugins, is_light=job.pool.workers == 1 and not plugins)  # a plug-in may crash


def prepare_summarize(config: Config) -> Work:
    plugins = load_plugins(config.plugins)
    backend = choose_backend(sampler_settings(config)).pinned()
    scan = scan_rows(config.data, Reading.DIALOGUES, config.limit)
    job = _summaries_job(config, backend, scan.summaries)
    fingerprint = backend.model_fingerprint | job.fingerprint | _data(scan)
    return _work(_manifest("summarize", with_backend(config, backend), fingerprint, plugins), [job], plugins, scan)


def prepare_tag(config: Config) -> Work:
    plugins, tagger = load_plugins(config.plugins), build_tagger(config)
    fingerprint = tagger.fingerprint
    scan = scan_rows(config.data, Reading.SUMMARIES, config.limit)
    job = TaggingJob(tagger, scan.summaries, config.batch_size or BATCH_ROWS)
    manifest = _manifest("tag", with_backend(config, tagger.backend), fingerprint | _data(scan), plugins)
    return _work(manifest, [job], plugins, scan)


PREPARE = {"eval": prepare_eval, "score": prepare_score, "summarize": prepare_summarize, "tag": prepare_tag}


def _prepare_answers(command: str, config: Config, reading: Reading) -> Work:
    plugins, given_answers = load_plugins(config.plugins), reading is Reading.ANSWERS
    scan = scan_rows(config.data, reading, config.limit)
    if scan.labelled_sentences and "sentences" not in config.model_fields_set:
        config = config.replace(sentences=True)
    if scan.most_samples:
        given_answers, config = True, with_given_samples(config, scan.most_samples)
    if scan.labelled and "given" not in config.rules:
        config = config.replace(rules=("given", *config.rules))
    has_contexts = any(isinstance(row, QARow) and row.has_source for row in scan.questions.without(set()))
    config, parts = build_answers(config, given_answers=given_answers, has_contexts=has_contexts)
    if not parts.backend.writes and not scan.most_samples:
        raise InsideRayError("with no model, use `score` on a file whose rows have an answer and a list `samples`")
    fingerprint = parts.backend.fingerprint | parts.scorer.fingerprint | _thresholds_file(config.thresholds)
    if bounds := parts.bounds:
        digest = hashlib.sha256(bounds.low.tobytes() + bounds.high.tobytes()).hexdigest()
        fingerprint |= Fingerprint(digests={"thresholds file": digest})
    jobs: list[Job] = [AnswersJob(parts, scan.questions)] if scan.questions.count else []
    if scan.summaries.count:
        jobs.append(summaries := _summaries_job(config, parts.backend, scan.summaries))
        fingerprint |= summaries.fingerprint
    manifest = _manifest(command, config, fingerprint | _data(scan), plugins)
    if scan.most_samples and scan.without_samples and parts.backend.writes:
        manifest.notes.append(f"{scan.without_samples} rows bring no samples, so theirs were written by the model.")
    return _work(manifest, jobs, plugins, scan)


def _work(manifest: Manifest, jobs: Sequence[Job], plugins: Sequence[ModuleType], scan: Scan) -> Work:
    is_light = scan.questions.count + scan.summaries.count <= FEW_ROWS and not plugins
    return Work(replace(manifest, columns=scan.columns), jobs, plugins, is_light, scan.readouts)


def _summaries_job(config: Config, backend: BackendPart, dialogues: Rows) -> SummariesJob:
    summariser = SummariserPart(config.summarize, backend)
    summariser.check()
    tagger, name, chooser = choose_tagger(config.tagger, backend), config.summarize.chooser, None
    if name and name != config.tagger.name and config.summarize.candidates > 1:
        chooser = choose_tagger(Tagging(name=name), backend)
        if chooser.asks_language_model:
            raise InsideRayError(f"{name} cannot be summarize.chooser. It chooses as --tagger, with that key unset")
    if config.fail_above is not None and config.summarize.candidates > 1 and not chooser:
        raise InsideRayError(
            "--fail-above needs a tagger that did not choose the summaries. Name another in summarize.chooser"
        )
    return SummariesJob(summariser, tagger, dialogues, config.batch_size or BATCH_ROWS, chooser)


def _manifest(command: str, config: Config, fingerprint: Fingerprint, plugins: Sequence[ModuleType]) -> Manifest:
    fingerprint |= plugin_fingerprint(module.__name__ for module in plugins)
    return replace(new_manifest(command, config, fingerprint.digests), notes=cautions_of(config.thresholds))


def _data(scan: Scan) -> Fingerprint:
    return Fingerprint(digests={"data": scan.digest})


def _thresholds_file(path: str | None) -> Fingerprint:
    return Fingerprint(digests={"file of `thresholds`": file_digest(Path(path))} if path else {})
