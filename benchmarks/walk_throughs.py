"""Runs the commands of the manual's walk-throughs as they are written, in an empty folder, and prints their output.

    python benchmarks/walk_throughs.py docs/tagging.md docs/scoring.md docs/ranking.md

It uses the `inside-ray` and `python` on PATH, so install a wheel there first. Later pages see what earlier ones made.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--folder", help="where to run them (default: a new temporary folder, which is kept)")
    arguments = parser.parse_args()
    folder = arguments.folder or tempfile.mkdtemp()
    for page in arguments.pages:
        for block in re.findall("```sh\n(.*?)```", page.read_text(), re.DOTALL):
            print(f"\n$ {block}", flush=True)
            subprocess.run(["bash", "-e", "-c", block], cwd=folder, check=True)
    print(f"\nAll ran, in {folder}")


if __name__ == "__main__":
    main()
