"""The default tagger's speed, memory and evidence.

python benchmarks/default_tagger.py sample RAGTRUTH --sources 40 > rows.jsonl    # test rows, for `inside-ray tag`
python benchmarks/default_tagger.py speed rows.jsonl --tagger grounded           # seconds a row, and peak memory
python benchmarks/default_tagger.py length SQUAD                                 # a source ten times as long
python benchmarks/default_tagger.py evidence SQUAD                               # does it point to the right place?
"""

import argparse
import json
import re
import resource
import time
from random import Random
from typing import Any

from inside_ray import Tagger
from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.text.sentences import trimmed_sentences


def sample(arguments: argparse.Namespace) -> None:
    """The responses to a seeded choice of each task's test sources."""
    tasks: dict[str, dict[str, list[Any]]] = {}
    rows: Any = read_rows(Data(sources=[arguments.data], split="test"), Reading.SUMMARIES)
    for row in rows:
        tasks.setdefault(dict(row.extra)["task_type"], {}).setdefault(row.source, []).append(row)
    for task, sources in tasks.items():
        for responses in Random(0).sample(list(sources.values()), min(arguments.sources, len(sources))):
            for row in responses[: arguments.responses]:
                spans = [{"start": span.start, "end": span.end, "tag": span.tag} for span in row.spans]
                own = {"id": row.id, "task_type": task, "question": row.question, "passages": row.passages}
                print(json.dumps(own | {"answer": row.text, "spans": spans}))


def speed(arguments: argparse.Namespace) -> None:
    """A row at a time, as an application would call it, so that no two share a reading of their source."""
    tagger, seconds = Tagger(arguments.tagger), {}
    tagger.tag("Warm up.", "Warm up.")
    rows: Any = read_rows(Data(sources=[arguments.data]), Reading.SUMMARIES)
    for row in rows:
        started = time.perf_counter()
        tagger.tag(list(row.passages), row.text, row.question)
        seconds.setdefault(dict(row.extra)["task_type"], []).append(time.perf_counter() - started)
    for task, own in (seconds | {"all": sum(seconds.values(), [])}).items():
        print(f"{task}: {sum(own) / len(own):.1f} s a row, on {len(own)}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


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
    parsed = parser.parse_args()
    commands[parsed.command](parsed)
