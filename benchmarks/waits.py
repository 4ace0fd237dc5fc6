"""How long a user waits: for a one-row `score`, and between two movements of the bar of `make eval`.

python benchmarks/waits.py start
python benchmarks/waits.py bar [ARGUMENT OF eval]...
"""

import argparse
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

ROOT = Path(__file__).parents[1]


def start() -> None:
    with tempfile.TemporaryDirectory() as home:
        Path(home, "one.csv").write_text("question,answer\nWhat is the capital of France?,Lyon\n")
        for name, store in (("first", "a new MLflow database"), ("second", "the database there already")):
            started = time.perf_counter()
            command = [sys.executable, "-m", "inside_ray", "score", "one.csv", "--out", name]
            subprocess.run(command, cwd=home, check=True, capture_output=True)
            print(f"With {store}: {time.perf_counter() - started:.1f} s", flush=True)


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
    arguments, more = parser.parse_known_args()
    start() if arguments.what == "start" else bar(more)


if __name__ == "__main__":
    main()
