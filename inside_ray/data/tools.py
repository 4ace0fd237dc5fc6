"""What is particular to the files of other tools: deepeval's lists, HaluEval's pairs, and others' labels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from inside_ray.data.columns import Named, find_column
from inside_ray.data.record import Record
from inside_ray.records import QARow, TextRow

OwnReader = Callable[[Record, Named], Iterable[QARow | TextRow]]


def with_deepeval_lists(record: Record) -> Record:
    """deepeval saves a list of passages as one text, with `|` between them."""
    if not record.has("input", "actual_output", "retrieval_context") or record.lists is False:
        return record
    texts = (key for key in ("context", "retrieval_context") if isinstance(record.spelt(key), str))
    return record.with_values({key: record.text(key).split("|") for key in texts if "|" in record.text(key)})


def with_halueval_labels(read: OwnReader, first: Record, named: Named, role: str) -> OwnReader:
    """`role` is that of the text to check. HaluEval has a right and a made-up text in a row, or one with a flag."""
    if first.has("hallucination") and (first.has("knowledge") or first.has("chatgpt_response")):
        return _Flagged(read, "hallucination", true_if_faulty=True)
    for kind in ("answer", "response", "summary"):
        pair = f"right_{kind}", f"hallucinated_{kind}"
        if first.has(*pair) and role not in named and find_column(first, role, named) in (None, *pair):
            return _Paired(read, role, pair)
    return read


def with_aggrefact_labels(read: OwnReader, first: Record) -> OwnReader:
    """LLM-AggreFact (Tang et al., 2024) has a `label` that is 1 where the `doc` supports the `claim`."""
    if not first.has("doc", "claim", "label") or str(first.values["label"]).removesuffix(".0") not in ("0", "1"):
        return read
    first.readout.layout = "LLM-AggreFact, so a label of 1 means faithful"
    return _Flagged(read, "label", true_if_faulty=False)


def _labelled(row: QARow | TextRow, faulty: bool) -> QARow | TextRow:
    return replace(row, correct=not faulty) if isinstance(row, QARow) else replace(row, faulty=faulty)


@dataclass(frozen=True)
class _Flagged:
    read: OwnReader
    key: str
    true_if_faulty: bool

    def __call__(self, record: Record, named: Named) -> Iterator[QARow | TextRow]:
        flag = record.flag(self.key)
        for row in self.read(record, named):
            record.readout.use({"label": self.key})
            is_overruled = isinstance(row, QARow) and "correct" in named
            yield row if flag is None or is_overruled else _labelled(row, faulty=flag == self.true_if_faulty)


class _Paired:
    def __init__(self, read: OwnReader, role: str, pair: tuple[str, str]) -> None:
        self._read, self._role, self._pair, self._numbers = read, role, pair, count()

    def __call__(self, record: Record, named: Named) -> Iterator[QARow | TextRow]:
        number, (right, made_up) = next(self._numbers), self._pair
        record.readout.layout = "HaluEval, so each row gives a right and a hallucinated one"
        for key in self._pair:
            for row in self._read(record, {"references": right, **named, self._role: key}):
                extra = tuple(pair for pair in row.extra if pair[0] not in self._pair)
                label = f"{row.id or number}-{key.partition('_')[0]}"
                yield _labelled(replace(row, id=label, extra=extra), faulty=key == made_up)


def labels_are_spans(records: Iterable[Record]) -> bool:
    """`labels` may as well hold a user's own categories. The first one that is filled says."""
    lists = False
    for record in records:
        labels = record.items("labels")
        if labels:
            return _is_span(labels[0])
        if labels is None and record.values.get("labels") not in (None, ""):
            return False
        lists |= labels is not None
    return lists


def _is_span(label: Any) -> bool:
    return isinstance(label, dict) and "start" in label and "end" in label
