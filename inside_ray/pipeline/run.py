"""Carries out the plan of `eval`, `score`, `summarize` or `tag`."""

from inside_ray.data.readout import lines_of
from inside_ray.detectors.acceptance import cautions_of
from inside_ray.pipeline.answers import answer, rescore
from inside_ray.pipeline.executor import Executor
from inside_ray.pipeline.open_run import Destination, Outcome, open_run
from inside_ray.pipeline.start import executor_for
from inside_ray.pipeline.texts import summarise, tag
from inside_ray.planning.placement import place
from inside_ray.planning.plan import Plan
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import measure


def run_plan(plan: Plan, destination: Destination) -> Outcome:
    """Only what the folder still lacks is done."""
    manifest = plan.manifest()
    destination.say(lines_of(plan.scan.readouts if plan.scan else []))
    destination.say(f"Warning: {caution}" for caution in cautions_of(plan.config.thresholds))
    with open_run(manifest, destination, plan.config.tracking) as run:
        if not run.is_finished:
            with executor_for(plan, run) as executor:
                run.progress.update("placing the models", 0, 0)
                plan = place(plan, executor.hardware)
                _record_placement(plan, run)
                _write_tables(plan, run, executor)
            run.progress.update("measuring", 0, 0)
            run.finish(measure(StoredRun.unfinished(run.folder, run.manifest)))
        return run.track()


def _record_placement(plan: Plan, run: Run) -> None:
    run.manifest.settings["model.dtype"] = plan.config.model.dtype
    for note in plan.notes:
        run.note(note)
    run.spend()


def _write_tables(plan: Plan, run: Run, executor: Executor) -> None:
    if plan.rescoring:
        rescore(plan.rescoring, run, executor)
        return
    assert plan.scan
    if plan.answering and plan.scan.questions.count:
        answer(plan.answering, plan.scan.questions, run, executor)
    if plan.summarising:
        summarise(plan.summarising, plan.scan.summaries, run, executor)
    if plan.tagging:
        tag(plan.tagging, plan.scan.summaries, run, executor)
