"""The `eval`, `score`, `summarize` and `tag` commands, from checked settings to a measured run."""

import hashlib
from functools import partial
from typing import Any

from inside_ray.config.load import changed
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
from inside_ray.pipeline.resources import plan_for
from inside_ray.pipeline.run import Outcome, Place, Run, carry_out
from inside_ray.pipeline.session import ray_session
from inside_ray.pipeline.sizing import sized
from inside_ray.pipeline.summaries import tag_summaries
from inside_ray.runs.folder import new_manifest
from inside_ray.runs.results import measure
from inside_ray.sampling.clipping import precomputed_bounds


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
    census, config = take_census(config, Reading.SUMMARIES), _with_stored_precision(config, place)

    def work(run: Run) -> dict[str, Any]:
        with ray_session():
            prompted = config.tagger.name == "prompted"
            own, plan = sized(run, config, beside_tagger=False) if prompted else (config, plan_for(config, split=False))
            tag_summaries(run, own, plan, census.summaries, write_them=False)
        return measure(run.folder, config)

    return carry_out(config, place, new_manifest("tag", config, inputs | {"data": census.digest}), work)


def _generate(command: str, config: Config, place: Place, census: Census, inputs: Inputs) -> Outcome:
    if census.summaries.count:
        if config.api.base_url and config.tagger.name == "prompted":
            raise InsideRayError("the endpoint's model would judge its own summaries. Choose another --tagger")
        inputs = checked_tagger(changed(config, {"api.base_url": None})) | inputs
    config = _with_stored_precision(config, place)
    manifest = new_manifest(command, config, inputs | {"data": census.digest})
    return carry_out(config, place, manifest, partial(_work, config, census))


def _work(config: Config, census: Census, run: Run) -> dict[str, Any]:
    if config.thresholds and Acceptance.read(config.thresholds).given_answers != (run.manifest.command == "score"):
        run.note(
            "The thresholds come from the other of `eval` and `score`, so their promise does not cover these answers."
        )
    with ray_session():
        config, plan = sized(run, config, beside_tagger=bool(census.summaries.count))
        if census.questions.count:
            answer_questions(run, config, plan, census.questions)
        if census.summaries.count:
            if config.tagger.name in ("prompted", config.model.name):
                run.note("The model that wrote the summaries also judged them, so the tags are not independent.")
            tag_summaries(run, config, plan, census.summaries, write_them=True)
    return measure(run.folder, config)


def _clipping_inputs(config: Config) -> Inputs:
    if not (bounds := precomputed_bounds(config)):
        return {}
    return {"thresholds file": hashlib.sha256(bounds.low.tobytes() + bounds.high.tobytes()).hexdigest()}


def _with_stored_precision(config: Config, place: Place) -> Config:
    """A resumed run keeps it, whatever the hardware is now."""
    begun = place.folder.begun() if config.model.dtype == "auto" else None
    return changed(config, {"model.dtype": begun.settings["model.dtype"]}) if begun else config
