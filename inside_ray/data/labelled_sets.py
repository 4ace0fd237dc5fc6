"""Summaries that people have labelled, mapped to our tags.

RefMatters (Gao et al., 2023), CONFIT (Tang et al., 2022) and SummEdits (Laban et al., 2023).
"""

import re
from collections.abc import Iterator

from inside_ray.data import ragtruth
from inside_ray.data.record import Reader, Record
from inside_ray.data.summaries import checked_span, span_fields
from inside_ray.records import ERROR_TAGS, Tag, TextRow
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
_SAMSUM_ID = re.compile(r"\d{8}(-\d+)?")


def labelled_set_reader(first: Record) -> tuple[str, Reader] | None:
    """The name and the reader of the set that this record comes from, if it comes from one."""
    if first.has("dialogue", "model_summaries"):
        return "RefMatters", _refmatters
    if first.has("dialogue", "generated_summary", "missing_information", *_CONFIT):
        return "CONFIT", _confit
    if first.has("doc", "summary", "label", "original_summary", "edit_types"):
        return "SummEdits", _summedits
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
