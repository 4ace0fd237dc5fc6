"""Summaries that people have labelled, mapped to our tags.

RefMatters (Gao et al., 2023), CONFIT (Tang et al., 2022), SummEdits (Laban et al., 2023) and
FaithBench (Bao et al., 2025).
"""

import re
from collections.abc import Iterator

from inside_ray.data import ragtruth
from inside_ray.data.columns import other_columns
from inside_ray.data.record import Reader, Record
from inside_ray.data.summaries import checked_span, span_fields, whole
from inside_ray.records import ERROR_TAGS, Span, Tag, TextRow
from inside_ray.text.people import names_a_person

_REFMATTERS = {
    "CorefE": Tag.W,
    "EntE": Tag.OB,  # W, where the span names a person
    "CircE": Tag.C,
    **dict.fromkeys(("PredE", "LinkE", "GramE", "OutE", "OthE"), Tag.N),
}
_CONFIT = {
    "wrong_reference": Tag.W,
    "object": Tag.OB,
    "circumstance": Tag.C,
    **dict.fromkeys(("negation", "tense", "modality"), Tag.N),
}
# Whether a label makes a summary faulty, as in the authors' scripts/binarize.py.
_FAITHBENCH = {"consistent": False, "benign": False, "questionable": True, "unwanted": True}
_FAITHBENCH_LAYOUT = "FaithBench, so what any annotator calls unwanted or questionable is faulty"
_SAMSUM_ID = re.compile(r"\d{8}(-\d+)?")


def labelled_set_reader(first: Record) -> tuple[str, Reader] | None:
    """The name and the reader of the set that this record comes from, if it comes from one."""
    if first.has("dialogue", "model_summaries"):
        return "RefMatters", _refmatters
    if first.has("dialogue", "generated_summary", "missing_information", *_CONFIT):
        return "CONFIT", _confit
    if first.has("doc", "summary", "label", "original_summary", "edit_types"):
        return "SummEdits", _summedits
    if first.has("source", "summary", "worst_label"):
        return _FAITHBENCH_LAYOUT, _faithbench_table
    if first.has("source", "summary", "sample_id", "annotations", "metadata"):
        return _FAITHBENCH_LAYOUT, _faithbench_batch
    if ragtruth.is_hub_row(first):
        return "RAGTruth", ragtruth.hub_rows
    return None


def _refmatters(record: Record) -> Iterator[TextRow]:
    dialogue = record.clean("dialogue")
    for system, item in record.values["model_summaries"].items():
        summary = item["original_summary"]
        spans = []
        for error in item["error_categories"]:
            if error["type"] not in _REFMATTERS:
                raise record.error(f"unknown error type {error['type']!r}")
            person = error["type"] == "EntE" and names_a_person(error["text"], dialogue)
            tag = Tag.W if person else _REFMATTERS[error["type"]]
            start = int(error["start"])
            spans.append(checked_span(record, summary, start, start + len(error["text"]), tag))
        # A few summaries are marked inconsistent with no span, so their wrong words are unknown.
        gold = span_fields(tuple(spans)) if spans or item["consistency"] else {"faulty": True}
        yield TextRow(
            id=f"{record.text('id')}-{system}",
            extra=(("summariser", system),),
            source=dialogue,
            text=summary,
            reference=next(iter(record.texts("references")), None),
            corrected=item["modified"] if spans else None,
            from_samsum_test=bool(_SAMSUM_ID.fullmatch(record.text("id"))),
            **gold,
        )


def _confit(record: Record) -> Iterator[TextRow]:
    flagged = {tag for column, tag in _CONFIT.items() if record.flag(column)}
    yield TextRow(
        id=record.text("id"),
        extra=(("summariser", record.clean("model_name")),),
        source=record.clean("dialogue"),
        text=record.clean("generated_summary"),
        reference=record.clean("reference_summary") or None,
        faulty=bool(flagged),
        missing=bool(record.flag("missing_information")),
        kinds=tuple(tag for tag in ERROR_TAGS if tag in flagged),
        from_samsum_test=True,
    )


def _summedits(record: Record) -> Iterator[TextRow]:
    """Its label is 1 for a faithful summary. Its split for fitting is called `evaluation`."""
    faithful = record.flag("label")
    yield TextRow(
        id=record.text("id"),
        source=record.clean("doc"),
        text=record.text("summary"),
        faulty=None if faithful is None else not faithful,
        corrected=record.text("original_summary") if faithful is False else None,
        split="test" if record.text("split") == "test" else "validation",
    )


def _is_faulty(record: Record, label: str) -> bool:
    """A label may have a kind, as in `Unwanted.Intrinsic`."""
    if (faulty := _FAITHBENCH.get(label.partition(".")[0].strip().lower())) is None:
        raise record.error(f"unknown label {label[:60]!r}. FaithBench has: {', '.join(_FAITHBENCH)}")
    return faulty


def _faithbench_table(record: Record) -> Iterator[TextRow]:
    label = record.clean("worst_label")
    yield TextRow(
        id=record.clean("id"),
        extra=(
            ("summariser", record.clean("llm")),
            *other_columns(record, ("id", "llm", "summariser", "source", "summary")),
        ),
        source=record.clean("source"),
        text=record.text("summary"),
        faulty=_is_faulty(record, label) if label else None,
    )


def _faithbench_batch(record: Record) -> Iterator[TextRow]:
    summary = record.text("summary")
    metadata = record.parsed("metadata")
    notes = record.parsed("annotations")
    notes = [note for note in notes if any(_is_faulty(record, label) for label in note["label"])]
    places = sorted({(whole(note["summary_start"]), whole(note["summary_end"])) for note in notes})
    gold = span_fields(tuple(Span(start, end, Tag.N) for start, end in places))
    if not all(0 <= start < end <= len(summary) for start, end in places):
        warning = f"{record.where} has a span that is not inside its summary, so only the whole is labelled"
        record.readout.warn("span", warning)
        gold = {"faulty": True}
    yield TextRow(
        id=str(metadata["raw_sample_id"]),  # `sample_id` starts anew in each file
        extra=(("summariser", metadata["summarizer"]),),
        source=record.clean("source"),
        text=summary,
        **gold,
    )
