"""Reads a file as a command would, with settings as they are typed."""

import json
import re
import shlex

import pytest

from inside_ray.config.load import build_config, parse_overrides
from inside_ray.data.readout import lines_of
from inside_ray.data.scan import scan_rows
from inside_ray.data.sources import Reading, read_rows
from inside_ray.errors import InsideRayError
from tests.tiny import CASES

FILES = CASES / "files"
EVAL, SCORE, TAG = Reading.ANY, Reading.ANSWERS, Reading.SUMMARIES


def save(path, *content):
    """A line for each text, and a line of JSON for anything else."""
    lines = (line if isinstance(line, str) else json.dumps(line) for line in content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def data(path, words):
    return build_config({"data.sources": [str(path)]} | parse_overrides(words)).data


def rows(path, *words, reading=EVAL):
    return list(read_rows(data(path, words), reading))


def said(path, *words, reading=EVAL):
    return "\n".join(lines_of(scan_rows(data(path, words), reading).readouts))


def refusal(path, *words, reading=EVAL):
    with pytest.raises(InsideRayError) as caught:
        rows(path, *words, reading=reading)
    return str(caught.value)


def hints(message):
    return shlex.split(" ".join(re.findall(r"'data\.[^']+'|data\.[\w.]+=[\w.]*\w", message)))


def pairs(path, *words):
    return [(row.question, *row.references) for row in rows(path, *words)]
