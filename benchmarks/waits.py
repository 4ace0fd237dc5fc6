"""How long a user waits: for a one-row `score`, and between two movements of the bar of `make eval`.

python benchmarks/waits.py start --against CHECKOUT_OF_0.1.0
python benchmarks/waits.py bar [ARGUMENT OF eval]...
"""

import argparse
import json
import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]


def one_row(checkout: Path, home: Path, name: str) -> float:
    (home / "one.csv").write_text("question,answer\nWhat is the capital of France?,Lyon\n")
    command = [sys.executable, "-m", "inside_ray", "score", "one.csv", "--out", name]
    started = time.perf_counter()
    subprocess.run(command, cwd=home, env=os.environ | {"PYTHONPATH": str(checkout)}, check=True, capture_output=True)
    return time.perf_counter() - started


def start(other: Path) -> None:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        homes = {ROOT: Path(ours), other.resolve(): Path(theirs)}
        for name, store in (("first", "a new MLflow database"), ("second", "the database there already")):
            today, then = (one_row(checkout, home, name) for checkout, home in homes.items())
            print(f"With {store}: {today:.1f} s against {then:.1f}, or {today / then:.2f} of it", flush=True)
        runs = [home / "second" for home in homes.values()]
        files = [{path.relative_to(run) for path in run.rglob("*")} for run in runs]
        tables = [pd.read_parquet(run / "answers") for run in runs]
        scores = [table.filter(like="score_").to_numpy() for table in tables]
        keys = [json.loads((run / "summary.json").read_text()).keys() for run in runs]
        print(f"Files that only one has: {sorted(map(str, files[0] ^ files[1]))}")
        print(f"Columns or summary entries that we lack: {[*({*tables[1]} - {*tables[0]}), *(keys[1] - keys[0])]}")
        print(f"The same samples: {list(tables[0].samples[0]) == list(tables[1].samples[0])}", end="")
        print(f"; the largest difference of a score: {abs(scores[0] - scores[1]).max():.1g}")


def bar(arguments: list[str]) -> None:
    """Reads a real terminal. Neither the spinner nor the clock counts as movement."""
    terminal, inner = pty.openpty()
    termios.tcsetwinsize(inner, (24, 120))
    changes: list[tuple[float, str, str]] = []
    with tempfile.TemporaryDirectory() as home:
        command, variables = [sys.executable, ROOT / "jobs" / "eval_all.py", *arguments], os.environ | {"TERM": "xterm"}
        with subprocess.Popen(command, cwd=home, env=variables, stdout=subprocess.DEVNULL, stderr=inner):
            os.close(inner)
            with suppress(OSError):  # the terminal's end
                while drawn := os.read(terminal, 65536).decode(errors="replace"):
                    text = re.sub(r"\x1b\[[\d;?]*\w", "", drawn)
                    for state in re.findall(r"\d:\d\d:\d\d (\w[\w ]*\w) +[━╸╺]+ *(\d+/\d+ \([\d.]+%\))?", text):
                        changes += [] if changes and changes[-1][1:] == state else [(time.monotonic(), *state)]
    print("| activity | seconds | movements | the longest standstill, s |\n|---|---|---|---|")
    gaps: dict[str, list[float]] = {}
    for (since, activity, _), (until, _, _) in pairwise(changes):
        gaps.setdefault(activity, []).append(until - since)
    for activity, own in gaps.items():
        print(f"| {activity} | {sum(own):.0f} | {len(own)} | {max(own):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("start", "bar"))
    parser.add_argument("--against", type=Path, help="for `start`: another checkout")
    arguments, more = parser.parse_known_args()
    start(arguments.against) if arguments.what == "start" else bar(more)


if __name__ == "__main__":
    main()
