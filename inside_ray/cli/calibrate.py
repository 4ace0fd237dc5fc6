"""`calibrate`: shows what thresholds would do to a labelled run, and writes one down."""

from argparse import Namespace

from inside_ray.cli.messages import plain
from inside_ray.cli.places import writing
from inside_ray.cli.show import console, show_grid
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.report.calibration import calibration_lines, coverage_grid, unfit
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import located, write_new
from inside_ray.tasks.answers.calibrate import calibrate_run


def calibrate(arguments: Namespace, config: Config) -> None:
    if len(config.data.sources) > 1:
        raise InsideRayError("calibrate takes one run folder")
    run, resampling = StoredRun.open(config.data.sources[0]), Resampling(config.scoring.resamples, config.seed)
    acceptance, found = calibrate_run(run, config.calibrate, resampling)
    show_grid(coverage_grid(found))
    lines = list(calibration_lines(found, config.calibrate))
    used, read = found.finding.wrong + found.finding.right, run.summary["rows"]["read"]
    if used < read and not acceptance.for_sentences:
        lines.append(f"These figures are of the {used:,} rows, out of {read:,}, that have a label and a score.")
    console().print("\n".join(map(plain, ["", *lines, ""])), soft_wrap=True)
    problem = unfit(found)
    if not arguments.out:
        ending = f"Nothing to keep: {problem}." if problem else "Nothing was written. To keep it, add --out FILE."
    elif problem:
        raise InsideRayError(f"{arguments.out} was not written: {problem}")
    else:
        with writing(path := located(arguments.out)):
            write_new(path, acceptance.to_json())
        ending = f"Use it with thresholds={path}"
    console().print(plain(ending), soft_wrap=True)
