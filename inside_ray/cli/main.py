"""Parses the command line. Heavy imports wait until a command needs them."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from inside_ray import __version__
from inside_ray.errors import InsideRayError, lack_of_room

_SETTINGS = "Any setting can follow as key=value, such as seed=1 or detectors=[eigenscore,perplexity]."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InsideRayError(f"{message}. See {self.prog} --help")


def _command_parser(name: str, description: str, first: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=f"inside-ray {name}", description=description, epilog=_SETTINGS, allow_abbrev=False)
    if name == "train":
        parser.add_argument("kind", choices=("tagger", "joint", "qlora", "probe"), help="what to train")
    parser.add_argument("words", nargs="*", metavar=f"{first} key=value")
    if name == "report":
        parser.add_argument("--out", metavar="FILE", help="the page (default: report.html, for one run in its folder)")
        parser.add_argument("--by", metavar="COLUMN", help="measure each value of this column apart")
        return parser
    if name == "compare":
        parser.add_argument("--by", metavar="COLUMN", help="also for each value of this column, such as meta.plan")
        parser.add_argument("--fail-on-regression", action="store_true", help="exit with 1 if B is clearly worse")
        return parser
    if name == "table":
        parser.add_argument("--format", choices=("csv", "markdown", "latex"), default="markdown", type=str.lower)
        parser.add_argument("--metric", action="append", metavar="A,B", help="any of summary.json (default: auroc)")
        parser.add_argument("--against", metavar="METHOD|RUN", help="add each figure's paired difference from this")
        parser.add_argument("--rule", metavar="NAME", help="the rule that judges answers (default: each run's first)")
        parser.add_argument("--transpose", action="store_true", help="a row for each run, as suits a large sweep")
        return parser
    if name == "calibrate":
        parser.add_argument("--budget", metavar="RATE", help="the most errors among accepted answers (default: 0.1)")
        parser.add_argument("--f1", action="store_const", const=True, help="or aim at the best F1, with no guarantee")
        parser.add_argument("--recall", metavar="SHARE", help="or aim to flag this share of the wrong answers")
        parser.add_argument("--flag", metavar="SHARE", help="or aim to flag this share of all answers")
        parser.add_argument("--detector", metavar="NAME", help="default: the run's first")
        parser.add_argument("--out", metavar="FILE", help="a new JSON file for the threshold (default: only show it)")
        return parser
    if name == "review":
        parser.add_argument("--sheet", metavar="FILE", help="read a checked sheet back, into the run's labels")
        parser.add_argument("--out", metavar="FILE", help="write a .csv or .xlsx sheet; with --sheet, the labels")
        parser.add_argument("--port", metavar="P", help="of the page, on 127.0.0.1 (default: any free one)")
        return parser
    if name == "plan":
        parser.add_argument("--model", metavar="M", help="a hub name, a folder, or llama-7b, -13b, -70b or opt-6.7b")
        parser.add_argument("--gpu", metavar="NAME", default="cpu", help="such as H100, A100-80GB, 24GB or cpu")
        parser.add_argument("--gpus", metavar="N", type=int, help="how many a node has, to count the replicas")
        parser.add_argument("--data", action="append", metavar="NAME|FILE", help="show the plan of `eval` on this data")
        return parser
    if name == "serve":
        parser.add_argument("--model", metavar="M", help="the model behind /v1/check: a hub name, a folder, or none")
        parser.add_argument("--tagger", metavar="NAME|DIR", help="the tagger behind /v1/tag")
        parser.add_argument("--host", metavar="H", help="default: 127.0.0.1. Any other needs INSIDE_RAY_TOKEN")
        parser.add_argument("--port", metavar="P", help="default: 8000")
        return parser
    if name == "doctor":
        parser.add_argument("--model", metavar="M", help="the model whose access and memory are checked")
        parser.add_argument("--out", metavar="DIR", help="the folder or store to check (default: runs/)")
        return parser
    parser.add_argument("--limit", metavar="N", help="take the first N rows of each data set")
    parser.add_argument("--sample", metavar="N", help="draw N rows of each by the seed, across its tasks and sources")
    if name in ("eval", "tag", "sweep"):
        parser.add_argument("--suite", metavar="inside|faithfulness", help="standard sets, beside published figures")
    if name in ("eval", "train", "sweep"):
        parser.add_argument("--data", action="append", metavar="NAME|FILE", help="a data set; may be repeated")
    if name == "data":
        readers = ("tag", "score", "eval", "summarize")
        parser.add_argument("--for", dest="reader", choices=readers, help="the command (default: the likeliest)")
    else:
        parser.add_argument("--model", metavar="M", help="a model on the Hugging Face hub, or a folder")
        parser.add_argument("--out", metavar="DIR", help="the run folder (default: a new one under runs/)")
    if name == "summarize":
        parser.add_argument("--mode", metavar="plain|tags|explain", help="what to ask the model for (default: plain)")
    if name in ("eval", "tag", "summarize", "sweep"):
        parser.add_argument("--tagger", metavar="NAME|DIR", help="a tagger's name, or a trained one's folder")
    if name in ("tag", "score"):
        parser.add_argument("--fail-above", metavar="RATE", help="exit with 1 if more rows are flagged or unscored")
    if name == "eval":
        parser.add_argument("--from", dest="from_run", metavar="RUN", help="score a stored run again")
    return parser


_COMMANDS = {
    "eval": ("answer questions or summarise dialogues, and measure the detectors", "CONFIG"),
    "score": ("score answers that you already have", "FILE"),
    "tag": ("mark the wrong words of summaries that you already have", "FILE"),
    "summarize": ("write summaries, and measure their ROUGE and faithfulness", "FILE"),
    "train": ("train a tagger, a joint BART, a QLoRA adapter, or a probe on stored runs", "CONFIG"),
    "sweep": ("run eval over a grid of settings, sampling once where points can share", "CONFIG"),
    "serve": ("check answers and tag texts over HTTP", "CONFIG"),
    "plan": ("say what would run, and what memory and GPUs it needs, without loading a model", "CONFIG"),
    "doctor": ("check every node, the model, the output store and MLflow, before a run", "CONFIG"),
    "calibrate": ("choose a detector's or tagger's threshold: for a budget of errors, or another aim", "DIR"),
    "report": ("show a run, or compare runs with the first by paired intervals", "DIR"),
    "compare": ("say whether run B is worse than run A, and in which rows", "A B"),
    "table": ("print runs, a sweep or an MLflow experiment as a table: CSV, Markdown or LaTeX", "RUN"),
    "review": ("label a tagged run's rows, in a browser or in a spreadsheet", "DIR"),
    "data": ("print the rows of a data set as they are read, as JSON Lines", "FILE|NAME"),
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser: argparse.ArgumentParser = _Parser(
        prog="inside-ray",
        description="Find hallucinations in language models, and measure how well you find them.",
        epilog="commands:\n" + "\n".join(f"  {name:11}{text}" for name, (text, _) in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help="see below; each has its own --help")
    arguments = parser.parse_args(argv[:1])
    parser = _command_parser(arguments.command, *_COMMANDS[arguments.command])
    arguments, unknown = parser.parse_known_intermixed_args(argv[1:], arguments)
    if unknown:  # without what follows it, which may be a key
        parser.error(f"unrecognized arguments: {unknown[0].partition('=')[0]}")
    return arguments


def main(argv: Sequence[str] | None = None, *, everything: bool = False) -> int:
    """`everything` makes `eval` with no data take the built-in dialogues beside the built-in questions."""
    if argv is None:  # the process is ours, and the libraries' objects live as long as it does
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        arguments.everything = everything
        from inside_ray.cli import commands

        status = commands.run(arguments)
        sys.stdout.flush()
        return status
    except InsideRayError as error:
        return _refuse(str(error))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        _drop_output()
        return 0
    except Exception as error:
        if not (cause := lack_of_room(error)):
            raise
        return _refuse(f"cannot write: {cause}. Make room, and run the same command again")


def _refuse(message: str) -> int:
    from inside_ray.cli.messages import Messages

    try:
        sys.stdout.flush()
    except OSError:  # it would be tried again at the exit, which would then fail
        _drop_output()
    with suppress(OSError):
        Messages().say([f"error: {message}"])
    return 2


def _drop_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
