#!/usr/bin/env python
"""`ray job submit -- jobs/sweep.py CONFIG --out DIR`. It takes the arguments of `inside-ray sweep`."""

import sys

from inside_ray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
