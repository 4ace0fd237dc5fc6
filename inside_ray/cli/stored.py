"""`report` and `review`: the commands that read finished runs, and need neither Ray nor a model."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from inside_ray.cli.show import console, show_grid
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.report.compare import compare
from inside_ray.report.page import render_page
from inside_ray.report.sections import by_dataset, comparison_grid, main_grid
from inside_ray.runs.folder import REPORT
from inside_ray.runs.review import AGREED, agreement, export_sheet, gold_lines, read_sheet
from inside_ray.runs.stored import StoredRun

_OUR_PAGE = b"<title>inside-ray: "


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InsideRayError(f"cannot write {path}: {error.strerror}. Choose another --out") from error


def report(arguments: Namespace, config: Config) -> None:
    runs = [StoredRun.open(name) for name in config.data.sources]
    if len({run.name for run in runs}) < len(runs):
        runs = [replace(run, name=str(run.folder.path)) for run in runs]
    path = Path(arguments.out or (runs[0].folder.path / REPORT if len(runs) == 1 else REPORT))
    path = path if path.suffix.lower() in (".html", ".htm") else path / REPORT
    comparisons = [comparison for run in runs[1:] for comparison in compare(runs[0], run)]
    with _writing(path):
        if path.exists() and _OUR_PAGE not in path.read_bytes():
            raise InsideRayError(f"{path} is there already, and is no report of ours. Choose another --out")
        path.write_text(render_page(runs, comparisons), encoding="utf-8")
    own = (main_grid(f"{run.name}: {name}", entries) for run in runs for name, entries in by_dataset(run.summary))
    for grid in map(comparison_grid, comparisons) if comparisons else own:
        show_grid(grid)
    for run in runs[1:]:
        if not any(comparison.other == run.name for comparison in comparisons):
            console().print(f"\nNote: {run.name} shares no scored row with {runs[0].name}, so nothing is paired.")
    console().print(f"\nReport: {path}", soft_wrap=True)


def review(arguments: Namespace, config: Config) -> None:
    if len(config.data.sources) > 1 or not arguments.out:
        raise InsideRayError("review takes one run folder and --out. See inside-ray review --help")
    run, path = StoredRun.open(config.data.sources[0]), Path(arguments.out)
    if not arguments.sheet:
        with _writing(path):
            count = export_sheet(run, config, path)
        print(f"{count} summaries are in {path}. Under gold, write {AGREED} or the predicted text with mended tags.")
        return
    checked, blank = read_sheet(run, config, arguments.sheet)
    with _writing(path), path.open("x", encoding="utf-8") as file:
        file.writelines(gold_lines(checked))
    print(f"{len(checked)} checked summaries are in {path}; {blank} were left blank.")
    for name, value in agreement(checked).items():
        print(f"{name}: {'undefined' if value is None else f'{value:.3f}'}")
