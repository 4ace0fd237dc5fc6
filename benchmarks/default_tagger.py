"""The default tagger's speed, memory and evidence.

python benchmarks/default_tagger.py sample RAGTRUTH --sources 40 > rows.jsonl    # test rows, for `inside-ray tag`
python benchmarks/default_tagger.py speed RAGTRUTH --release CHECKOUT            # beside other taggers, with memory
python benchmarks/default_tagger.py length SQUAD                                 # a source ten times as long
python benchmarks/default_tagger.py evidence SQUAD                               # does it point to the right place?
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from itertools import chain, zip_longest
from pathlib import Path
from random import Random
from typing import Any

from inside_ray import Tagger
from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.taggers.registry import TAGGERS
from inside_ray.text.sentences import trimmed_sentences

CONTENDER = Path(__file__).parent / "peers" / "taggers.py"


def _tasks(data: str, split: Any) -> dict[str, dict[str, list[Any]]]:
    """The responses, by task and by source."""
    tasks: dict[str, dict[str, list[Any]]] = {}
    rows: Any = read_rows(Data(sources=[data], split=split), Reading.SUMMARIES)
    for row in rows:
        tasks.setdefault(dict(row.extra)["task_type"], {}).setdefault(row.source, []).append(row)
    return tasks


def sample(arguments: argparse.Namespace) -> None:
    """The responses to a seeded choice of each task's test sources."""
    for task, sources in _tasks(arguments.data, "test").items():
        for responses in Random(0).sample(list(sources.values()), min(arguments.sources, len(sources))):
            for row in responses[: arguments.responses]:
                spans = [{"start": span.start, "end": span.end, "tag": span.tag} for span in row.spans]
                own = {"id": row.id, "task_type": task, "question": row.question, "passages": row.passages}
                print(json.dumps(own | {"answer": row.text, "spans": spans}))


def speed(arguments: argparse.Namespace) -> None:
    """Each tagger in a process of its own, on the same rows. Loading counts for its memory, but is not timed."""
    names = arguments.taggers or [
        *(name for name in TAGGERS if name.startswith("grounded")),
        "release",
        "lettucedetect",
    ]
    if "release" in names and not (arguments.release and Path(arguments.release, "inside_ray").is_dir()):
        sys.exit("--release must be a checkout of the earlier release. Or leave `release` out of --taggers")
    rows = _one_to_a_source(arguments.data, arguments.rows)
    calls = [[row] for row in rows] if arguments.one_at_a_time else [rows]
    print(f"{len(rows)} training rows of {len(rows)} sources, {len(calls[0])} in a call, on {_cpu()}\n", flush=True)
    results = {name: _timed(name, arguments.release, calls) for name in names}
    peers = [name for name in ("release", "lettucedetect") if name in results]
    header = ["", "threads", "seconds a row", "CPU seconds a row", "peak GB", *(f"speed over {name}" for name in peers)]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, own in results.items():
        figures = [own["seconds"] / len(rows), own["cpu_seconds"] / len(rows), own["peak_gb"]]
        figures += [results[peer]["seconds"] / own["seconds"] for peer in peers]
        print(f"| {name} {own['version']} | {own['threads']} | {' | '.join(f'{value:.2f}' for value in figures)} |")


def _one_to_a_source(data: str, count: int) -> list[dict[str, Any]]:
    """A seeded choice, from each task in turn."""
    random = Random(0)
    by_task = [random.sample(list(sources.values()), len(sources)) for sources in _tasks(data, "train").values()]
    in_turn = list(filter(None, chain.from_iterable(zip_longest(*by_task))))
    rows = map(random.choice, in_turn[:count])
    return [{"passages": row.passages, "text": row.text, "question": row.question} for row in rows]


def _timed(name: str, release: str | None, calls: list[Any]) -> dict[str, Any]:
    def run(*command: str, **environment: str) -> str:
        options: Any = {"input": json.dumps(calls), "text": True, "env": os.environ | environment}
        return subprocess.check_output([sys.executable, CONTENDER, *command], **options)

    if name == "lettucedetect":
        with tempfile.TemporaryDirectory() as folder:
            run("fresh-weights", folder)
            printed = run(name, folder)
    elif name == "release":
        printed = run("inside-ray", "grounded", PYTHONPATH=str(release))
    else:
        printed = run("inside-ray", name)
    result = printed.splitlines()[-1]
    print(name, result, file=sys.stderr)
    return json.loads(result)


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.+)", text)
    flags = [flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in text.split()]
    return ", ".join([name[1] if name else platform.machine(), *flags])


def _passages(data: str) -> list[str]:
    rows: Any = read_rows(Data(sources=[data]))
    return list(dict.fromkeys(row.context for row in rows))


def length(arguments: argparse.Namespace) -> None:
    tagger, passages = Tagger(arguments.tagger), Random(1).sample(_passages(arguments.data), 300)
    tagger.tag("Warm up.", "Warm up.")
    for count in (3, 30, 300):
        source = "\n\n".join([*passages[:count], "The ferry to Arran leaves at noon, and the crossing takes an hour."])
        started = time.perf_counter()
        (found,) = tagger.tag(source, f"{passages[0].split('. ')[0]}. The crossing to Arran takes three hours.")
        verdict, taken = found.sentences[-1].verdict, time.perf_counter() - started
        print(f"{len(source.split())} words: {taken:.1f} s; the error against the last paragraph is {verdict}")


def evidence(arguments: argparse.Namespace) -> None:
    """A clause of one of three passages, with another year in it. The place that it contradicts is known."""
    random, passages, tagger = Random(1), _passages(arguments.data), Tagger(arguments.tagger)
    results: list[tuple[bool, bool, bool]] = []
    for at in random.sample(range(1, len(passages) - 1), len(passages) - 2):
        text = passages[at]
        years = list(re.finditer(r"\b1[5-9]\d\d\b", text))
        if len(results) == arguments.sources or not years:
            continue
        year = random.choice(years)
        start, end = next(place for place in trimmed_sentences(text) if place[0] <= year.start() < place[1])
        before, after = text[start : year.start()].split()[-8:], text[year.end() : end].split()[:4]
        claim = " ".join([*before, str(int(year[0]) + random.choice([3, 11, 40])), *after])
        (found,) = tagger.tag(passages[at - 1 : at + 2], claim)
        sentence = max(found.sentences, key=lambda one: one.probability)
        place = sentence.evidence
        overlaps = place is not None and place.passage == 1 and place.start < year.end() and place.end > year.start()
        results.append((bool(found.flagged), sentence.verdict == "contradicted", overlaps))
    for name, own in zip(("flagged", "contradicted", "evidence overlaps"), zip(*results, strict=True), strict=True):
        print(f"{name}: {sum(own)} of {len(own)}")


if __name__ == "__main__":
    commands = {command.__name__: command for command in (sample, speed, length, evidence)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("data")
    parser.add_argument("--tagger", default="grounded")
    parser.add_argument("--sources", type=int, default=40)
    parser.add_argument("--responses", type=int, default=6, help="for each source")
    timing = parser.add_argument_group("speed")
    timing.add_argument("--taggers", nargs="+", help="any of ours, `release` and `lettucedetect`")
    timing.add_argument("--release", help="a checkout of the earlier release, whose default tagger is timed")
    timing.add_argument("--rows", type=int, default=30)
    timing.add_argument("--one-at-a-time", action="store_true", help="a call for each row, as in an application")
    parsed = parser.parse_args()
    commands[parsed.command](parsed)
