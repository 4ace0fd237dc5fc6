"""Makes the `Plan` of each command, of the Python API and of the server.

It finds the user's mistakes as far as that takes no model, and needs no hardware.
"""

from dataclasses import replace

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.schema import Config
from inside_ray.data.scan import scan_rows
from inside_ray.data.sources import Reading
from inside_ray.detectors.acceptance import cautions_of
from inside_ray.errors import InsideRayError
from inside_ray.planning import defaults, parts
from inside_ray.planning.hardware import check_unsplit
from inside_ray.planning.plan import Plan, Summarising
from inside_ray.planning.rescoring import rescoring
from inside_ray.plugins import load_plugins
from inside_ray.records import QARow
from inside_ray.runs.folder import Manifest
from inside_ray.taggers.registry import PromptedPart


def make_plan(command: str, config: Config, begun: Manifest | None = None, *, keep_signals: bool = True) -> Plan:
    """For `eval`, `score`, `summarize` and `tag`. `begun` is the run that it is to go on with."""
    if config.executor == "local" and max(config.workers or 1, config.max_workers or 1) > 1:
        raise InsideRayError("executor=local has one worker. For more, leave executor unset")
    if command == "score" and config.fail_above is not None and not config.thresholds:
        raise InsideRayError(
            "--fail-above needs thresholds=FILE, from `inside-ray calibrate`, to say which answers fail"
        )
    plan = _with_no_job(command, defaults.as_begun(config, begun))
    if command == "tag":
        return _tag(plan)
    if command == "summarize":
        return _summarize(plan)
    if command == "eval" and config.from_run:
        config, job = rescoring(plan.config, keep_signals=keep_signals)
        return replace(plan, command=job.stored.command, config=config, rescoring=job)
    return _answer(plan)


def draft_plan(config: Config) -> Plan:
    """The settings of `eval`, as far as they can be resolved with no data and no access to the model."""
    plan = _with_no_job("eval", defaults.for_kinds(defaults.for_long_answers(config), set()))
    backend = choose_backend(sampler_settings(plan.config))
    return replace(plan, config=defaults.with_detectors(plan.config, backend, given_answers=False))


def plan_detector(config: Config, loaded: parts.Loaded | None = None) -> Plan:
    plan = _with_no_job("check", config)
    config, job = parts.checking(config, loaded)
    return replace(plan, config=config, checking=job)


def plan_tagger(config: Config) -> Plan:
    return _with_tagging(_with_no_job("tag", config))


def plan_server(config: Config) -> Plan:
    """An endpoint is the proxy's upstream and the detector's, and the tagger's too if that asks one."""
    routes = config.served_routes
    is_for_chat = config.serve.on_flag != "report" or config.serve.exchanges
    if (is_for_chat or "chat" in routes) and not config.api.base_url:
        raise InsideRayError("the route chat needs a model to pass requests on to. Name it with api.base_url=URL")
    if is_for_chat and "chat" not in routes:
        raise InsideRayError("serve.on_flag and serve.exchanges are for the route chat. Add it to serve.routes")
    has_tagger = "tag" in routes or "chat" in routes
    plan = _with_no_job("serve", config)
    if "check" in routes:
        is_the_taggers = has_tagger and parts.has_tagger_threshold(config)
        plan = replace(plan_detector(config.replace(thresholds=None) if is_the_taggers else config), notes=plan.notes)
    if has_tagger:
        job = parts.tagging(config)
        _ = job.fingerprint  # it checks that the models are there
        plan = replace(plan, tagging=job)
    return replace(plan, command="serve")


def _with_no_job(command: str, config: Config) -> Plan:
    plugins = tuple(module.__name__ for module in load_plugins(config.plugins))
    return Plan(command, config, plugins, notes=tuple(cautions_of(config.thresholds)))


def _tag(plan: Plan) -> Plan:
    plan = _with_tagging(plan)
    config = plan.config
    if plan.tagging and not plan.tagging.tagger.asks_language_model:
        check_unsplit(config.model)
    return replace(plan, scan=scan_rows(config.data, Reading.SUMMARIES, config.limit, config.draw))


def _with_tagging(plan: Plan) -> Plan:
    config = plan.config
    if config.thresholds and not parts.has_tagger_threshold(config):
        raise InsideRayError(f"{config.thresholds} is a detector's threshold. Calibrate a run of `tag`")
    job = parts.tagging(config)
    if isinstance(job.tagger, PromptedPart):
        config = defaults.with_backend(config, job.tagger.backend)
    elif config.api.base_url:
        raise InsideRayError(f"an endpoint is for --tagger prompted; {config.tagger.name} would not ask it")
    return replace(plan, config=config, tagging=job)


def _summarize(plan: Plan) -> Plan:
    backend = choose_backend(sampler_settings(plan.config)).pinned()
    config = defaults.with_backend(plan.config, backend)
    scan = scan_rows(config.data, Reading.DIALOGUES, config.limit, config.draw)
    return _with_summarising(replace(plan, config=config, scan=scan), parts.summarising(config, backend))


def _with_summarising(plan: Plan, job: Summarising) -> Plan:
    notes = plan.notes
    if job.tagger.asks_language_model or plan.config.tagger.name == plan.config.model.name:
        notes += ("The model that wrote the summaries also judged them, so the tags are not independent.",)
    return replace(plan, summarising=job, notes=notes)


def _answer(plan: Plan) -> Plan:
    """`score`, and `eval`, which also summarises any dialogues among its data."""
    is_score = plan.command == "score"
    reading = Reading.ANSWERS if is_score else Reading.ANY
    scan = scan_rows(plan.config.data, reading, plan.config.limit, plan.config.draw)
    config, job = parts.answering(
        defaults.for_data(defaults.for_kinds(plan.config, scan.kinds), scan),
        kinds=scan.kinds,
        given_answers=is_score or scan.most_samples > 0,
        has_contexts=any(isinstance(row, QARow) and row.has_source for row in scan.questions.without(set())),
    )
    if not job.backend.writes and not scan.most_samples:
        raise InsideRayError("with no model, use `score` on a file whose rows have an answer and a list `samples`")
    notes = plan.notes
    if job.backend.writes and scan.most_samples and scan.without_samples:
        notes += (f"{scan.without_samples} rows bring no samples, so theirs were written by the model.",)
    plan = replace(plan, config=config, scan=scan, notes=notes, answering=job)
    if scan.summaries.count:
        return _with_summarising(plan, parts.summarising(config, job.backend))
    return plan
