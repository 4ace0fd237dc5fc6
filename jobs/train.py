#!/usr/bin/env python
"""`ray job submit -- jobs/train.py tagger|joint|qlora ...`. It takes the arguments of `inside-ray train`."""

import sys

from inside_ray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
