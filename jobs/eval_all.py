#!/usr/bin/env python
"""The main job: `ray job submit jobs/eval_all.py`. It takes the arguments of `inside-ray eval`.

With no data named, it runs both built-in sets: the questions and the dialogues.
"""

import sys

from inside_ray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]], everything=True))
