"""`calibrate`: shows what thresholds would do to a labelled run, and writes one down."""

from argparse import Namespace

from inside_ray.cli.messages import plain
from inside_ray.cli.places import writing
from inside_ray.cli.show import console, show_grid
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.report.calibration import calibration_lines, coverage_grid
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import located
from inside_ray.tasks.answers.calibrate import calibrate_run


def calibrate(arguments: Namespace, config: Config) -> None:
    if len(config.data.sources) > 1:
        raise InsideRayError("calibrate takes one run folder")
    run, resampling = StoredRun.open(config.data.sources[0]), Resampling(config.scoring.resamples, config.seed)
    acceptance, found = calibrate_run(run, config.calibrate, resampling)
    if not arguments.out:
        ending = "Nothing was written. To keep a threshold, add --out FILE."
    else:
        with writing(path := located(arguments.out)), path.open("xb") as file:
            file.write(acceptance.to_json())
        if acceptance.accepts_nothing:
            ending = f"Warning: {path} was written, but it accepts nothing."
        elif not acceptance.beats_chance and not acceptance.promise:
            ending = f"{path} was written, but do not rely on it."
        else:
            ending = f"Use it with thresholds={path}"
    show_grid(coverage_grid(found))
    console().print(
        "\n".join(map(plain, ["", *calibration_lines(found, config.calibrate), "", ending])), soft_wrap=True
    )
