"""The `eval`, `summarize` and `tag` commands, from checked settings to a measured run."""

from functools import partial
from typing import Any

import ray

from inside_ray.config.load import changed, public_settings
from inside_ray.config.schema import Config
from inside_ray.data.census import Census, take_census
from inside_ray.data.sources import Reading
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.answers import answer_questions
from inside_ray.pipeline.checks import (
    check_scoring,
    checked_clipping,
    checked_model,
    checked_summariser,
    checked_tagger,
)
from inside_ray.pipeline.rescore import rescore
from inside_ray.pipeline.resources import Plan, plan_for
from inside_ray.pipeline.run import Outcome, Place, Run, carry_out
from inside_ray.pipeline.session import ray_session
from inside_ray.pipeline.summaries import tag_summaries
from inside_ray.runs.folder import new_manifest
from inside_ray.runs.results import measure


def evaluate(config: Config, place: Place) -> Outcome:
    if config.from_run:
        return rescore(config, place)
    if config.api.base_url:
        raise InsideRayError("eval needs a local model, for its hidden states. api.base_url is for `inside-ray tag`")
    check_scoring(config)
    census = take_census(config)
    config, inputs = checked_model(config, place.folder.begun())
    inputs |= {"data": census.digest} | checked_clipping(config)
    inputs |= checked_tagger(config) if census.summaries.count else {}

    return carry_out(config, place, new_manifest("eval", config, inputs), partial(_generate, config, census))


def summarize(config: Config, place: Place) -> Outcome:
    config, inputs = checked_summariser(config, place.folder.begun())
    if config.api.base_url and config.tagger.name == "prompted":
        raise InsideRayError("the endpoint's model would judge its own summaries. Choose another --tagger")
    inputs = checked_tagger(changed(config, {"api.base_url": None})) | inputs
    census = take_census(config, Reading.DIALOGUES)
    manifest = new_manifest("summarize", config, inputs | {"data": census.digest})
    return carry_out(config, place, manifest, partial(_generate, config, census))


def _generate(config: Config, census: Census, run: Run) -> dict[str, Any]:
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


def tag(config: Config, place: Place) -> Outcome:
    inputs = checked_tagger(config)
    census = take_census(config, Reading.SUMMARIES)

    def work(run: Run) -> dict[str, Any]:
        with ray_session():
            tag_summaries(run, config, plan_for(config), census.summaries, write_them=False)
        return measure(run.folder, config)

    return carry_out(config, place, new_manifest("tag", config, inputs | {"data": census.digest}), work)


def _precision(config: Config, plan: Plan) -> str:
    """Settled once, on a worker's kind of device, so that all workers and later resumes agree."""
    if config.model.dtype != "auto":
        return config.model.dtype
    return ray.get(ray.remote(_gpu_precision).options(num_cpus=0, num_gpus=1).remote()) if plan.gpus else "float32"


def _gpu_precision() -> str:
    from inside_ray.models.loading import choose_device, choose_dtype

    return str(choose_dtype("auto", choose_device("auto"))).removeprefix("torch.")
