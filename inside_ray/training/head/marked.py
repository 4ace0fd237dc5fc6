"""Rows whose errors were planted by rule."""

import re

from inside_ray.data.summaries import source_fields, span_fields
from inside_ray.records import Span, SummaryRow, Tag

PLANTED = "planted in"  # starts the name of such rows' data set


def planted_row(
    dataset: str, passages: tuple[str, ...], question: str | None, marked: str, tag: Tag, conflict: bool
) -> SummaryRow:
    """`marked` has its wrong words in ⟦ ⟧."""
    text, spans = "", []
    for at, part in enumerate(re.split("[⟦⟧]", marked)):
        if at % 2:
            spans.append(Span(len(text), len(text) + len(part), tag))
        text += part
    return SummaryRow(
        dataset=f"{PLANTED} {dataset}",
        summary=text,
        question=question,
        conflicts=(conflict,) * len(spans),
        **source_fields(passages),
        **span_fields(tuple(spans)),
    )
