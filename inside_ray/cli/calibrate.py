"""`calibrate`: shows what thresholds would do to a labelled run, and writes one down."""

from argparse import Namespace

from inside_ray.cli.places import writing
from inside_ray.cli.show import show_grid, show_lines
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.report.calibration import before_line, calibration_lines, coverage_grid, unfit
from inside_ray.runs.folder import ANSWERS, SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import located, write_new
from inside_ray.tasks.answers.calibrate import calibrate_run
from inside_ray.tasks.tagging.calibrate import calibrate_tagger


def calibrate(arguments: Namespace, config: Config) -> None:
    if len(config.data.sources) > 1:
        raise InsideRayError("calibrate takes one run folder")
    run = StoredRun.open(config.data.sources[0])
    resampling = Resampling(config.scoring.resamples, config.seed)
    notes: list[str] = []
    if run.folder.batch_files(SUMMARIES) and not run.folder.batch_files(ANSWERS):
        acceptance, calibration, before, notes = calibrate_tagger(run, config.calibrate, resampling)
        notes.insert(0, before_line(before, calibration))
    else:
        acceptance, calibration = calibrate_run(run, config.calibrate, resampling)
    show_grid(coverage_grid(calibration))
    lines = [*calibration_lines(calibration, config.calibrate), *notes]
    used, read = calibration.finding.rows, run.summary["rows"]["read"]
    if used < read and not acceptance.for_sentences:
        lines.append(f"These figures are of the {used:,} rows, out of {read:,}, that have a label and a score.")
    show_lines("", *lines, "")
    problem = unfit(calibration)
    if problem and arguments.out:
        raise InsideRayError(f"{arguments.out} was not written: {problem}")
    if problem:
        show_lines(f"Nothing to keep: {problem}.")
    elif arguments.out:
        with writing(path := located(arguments.out)):
            write_new(path, acceptance.to_json())
        show_lines(f"Use it with thresholds={path}")
    else:
        show_lines("Nothing was written. To keep it, add --out FILE.")
