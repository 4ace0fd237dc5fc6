"""Finished run folders, made by the library's own parts without Ray."""

from dataclasses import replace

import pyarrow as pa

from inside_ray.planning.parts import scorer_part
from inside_ray.plugins import load_plugins
from inside_ray.runs import tables
from inside_ray.runs.folder import RunFolder, new_manifest
from inside_ray.runs.stored import StoredRun
from inside_ray.taggers.judgement import judge_rows
from inside_ray.tasks.answers.table import answers_schema
from inside_ray.tasks.registry import measure
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from tests.tiny import settings, tagger_of


def finish(path, command, config, name, table):
    folder = RunFolder(path)
    with folder.claim(new_manifest(command, config, {})) as manifest:
        folder.write_batch(name, "0", table)
        extra = {"format_version": 1, "command": command, "cost": manifest.cost, "notes": []}
        folder.write_json("summary.json", measure(StoredRun.unfinished(folder, manifest)) | extra)
    return StoredRun.open(path)


def tagged_run(path, rows, tagger, plugins=()):
    load_plugins(plugins)
    config = settings(tagger__name=tagger, scoring__resamples=200)
    rows, built = [replace(row, position=at) for at, row in enumerate(rows)], tagger_of(tagger)
    values = (tagged_values(*pair, built.cutoffs) for pair in zip(rows, judge_rows(built, rows), strict=True))
    return finish(path, "tag", config, "summaries", tables.table_of(values, TAGGED))


def answered_run(path, scores, wrong, question="Who?", answers=None, **values):
    """`scores` by detector. A row whose `wrong` is None has no label."""
    config = settings(detectors=list(scores), rules="exact", scoring__resamples=20, **values)
    rows = [
        {
            "id": str(at),
            "dataset": "quiz",
            "position": at,
            "question": f"{question} {at}",
            "answer": answers[at] if answers else "Ann",
            "reasons": [],
        }
        | {"references": ["Bob"], "samples": ["Ann", "Eve"] * 5}
        | ({} if bad is None else {"correct_exact": not bad, "match_exact": 1.0 - bad})
        | {f"score_{name}": float(own[at]) for name, own in scores.items()}
        for at, bad in enumerate(wrong)
    ]
    return finish(path, "eval", config, "answers", pa.Table.from_pylist(rows, answers_schema(scorer_part(config))))
