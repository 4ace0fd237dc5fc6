"""`review`: people label a run's rows, in a browser or in a spreadsheet. It needs neither Ray nor a model."""

import os
import sys
import threading
import webbrowser
from argparse import Namespace
from collections import Counter

from inside_ray.cli.places import writing
from inside_ray.cli.show import show_lines, show_statements
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.runs.locks import holding
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import located, write_new
from inside_ray.tasks.tagging.labels import Label, Review
from inside_ray.tasks.tagging.rate import true_rate_statements
from inside_ray.tasks.tagging.review import AGREED, Sheet, agreement, export_sheet, read_sheet

UNATTENDED_SECONDS = 60.0  # that a page waits to be opened, where there is no terminal to stop it from


def review(arguments: Namespace, config: Config) -> None:
    if len(config.data.sources) > 1:
        raise InsideRayError("review takes one run folder. See inside-ray review --help")
    run = StoredRun.open(config.data.sources[0])
    if arguments.out and arguments.sheet:
        _sheet_to_file(Review(run), arguments.sheet, arguments.out, config)
    elif arguments.out:
        with writing(path := located(arguments.out)):
            count = export_sheet(Review(run), path, config.review.share)
        show_lines(
            f"{count} texts are in {path}. From the top down, write right or wrong under verdict.",
            f"To say which words are wrong, write {AGREED} under gold, or the predicted text with mended tags.",
        )
    else:
        with holding(run.folder.path):  # a second writer would undo the first one's labels
            review = Review(run)
            if arguments.sheet:
                _sheet_to_run(review, arguments.sheet, config)
            else:
                _in_browser(review, config)
        _show_labels(review)


def _in_browser(review: Review, config: Config) -> None:
    from inside_ray.serving.review import serve_review

    has_terminal = sys.stdin is not None and sys.stdin.isatty()
    # With no screen, `webbrowser` would start a text browser in this terminal.
    has_screen = sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))

    def announce(url: str) -> None:
        show_lines(f"Review at {url}", f"Each label is saved at once in {review.path}. Stop with Ctrl-C.")
        if has_terminal and has_screen:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    port = config.serve.port if "port" in config.serve.model_fields_set else 0
    serve_review(review, port, announce, None if has_terminal else UNATTENDED_SECONDS)


def _sheet_to_file(review: Review, name: str, out: str, config: Config) -> None:
    sheet = read_sheet(review, name, config.data)
    chances = None
    labels = sheet.labels
    if sheet.is_in_order:
        labels = review.labels | labels
        chances = review.chances(_with_skips(review, sheet))
    with writing(path := located(out)):
        write_new(path, review.as_lines(labels, chances))
    show_lines(f"{len(labels)} checked texts are in {path}; {len(sheet.blank)} were left blank.")
    _show_agreement(review, sheet)


def _sheet_to_run(review: Review, name: str, config: Config) -> None:
    sheet = read_sheet(review, name, config.data)
    changed = sum(review.labels.get(index, label) != label for index, label in sheet.labels.items())
    review.save(_with_skips(review, sheet))
    show_lines(f"{len(sheet.labels)} checked texts were read; {len(sheet.blank)} were left blank.")
    if changed:
        show_lines(f"{changed} earlier labels were replaced.")
    _show_agreement(review, sheet)


def _with_skips(review: Review, sheet: Sheet) -> dict[int, Label]:
    """All labels. A blank row was skipped if a later one is checked, and else it was not reached."""
    last = max(place for place, index in enumerate(review.order) if index in sheet.labels)
    skipped = {index: Label(None) for index in review.order[:last] if index in sheet.blank}
    return skipped | review.labels | sheet.labels


def _show_agreement(review: Review, sheet: Sheet) -> None:
    for name, value in agreement(review, sheet).items():
        show_lines(f"{name}: {'undefined' if value is None else f'{value:.3f}'}")


def _show_labels(review: Review) -> None:
    if not review.labels:
        show_lines("", "No row was labelled.")
        return
    counts = Counter(label.faithful for label in review.labels.values())
    show_lines("", f"{counts[True]} right, {counts[False]} wrong and {counts[None]} skipped, in {review.path}.")
    show_statements(true_rate_statements(review.run))
