"""The `eval`, `score`, `summarize` and `tag` commands, from checked settings to a measured run."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import ray

from inside_ray.config.load import changed, public_settings
from inside_ray.config.schema import Config
from inside_ray.data.census import Census, take_census
from inside_ray.data.sources import Reading
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.checks import checked_detectors, checked_fitted
from inside_ray.errors import InsideRayError
from inside_ray.faithfulness.checks import checked_summariser, checked_tagger
from inside_ray.models.checks import Inputs, checked_model
from inside_ray.pipeline.answers import answer_questions
from inside_ray.pipeline.rescore import rescore
from inside_ray.pipeline.resources import Plan, plan_for
from inside_ray.pipeline.run import Outcome, Place, Run, carry_out
from inside_ray.pipeline.session import ray_session
from inside_ray.pipeline.summaries import tag_summaries
from inside_ray.runs.folder import new_manifest
from inside_ray.runs.results import measure
from inside_ray.sampling.clipping import read_bounds


def evaluate(config: Config, place: Place) -> Outcome:
    return rescore(config, place) if config.from_run else _answer("eval", config, place, Reading.ANY)


def score(config: Config, place: Place) -> Outcome:
    if config.fail_above is not None and not config.thresholds:
        raise InsideRayError(
            "--fail-above needs thresholds=FILE, from `inside-ray calibrate`, to say which answers fail"
        )
    return _answer("score", config, place, Reading.ANSWERS)


def _answer(command: str, config: Config, place: Place, reading: Reading) -> Outcome:
    config = checked_detectors(config, given_answers=reading is Reading.ANSWERS)
    census = take_census(config, reading)
    if census.labelled:
        config = changed(config, {"rules": [*["given"] * ("given" not in config.rules), *config.rules]})
    config, inputs = checked_model(config)
    inputs |= _clipping_inputs(config) | checked_fitted(config)
    return _generate(command, config, place, census, inputs)


def summarize(config: Config, place: Place) -> Outcome:
    config, inputs = checked_summariser(config)
    return _generate("summarize", config, place, take_census(config, Reading.DIALOGUES), inputs)


def tag(config: Config, place: Place) -> Outcome:
    inputs = checked_tagger(config)
    census = take_census(config, Reading.SUMMARIES)

    def work(run: Run) -> dict[str, Any]:
        with ray_session():
            tag_summaries(run, config, plan_for(config), census.summaries, write_them=False)
        return measure(run.folder, config)

    return carry_out(config, place, new_manifest("tag", config, inputs | {"data": census.digest}), work)


def _generate(command: str, config: Config, place: Place, census: Census, inputs: Inputs) -> Outcome:
    if census.summaries.count:
        if config.api.base_url and config.tagger.name == "prompted":
            raise InsideRayError("the endpoint's model would judge its own summaries. Choose another --tagger")
        inputs = checked_tagger(changed(config, {"api.base_url": None})) | inputs
    if config.model.dtype == "auto" and (begun := place.folder.begun()):
        config = changed(config, {"model.dtype": begun.settings["model.dtype"]})  # whatever the hardware now
    manifest = new_manifest(command, config, inputs | {"data": census.digest})
    return carry_out(config, place, manifest, partial(_work, config, census))


def _work(config: Config, census: Census, run: Run) -> dict[str, Any]:
    if config.thresholds and Acceptance.read(config.thresholds).given_answers != (run.manifest.command == "score"):
        run.note(
            "The thresholds come from the other of `eval` and `score`, so their promise does not cover these answers."
        )
    with ray_session():
        plan = plan_for(config)
        config = changed(config, {"model.dtype": _precision(config, plan)})
        run.manifest.settings = public_settings(config)
        run.spend()
        if census.questions.count:
            answer_questions(run, config, plan, census.questions)
        if census.summaries.count:
            if config.tagger.name in ("prompted", config.model.name):
                run.note("The model that wrote the summaries also judged them, so the tags are not independent.")
            tag_summaries(run, config, plan, census.summaries, write_them=True)
    return measure(run.folder, config)


def _clipping_inputs(config: Config) -> Inputs:
    path = config.clipping.path
    if (config.clipping.source == "precomputed") != (path is not None):
        raise InsideRayError("clipping.source=precomputed and clipping.path go together: give both, or neither")
    if path is None:
        return {}
    bounds = read_bounds(Path(path), config)
    return {"thresholds file": hashlib.sha256(bounds.low.tobytes() + bounds.high.tobytes()).hexdigest()}


def _precision(config: Config, plan: Plan) -> str:
    """Settled once, on a worker's kind of device, so that all workers and later resumes agree."""
    if config.model.dtype != "auto":
        return config.model.dtype
    return ray.get(ray.remote(_gpu_precision).options(num_cpus=0, num_gpus=1).remote()) if plan.gpus else "float32"


def _gpu_precision() -> str:
    from inside_ray.models.loading import choose_device, choose_dtype

    return str(choose_dtype("auto", choose_device("auto"))).removeprefix("torch.")
