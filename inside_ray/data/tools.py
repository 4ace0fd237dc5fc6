"""What is particular to other tools' files: deepeval's lists, HaluEval's pairs, and labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from inside_ray.data.columns import find_column
from inside_ray.data.record import AnyRow, Reader, Record
from inside_ray.records import QARow

AGGREFACT = "LLM-AggreFact, so a label of 1 means faithful"


def with_deepeval_lists(record: Record) -> Record:
    """deepeval saves a list of passages as one text, with `|` between them."""
    if not record.has("input", "actual_output", "retrieval_context") or record.lists is False:
        return record
    texts = (key for key in ("context", "retrieval_context") if isinstance(record.parsed(key), str))
    return record.with_values({key: record.text(key).split("|") for key in texts if "|" in record.text(key)})


def with_halueval_labels(read: Reader, first: Record, role: str) -> Reader:
    """HaluEval has a right and a made-up text in a row, or one with a flag. It takes `role`."""
    if first.has("hallucination") and (first.has("knowledge") or first.has("chatgpt_response")):
        return partial(_flagged, read, "hallucination", true_if_faulty=True)
    for kind in ("answer", "response", "summary"):
        pair = f"right_{kind}", f"hallucinated_{kind}"
        if first.has(*pair) and role not in first.named and find_column(first, role) in (None, *pair):
            return partial(_paired, read, role, pair, count())
    return read


def with_aggrefact_labels(read: Reader, first: Record) -> Reader:
    """In LLM-AggreFact (Tang et al., 2024), `label` is 1 where the `doc` supports the `claim`."""
    if not first.has("doc", "claim", "label") or str(first.values["label"]).removesuffix(".0") not in ("0", "1"):
        return read
    first.readout.layout = AGGREFACT
    return partial(_flagged, read, "label", true_if_faulty=False)


def _labelled(row: AnyRow, faulty: bool) -> AnyRow:
    return replace(row, correct=not faulty) if isinstance(row, QARow) else replace(row, faulty=faulty)


def _flagged(read: Reader, key: str, record: Record, *, true_if_faulty: bool) -> Iterator[AnyRow]:
    flag = record.flag(key)
    for row in read(record):
        record.readout.use({"label": key})
        is_overruled = isinstance(row, QARow) and "correct" in record.named
        yield row if flag is None or is_overruled else _labelled(row, faulty=flag == true_if_faulty)


def _paired(read: Reader, role: str, pair: tuple[str, str], numbers: Iterator[int], record: Record) -> Iterator[AnyRow]:
    number = next(numbers)
    right, made_up = pair
    record.readout.layout = "HaluEval, so each row gives a right and a hallucinated one"
    record = record.with_role("references", record.named.get("references", right))
    for key in pair:
        for row in read(record.with_role(role, key)):
            extra = tuple((name, text) for name, text in row.extra if name not in pair)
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
