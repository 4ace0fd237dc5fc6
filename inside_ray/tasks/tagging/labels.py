"""The labels that people give to a run's rows, kept as JSON Lines that `tag` and `train` read."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from inside_ray.data.columns import find_column
from inside_ray.data.record import Record
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.metrics.answers import numbers
from inside_ray.metrics.review_order import inclusion_chances, review_order
from inside_ray.metrics.rouge import ROUGE_KINDS
from inside_ray.records import Floats, Tag
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import write_whole
from inside_ray.tasks.tagging.table import TAGGED
from inside_ray.text.words import find_words, spans_of_tags, tags_by_word

LABELS = "labels.jsonl"  # in the run's folder
VERSION = 1
CHANCE = "review_chance"  # the column with a row's chance to have been shown
Row = dict[str, Any]  # of summaries/
# What a run has besides, if it wrote its texts.
_WRITTEN = ("output", "cut_off", "well_formed", "own_tags", "explanation", "candidates", "candidate", *ROUGE_KINDS)


@dataclass(frozen=True)
class Label:
    faithful: bool | None  # None for a row that was skipped
    tags: tuple[Tag | None, ...] | None = None  # for each word and [EOS]; None if the wrong words are not known

    @classmethod
    def of_tags(cls, tags: list[Tag | None]) -> Self:
        return cls(all(tag is Tag.O for tag in tags[:-1]), tuple(tags))


_LABEL = TypeAdapter(Label)


class Review:
    """A run's rows in the order in which to label them, and their labels. Both go by a row's index in the table."""

    def __init__(self, run: StoredRun) -> None:
        table = run.table(SUMMARIES)
        if table is None or table["risk"].null_count == len(table):
            raise InsideRayError(f"{run.folder.path} has no tagged texts to review")
        manifest = run.folder.manifest()
        self.run = run
        self.table = table
        self.path = run.folder.path / LABELS
        self._risks = numbers(table, "risk")
        self._question = manifest.columns.get("question", "") if manifest else ""
        self._lines: dict[int, Row] = {}
        self.order: list[int] = review_order(self._risks, run.config.seed)[: np.isfinite(self._risks).sum()].tolist()
        self.labels = self._read() if self.path.exists() else {}

    def row(self, index: int) -> Row:
        """Earlier releases tagged the pieces of words, and kept a question under its own column's name."""
        (row,) = self.table.slice(index, 1).to_pylist()
        *tags, final = map(Tag, row["tags"])
        return row | {
            "key": key_of(row),
            "tags": [*tags_by_word(row["summary"], tags), final],
            "question": row.get("question") or row.get(self._question),
        }

    def chances(self, labels: dict[int, Label]) -> Floats:
        """For each row of the table. See `inclusion_chances`."""
        seen = np.isin(np.arange(len(self._risks)), list(labels))
        return inclusion_chances(self._risks, self.run.config.seed, seen)

    def save(self, labels: dict[int, Label]) -> None:
        """They are these from now on, unless the disk refuses them."""
        content = self.as_lines(labels, self.chances(labels))
        write_whole(self.path, lambda draft: draft.write_bytes(content))
        self.labels = labels

    def as_lines(self, labels: dict[int, Label], chances: Floats | None) -> bytes:
        lines = []
        for index, label in labels.items():
            if index not in self._lines:
                self._lines[index] = self._texts(index)
            texts = self._lines[index]
            line = texts | _gold(texts.get("answer") or texts["summary"], label)
            line[CHANCE] = None if chances is None else chances[index] * float(texts.get(CHANCE) or 1)
            lines.append(json.dumps(line, ensure_ascii=False) + "\n")
        return "".join(lines).encode()

    def _texts(self, index: int) -> Row:
        row = self.row(index)
        line = {"id": row["id"]} | ({"turn": row["turn"]} if row.get("turn") else {})
        passages = _passages(row)
        if row["question"]:
            line |= {"question": row["question"], "passages": passages, "answer": row["summary"]}
        else:
            is_one_text = len(passages) == 1 and isinstance(passages[0], str)
            line |= {"dialogue": passages[0] if is_one_text else passages, "summary": row["summary"]}
        line["reference_summary"] = row["reference_summary"]
        ours = (*TAGGED.names, "question", *(_WRITTEN if "output" in row else ()))
        line |= {_own_name(name): row[name] for name in self.table.column_names if name not in ours}
        return line | {"review_version": VERSION, "review_row": index, "review_key": row["key"]}

    def _read(self) -> dict[int, Label]:
        labels = {}
        scored = set(self.order)
        for number, text in enumerate(self.path.read_bytes().splitlines(), 1):
            where = f"{self.path}, line {number}"
            try:
                line = json.loads(text)
                check_version(str(self.path), line["review_version"], VERSION)
                index = line["review_row"]
                if index not in scored or self.row(index)["key"] != line["review_key"]:
                    raise InsideRayError(f"{where} is a label of another run. Move the file elsewhere")
                labels[index] = _LABEL.validate_python(line)
            except (KeyError, TypeError, ValueError) as error:
                raise InsideRayError(f"cannot read {where}: {first_line(error)}. Mend or remove that line") from error
        return labels


def reviewed(run: StoredRun) -> dict[tuple[str, int], bool | None]:
    """By data set and position, whether a row is wrong. None for one that was skipped."""
    if not (run.folder.path / LABELS).exists():
        return {}
    review = Review(run)
    wrong = {}
    for index, label in review.labels.items():
        identity = review.table["dataset"][index].as_py(), review.table["position"][index].as_py()
        wrong[identity] = None if label.faithful is None else not label.faithful
    return wrong


def key_of(row: Row) -> str:
    """No other run's text has it."""
    identity = json.dumps([row[name] for name in ("dataset", "position", "summary", "tags")])
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def _passages(row: Row) -> list[str | Row]:
    if not row["dialogue"]:  # such a row is scored only where the retriever found nothing
        return []
    texts = row.get("passages") or [row["dialogue"]]
    passages: list[str | Row] = []
    origins: list[Row] = row.get("origins") or [{}] * len(texts)
    for text, origin in zip(texts, origins, strict=True):
        known = {name: value for name, value in origin.items() if value}
        passages.append(known | {"text": text} if known else text)
    return passages


def _own_name(name: str) -> str:
    """A user's column must not be taken for the text, its source or its label."""
    record = Record.of("", [(name, "text")])
    is_rival = name in ("faithful", "hallucinated", "tagged") or any(
        find_column(record, role) for role in ("source", "text")
    )
    return f"input_{name}" if is_rival else name


def _gold(text: str, label: Label) -> Row:
    if label.tags is None:
        return {"faithful": label.faithful, "spans": None, "tags": None, "missing": None}
    *tags, final = label.tags
    spans = spans_of_tags(find_words(text), [tag or Tag.O for tag in tags])
    return {
        "faithful": label.faithful,
        "spans": [{"start": span.start, "end": span.end, "tag": span.tag} for span in spans],
        "tags": label.tags,
        "missing": None if final is None else final is Tag.M,
    }
