"""`report` and `review`: commands that read finished runs, and need neither Ray nor a model."""

from argparse import Namespace
from dataclasses import replace

from inside_ray.cli.messages import plain
from inside_ray.cli.places import writing
from inside_ray.cli.show import show_grid, show_lines, show_statements
from inside_ray.config.schema import Config
from inside_ray.data.record import column_key
from inside_ray.errors import InsideRayError
from inside_ray.report.about import settings_grid
from inside_ray.report.compare import compare
from inside_ray.report.page import all_statements, render_page
from inside_ray.report.sections import main_grids
from inside_ray.runs.folder import REPORT
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import is_empty_file, located, write_new, write_whole
from inside_ray.tasks.registry import TASKS, measure, with_findings
from inside_ray.tasks.tagging.review import AGREED, agreement, export_sheet, gold_lines, read_sheet

_OUR_PAGE = b"<title>inside-ray: "


def report(arguments: Namespace, config: Config) -> None:
    runs = [StoredRun.open(name) for name in config.data.sources]
    if len({run.name for run in runs}) < len(runs):
        runs = [replace(run, name=str(run.folder.path)) for run in runs]
    if arguments.by:
        by = column_key(arguments.by)
        runs = [replace(run, summary=run.summary | measure(run, by)) for run in runs]
    runs = list(map(with_findings, runs))
    is_own_page = len(runs) == 1 and not arguments.by
    path = located(arguments.out or (runs[0].folder.path / REPORT if is_own_page else REPORT))
    path = path if path.suffix.lower() in (".html", ".htm") else path / REPORT
    comparisons = [each for run in runs[1:] for each in compare(runs[0], run, TASKS)]
    with writing(path):
        if path.exists() and not is_empty_file(path) and _OUR_PAGE not in path.read_bytes():
            raise InsideRayError(f"{path} is there already, and is no report of ours. Choose another --out")
        page = render_page(runs, TASKS, comparisons)
        write_whole(path, lambda draft: draft.write_text(page, encoding="utf-8"))
    if len(runs) > 1:
        show_grid(settings_grid(runs))
    for comparison in comparisons:
        show_grid(comparison.grid())
    for run in runs if arguments.by or not comparisons else ():
        for grid in main_grids(run.summary):
            show_grid(replace(grid, title=f"{run.name}: {grid.title}") if len(runs) > 1 else grid)
    show_statements(all_statements(runs, comparisons))
    show_lines("", f"Report: {path}")


def review(arguments: Namespace, config: Config) -> None:
    if len(config.data.sources) > 1 or not arguments.out:
        raise InsideRayError("review takes one run folder and --out. See inside-ray review --help")
    run = StoredRun.open(config.data.sources[0])
    path = located(arguments.out)
    if not arguments.sheet:
        with writing(path):
            count = export_sheet(run, path, config.review.share, config.seed)
        advice = f"Under gold, write {AGREED} or the predicted text with mended tags."
        print(plain(f"{count} texts are in {path}. {advice}"))
        return
    checked, blank = read_sheet(run, arguments.sheet, config.data)
    with writing(path):
        write_new(path, "".join(gold_lines(checked)).encode())
    print(plain(f"{len(checked)} checked texts are in {path}; {blank} were left blank."))
    for name, value in agreement(checked).items():
        print(f"{name}: {'undefined' if value is None else f'{value:.3f}'}")
