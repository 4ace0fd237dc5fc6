"""Writes the files that the default tagger is fitted on and chosen on.

python benchmarks/grounded_sets.py DATA OUT

DATA has the public sets, under the file names below. OUT/fit gets parts of those whose stated licence allows
commercial use, and no test row. OUT/held gets seeded rows of sets that no weight is fitted on, half of them wrong.
OUT/memerag.jsonl has that set's answers in other languages than English, only to measure on.
"""

import json
import lzma
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import Span, Tag, TextRow
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.training.grounded.examples import spans_of

HELD_ROWS = 80
INFOBOX_ROWS = 6000
CONFLICTS = {"incorrect": True, "contradictory": True, "not checkable": False, "Unverifiable": False}
SUMMEDITS = ("scitldr", "qmsumm", "ectsum", "sales_call", "sales_email", "podcast")  # not its news, or SAMSum
TRAIN_AND_DEV = ("train", "dev")


def records(data: Path, name: str, splits: Sequence[str], subsets: Sequence[str] = ()) -> list[dict[str, Any]]:
    with lzma.open(data / "grounding" / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        found = map(json.loads, lines)
        return [own for own in found if own["split"] in splits and (not subsets or own["subset"] in subsets)]


def as_row(record: dict[str, Any]) -> TextRow:
    spans = record["spans"]
    conflicts = [CONFLICTS.get(span["type"]) for span in spans or ()]
    return TextRow(
        id=record["id"],
        source=record["source"],
        text=record["text"],
        question=record["question"],
        faulty=bool(record["label"]),
        spans=None if spans is None else tuple(Span(span["start"], span["end"], Tag.N) for span in spans),
        conflicts=tuple(conflicts) if conflicts and None not in conflicts else None,
    )


def grounding(data: Path, name: str, splits: Sequence[str], subsets: Sequence[str] = ()) -> list[TextRow]:
    return list(map(as_row, records(data, name, splits, subsets)))


def read(path: Path) -> list[TextRow]:
    return list(read_rows(Data(sources=(str(path),)), Reading.SUMMARIES))


def quintd(data: Path) -> Iterator[TextRow]:
    """Its labels are noisy, so only the sentences on which people and GPT-4 agree. Long time series are left out."""
    subsets = ("gsmarena", "ice_hockey", "wikidata")
    by_model = {(own["source"], own["text"]): own for own in records(data, "quintd-gpt4", TRAIN_AND_DEV, subsets)}
    for record in records(data, "quintd-people", TRAIN_AND_DEV, subsets):
        for start, end in trimmed_sentences(record["text"]):
            people, model = (
                [
                    span | {"start": max(span["start"], start) - start, "end": min(span["end"], end) - start}
                    for span in labelled["spans"]
                    if span["start"] < end and span["end"] > start
                ]
                for labelled in (record, by_model[record["source"], record["text"]])
            )
            if bool(people) == bool(model):
                yield as_row(record | {"text": record["text"][start:end], "spans": model, "label": bool(model)})


def summedits(data: Path) -> Iterator[TextRow]:
    for domain in SUMMEDITS:
        rows = read(data / "summedits" / f"summedits_{domain}.json")
        yield from rows
        yield from (replace(row, text=row.corrected, faulty=False, corrected=None) for row in rows if row.corrected)


def fit_sets(data: Path) -> dict[str, Iterable[TextRow]]:
    commercial = ("covidqa", "delucionqa", "emanual", "hagrid", "hotpotqa")
    return {
        "ragtruth": [row for row in read(data / "ragtruth") if row.split == "train"],
        "summedits": summedits(data),
        "quintd": quintd(data),
        "ragbench": grounding(data, "ragbench", TRAIN_AND_DEV, commercial),
        "qa-feedback": grounding(data, "qa-feedback", TRAIN_AND_DEV),
        "infotabs": grounding(data, "infotabs", ["train"])[:INFOBOX_ROWS],
        "wice": grounding(data, "wice", TRAIN_AND_DEV),
    }


def held_sets(data: Path) -> dict[str, Iterable[TextRow]]:
    whole = {
        "cliff": grounding(data, "cliff", ["dev"]),
        "bump": grounding(data, "bump", TRAIN_AND_DEV),
        "msmarco": grounding(data, "ragbench", TRAIN_AND_DEV, ["msmarco"]),
        "expertqa": grounding(data, "expertqa", ["dev"]),
        "d2teval": grounding(data, "d2teval-people", ["dev"]),
        "dialogsum": read(data / "annotated" / "refmatters-dialogsum-val.json"),
        "samsum": read(data / "annotated" / "refmatters-samsum-train.json"),
        "begin": grounding(data, "begin-wow", ["dev"]),
    }
    return {name: half_wrong(rows) for name, rows in whole.items()}


def half_wrong(rows: list[TextRow]) -> list[TextRow]:
    Random(0).shuffle(rows)
    wrong = [row for row in rows if row.faulty][: HELD_ROWS // 2]
    faithful = [row for row in rows if not row.faulty][: HELD_ROWS // 2]
    return wrong + faithful


def write(path: Path, rows: Iterable[TextRow], split: str) -> None:
    """A wrong text with no spans is marked whole. To learn from, it must be one sentence."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            spans = spans_of(row)
            if spans is None or bool(spans) != row.faulty:
                if split == "train" and len(trimmed_sentences(row.text)) > 1:
                    continue
                spans = (Span(0, len(row.text), Tag.N),) if row.faulty else ()
            kinds = [{True: "conflict", False: "baseless"}[own] for own in row.conflicts or ()] or [""] * len(spans)
            labels = [
                {"start": span.start, "end": span.end, "label": kind} for span, kind in zip(spans, kinds, strict=False)
            ]
            values = {"contexts": row.passages, "question": row.question, "answer": row.text, "labels": labels}
            file.write(json.dumps(values | {"split": split}, ensure_ascii=False) + "\n")


def write_memerag(data: Path, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for record in records(data, "memerag-half", ["test"]):
            if record["lang"] != "en":
                values = {"contexts": [record["source"]], "question": record["question"], "answer": record["text"]}
                labels = {"hallucinated": bool(record["label"]), "task_type": record["lang"]}
                file.write(json.dumps(values | labels, ensure_ascii=False) + "\n")


def main(data: Path, out: Path) -> None:
    for name, rows in fit_sets(data).items():
        write(out / "fit" / f"{name}.jsonl", rows, "train")
    for name, rows in held_sets(data).items():
        write(out / "held" / f"{name}.jsonl", rows, "validation")
    write_memerag(data, out / "memerag.jsonl")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
